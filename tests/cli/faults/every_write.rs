//! Fails each write of a `fix` and of an `undo` in turn. A rerun must finish the job, and one `undo`
//! must restore every byte.
//!
//! The seed, `KOPSAN_SEED` or 1, picks whether a failed `fix` is run again or undone at once.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

use super::disk::DiskFault;
use super::node::{Node, VIA_SSH};
use super::{MAY_HAVE_HAPPENED, key_of};
use crate::support::aws::{State, s3_error};
use crate::support::http::Request;
use crate::support::pki::facts;
use crate::support::{LB, Ran, World};

const UNDO: &str = "undo --yes";

/// Somewhere that kopsan writes, and the ways for that to go wrong.
trait Target {
    const FAULTS: &[&str];
    fn world(&self) -> &World;
    fn fix(&self) -> String;
    /// Runs a command whose write number `at` goes wrong, unless it has fewer.
    fn run(&self, words: &str, how: &str, at: usize) -> Option<Ran>;
    fn assert_repaired(&self);
    /// Lets a write that was held back arrive.
    fn land_late_write(&self) {}
}

/// Returns how many faults there were.
fn fail_each_write<T: Target>(target: &T, of_undo: bool) -> usize {
    let seed = std::env::var("KOPSAN_SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]);
    let (world, fix) = (target.world(), target.fix());
    let state = || {
        (
            world.files(),
            std::fs::read(world.path("node/srv/server.cert")).ok(),
        )
    };
    let original = state();
    let mut faults = 0;
    for how in T::FAULTS {
        for at in 1.. {
            println!(
                "seed {seed}: write {at} of {}, {how}",
                if of_undo { UNDO } else { &fix }
            );
            if of_undo {
                world.kopsan(&fix).exits(0);
            }
            let before = state();
            let ran = target.run(if of_undo { UNDO } else { &fix }, how, at);
            if let Some(ran) = ran.as_ref().filter(|ran| ran.code != -1) {
                assert_honest(ran, state() != before);
                assert!(
                    ran.code != 0 || !of_undo || state().0.1 == original.0.1,
                    "{ran}"
                );
            }
            if !of_undo && !random.next_u32().is_multiple_of(3) {
                world.kopsan(&fix).exits(0);
                target.land_late_write();
                target.assert_repaired();
            }
            world.kopsan(UNDO).exits(0);
            target.land_late_write();
            assert!(state() == original, "{ran:?}");
            // Whatever is still on record has nothing to take back.
            let _ = std::fs::remove_dir_all(world.path("home/.local/state/kopsan"));
            if ran.is_none() {
                break;
            }
            faults += 1;
        }
    }
    println!("{faults} faults");
    faults
}

/// A change on the target shows in the report, as done or as possibly done.
fn assert_honest(ran: &Ran, has_changed: bool) {
    let report = ran.report();
    let steps = report["clusters"][0]["steps"]
        .as_array()
        .cloned()
        .unwrap_or_default();
    let admits = |step: &serde_json::Value| {
        let detail = step["detail"].as_str().unwrap_or_default();
        step["status"] == "done"
            || (step["status"] == "failed" && detail.contains(MAY_HAVE_HAPPENED))
    };
    let is_partly_undone = ran.stdout.contains("no longer in keyset.yaml");
    assert!(
        !has_changed || is_partly_undone || steps.iter().any(admits),
        "{ran}"
    );
}

/// The bundle and the loose files hold the same ids, and the newest has the load balancer's name.
fn assert_stored(world: &World) {
    let store = world.store();
    let in_master = |path: &String| Some(path.split_once("/issued/master/")?.1.to_owned());
    let loose: BTreeSet<_> = store
        .keys()
        .filter_map(|path| Some(in_master(path)?.strip_suffix(".crt")?.to_owned()))
        .collect();
    let bundle = &store["demo.k8s.local/pki/issued/master/keyset.yaml"];
    let listed: BTreeSet<_> = bundle
        .lines()
        .filter_map(|line| Some(line.split_once("- id: ")?.1.trim_matches('"').to_owned()))
        .collect();
    assert_eq!(loose, listed);
    assert!(facts(&world.stored()).names.contains(&LB.to_owned()));
}

/// The kubeconfig, a folder store and the journal itself.
struct Disk(World);

impl Target for Disk {
    const FAULTS: &[&str] = &["before", "after", "kill"];

    fn world(&self) -> &World {
        &self.0
    }

    fn fix(&self) -> String {
        "fix --yes --no-aws".to_owned()
    }

    fn run(&self, words: &str, how: &str, at: usize) -> Option<Ran> {
        let fault = DiskFault {
            how,
            at,
            only: None,
        };
        let (ran, call) = fault.run(&self.0, &format!("{words} --output json"));
        println!("  {}", call?);
        Some(ran)
    }

    fn assert_repaired(&self) {
        assert!(self.0.kubeconfig().contains(LB));
        assert_stored(&self.0);
    }
}

struct S3 {
    world: World,
    held_back: Arc<Mutex<Option<Request>>>,
}

fn carry_out(request: &Request, state: &mut State) {
    match request.method.as_str() {
        "PUT" => state.objects.insert(key_of(request), request.body.clone()),
        _ => state.objects.remove(&key_of(request)),
    };
}

impl Target for S3 {
    const FAULTS: &[&str] = &["denied", "before", "after", "lost", "late"];

    fn world(&self) -> &World {
        &self.world
    }

    fn fix(&self) -> String {
        "fix --yes --only cert".to_owned()
    }

    fn run(&self, words: &str, how: &str, at: usize) -> Option<Ran> {
        let writes = Arc::new(Mutex::new(0));
        let (counted, held_back) = (Arc::clone(&writes), Arc::clone(&self.held_back));
        let how = how.to_owned();
        // The SDK does not retry this status.
        let broken = || Some(s3_error(507, "InsufficientStorage"));
        self.world.aws.script(move |action, request, state| {
            let mut writes = counted.lock().unwrap();
            if how == "lost" && *writes >= at && action == "GetObject" {
                return broken();
            }
            if !["PutObject", "DeleteObject"].contains(&action) {
                return None;
            }
            *writes += 1;
            match how.as_str() {
                _ if *writes != at => return None,
                "denied" => return Some(s3_error(403, "AccessDenied")),
                "before" => {}
                "late" => *held_back.lock().unwrap() = Some(request.clone()),
                _ => carry_out(request, state),
            }
            broken()
        });
        let ran = self.world.json(words);
        self.world.aws.script(|_, _, _| None);
        if let Some(request) = self.held_back.lock().unwrap().take() {
            carry_out(&request, &mut self.world.aws.state());
        }
        (*writes.lock().unwrap() >= at).then_some(ran)
    }

    fn assert_repaired(&self) {
        assert_stored(&self.world);
    }
}

struct Ssh(World, Node);

impl Target for Ssh {
    const FAULTS: &[&str] = &["before", "after", "lost", "late", "late-and-lost"];

    fn world(&self) -> &World {
        &self.0
    }

    fn fix(&self) -> String {
        format!("fix --yes --only cert {VIA_SSH}")
    }

    fn run(&self, words: &str, how: &str, at: usize) -> Option<Ran> {
        self.1.fail(how, at);
        let ran = self.0.json(words);
        self.1.recover().then_some(ran)
    }

    fn assert_repaired(&self) {
        assert!(facts(&self.1.certificate()).names.contains(&LB.to_owned()));
    }

    fn land_late_write(&self) {
        self.1.run_late_script(&self.0);
    }
}

fn s3() -> S3 {
    S3 {
        world: World::broken("s3: true, server: lb, entry: ['tls-server-name: kubernetes']"),
        held_back: Arc::default(),
    }
}

fn ssh() -> Ssh {
    let world = World::broken("kops: 1.30.1, server: lb, entry: ['tls-server-name: kubernetes']");
    let node = Node::start(&world, "1.30.1");
    Ssh(world, node)
}

#[test]
fn of_a_fix_on_disk() {
    assert!(fail_each_write(&Disk(World::broken("")), false) >= 3 * 15);
}

#[test]
fn of_an_undo_on_disk() {
    assert!(fail_each_write(&Disk(World::broken("")), true) >= 3 * 10);
}

#[test]
fn of_a_fix_on_s3() {
    assert_eq!(fail_each_write(&s3(), false), 5 * 2);
}

#[test]
fn of_an_undo_on_s3() {
    assert_eq!(fail_each_write(&s3(), true), 5 * 2);
}

#[test]
fn of_a_fix_on_a_node() {
    assert_eq!(fail_each_write(&ssh(), false), 5 * 2);
}

#[test]
fn of_an_undo_on_a_node() {
    assert_eq!(fail_each_write(&ssh(), true), 5 * 2);
}
