//! Writing safely: locks, races, saved plans, being killed, and undo.

use std::time::{Duration, Instant};

use crate::support::aws::s3_error;
use crate::support::pki::facts;
use crate::support::{LB, World, read, snapshot, write};

const BUNDLE: &str = "demo.k8s.local/pki/issued/master/keyset.yaml";

#[test]
fn anothers_lock_is_honoured_and_left() {
    for content in [
        "",
        "kopsan lock\npid 1\nhost another-machine\nboot another-boot",
    ] {
        let world = World::broken("");
        write(world.path("home/.kube/config.lock"), content);
        let files = world.files();
        world
            .json("fix --yes")
            .steps(&["edit-kubeconfig failed", "store-certificate skipped"])
            .exits(1)
            .says("config.lock: another program holds");
        assert_eq!(world.files(), files);
    }
}

#[cfg(unix)]
#[test]
fn our_own_lock_is_cleared_only_when_its_owner_is_dead() {
    let world = World::broken("");
    let lock = world.path("home/.kube/config.lock");
    write(
        &lock,
        format!(
            "kopsan lock\npid 1\nhost {}",
            rustix::system::uname().nodename().to_string_lossy()
        ),
    );
    let owner = std::fs::File::open(&lock).unwrap();
    owner.lock().unwrap();
    world.kopsan("fix --yes").exits(1);
    drop(owner);
    world.kopsan("fix --yes").exits(0);
    assert_eq!(snapshot(world.path("home/.kube")).len(), 1);
}

#[test]
fn an_entry_that_changes_after_the_plan_is_left_and_other_changes_are_kept() {
    for (old, new, code) in [
        ("https://api.demo.k8s.local", "https://mine.example", 1),
        ("other.example.com", "changed.example.com", 0),
    ] {
        let world = World::broken("");
        let path = world.kubeconfig_path();
        // AWS is asked after the kubeconfig has been read.
        world.aws.script(move |_, _, _| {
            write(&path, read(&path).replace(old, new));
            None
        });
        world.kopsan("fix --yes --only kubeconfig").exits(code);
        assert!(world.kubeconfig().contains(new));
        assert_eq!(world.kubeconfig().contains(LB), code == 0);
    }
}

#[test]
fn a_tail_that_is_added_or_cut_after_the_plan_stays_so() {
    for (before, after) in [("", "# A tail.\n"), ("# A tail.\n", "")] {
        let world = World::broken("");
        let (path, text) = (world.kubeconfig_path(), world.kubeconfig());
        write(&path, format!("{text}{before}"));
        world.aws.script(move |_, _, _| {
            write(&path, format!("{text}{after}"));
            None
        });
        world.kopsan("fix --yes --only kubeconfig").exits(0);
        assert!(world.kubeconfig().contains(LB));
        assert_eq!(world.kubeconfig().contains("# A tail."), !after.is_empty());
    }
}

#[test]
fn a_lost_s3_race_leaves_the_winners_bundle_and_nothing_of_ours() {
    let world = World::broken("s3: true");
    let mut expected = world.store();
    expected
        .get_mut(BUNDLE)
        .unwrap()
        .push_str("# kops was here\n");
    let winner = expected[BUNDLE].clone();
    world.aws.script(move |action, request, state| {
        if action == "PutObject" && request.path.ends_with("keyset.yaml") {
            state.objects.insert(BUNDLE.into(), winner.clone().into());
        }
        None
    });
    world
        .json("fix --yes --only cert")
        .steps(&["store-certificate failed"])
        .exits(1)
        .says("changed since the plan");
    assert_eq!(world.store(), expected);
    world
        .json("fix --yes --only cert")
        .steps(&["store-certificate done"]);
}

#[test]
fn a_write_whose_answer_is_lost_still_counts() {
    let world = World::broken("s3: true");
    world.aws.script(|action, request, state| {
        let key = request.path.trim_start_matches("/kops-state/");
        let is_first = action == "PutObject"
            && state.objects.insert(key.into(), request.body.clone()) != Some(request.body.clone());
        is_first.then(|| s3_error(500, "InternalError"))
    });
    world
        .json("fix --yes --only cert")
        .steps(&["store-certificate done"]);
}

#[test]
fn a_saved_plan_is_applied_only_if_it_equals_a_fresh_one() {
    let world = World::broken("");
    world.kopsan("plan --out saved.json").exits(2);
    let (saved, files) = (read(world.path("work/saved.json")), world.files());
    for edited in [
        saved.replace(LB, "evil.example"),
        saved.replace(
            "demo.k8s.local\",\n      \"steps",
            "x.k8s.local\",\n      \"steps",
        ),
        saved[..200].to_owned(),
        saved.replace("\"version\": 1", "\"version\": 2"),
    ] {
        assert_ne!(edited, saved);
        write(world.path("work/edited.json"), edited);
        world
            .kopsan("fix --yes --plan edited.json")
            .exits(1)
            .says("edited.json");
    }
    world
        .kopsan("fix --yes --plan saved.json --san more.example")
        .exits(1)
        .says("stale or was edited");
    assert_eq!(world.files(), files);

    world.edit_kubeconfig("https://api.demo.k8s.local", "https://api.demo.k8s.local/");
    world
        .kopsan("fix --yes --plan saved.json")
        .exits(1)
        .says("the edit-kubeconfig step");
    write(world.kubeconfig_path(), &files.0[&world.kubeconfig_path()]);
    world.kopsan("fix --yes --plan saved.json").exits(0);
    world
        .kopsan("fix --yes --plan saved.json")
        .exits(1)
        .says("now there are 0");
    world
        .kopsan("plan --out ~/home/.kube/config")
        .exits(1)
        .says("is not a kopsan plan");
}

/// The kill lands at a different moment in each round. Whichever it is, the outcome must hold.
#[test]
fn killed_at_any_moment_it_leaves_whole_files_and_the_next_run_finishes() {
    let world = World::broken("");
    let (original, files) = (world.kubeconfig(), world.files());
    let start = Instant::now();
    world.kopsan("fix --yes --no-aws").exits(0);
    let (whole_run, repaired) = (start.elapsed(), world.kubeconfig());
    world.kopsan("undo --yes").exits(0);

    for round in 0..60 {
        let mut child = world.command("fix --yes --no-aws").spawn().unwrap();
        // Half of the rounds count from the first write, which is where a kill can do harm.
        if round % 2 == 0 {
            std::thread::sleep(whole_run * round / 60);
        } else {
            while snapshot(world.path("home/.kube")) == files.0
                && child.try_wait().unwrap().is_none()
            {}
            std::thread::sleep(Duration::from_micros(15 * u64::from(round * round)));
        }
        child.kill().unwrap();
        child.wait().unwrap();

        assert!(
            [&original, &repaired].contains(&&world.kubeconfig()),
            "round {round}"
        );
        for (path, text) in world
            .store()
            .iter()
            .filter(|(path, text)| files.1.get(*path) != Some(text))
        {
            match path.ends_with(BUNDLE) {
                true => assert!(
                    text.ends_with("  type: Keypair\n") && text.matches("- id").count() == 2
                ),
                false => assert!(
                    path.ends_with(&format!("issued/master/{}.crt", facts(text).serial)),
                    "{path}"
                ),
            }
        }
        world
            .json("fix --yes --no-aws")
            .finds(&["cert-not-served?", "san-missing?"])
            .exits(0);
        assert_eq!(world.kubeconfig(), repaired);
        while !world
            .kopsan("undo --yes")
            .exits(0)
            .stdout
            .contains("Nothing to undo")
        {}
        assert_eq!(world.files(), files, "round {round}");
    }
}

#[test]
fn one_undo_takes_back_a_fix_that_took_two_runs() {
    let world = World::broken("");
    let files = world.files();
    world.kopsan("fix --yes --ca-key missing.key").exits(1);
    world.kopsan("fix --yes").exits(0);
    world.kopsan("undo").exits(1).says("--yes");
    world
        .json("undo --yes")
        .steps(&["store-certificate done", "edit-kubeconfig done"]);
    assert_eq!(world.files(), files);
}

#[test]
fn undo_skips_what_has_changed_since_and_keeps_other_changes() {
    let world = World::broken("");
    world.kopsan("fix --yes").exits(0);
    world.edit_kubeconfig("7ig276-1234", "7ig276-5678");
    world.put(
        BUNDLE,
        &(world.store()[BUNDLE].clone() + "# kops was here\n"),
    );
    let files = world.files();
    world
        .json("undo --yes")
        .steps(&["store-certificate skipped", "edit-kubeconfig skipped"])
        .exits(0)
        .says("changed since the fix");
    assert_eq!(world.files(), files);

    let world = World::broken("");
    let original = world.kubeconfig();
    world.kopsan("fix --yes").exits(0);
    world.edit_kubeconfig("# Comments", "# More comments");
    world.kopsan("undo demo.k8s.local --yes").exits(0);
    assert_eq!(
        world.kubeconfig(),
        original.replace("# Comments", "# More comments")
    );
}

#[test]
fn nothing_is_written_without_a_journal() {
    let world = World::broken("");
    write(world.path("home/.local"), "not a folder");
    let files = world.files();
    world.kopsan("fix --yes").exits(1).says("XDG_STATE_HOME");
    assert_eq!(world.files(), files);
}

#[test]
fn after_storing_a_certificate_only_the_keyset_and_the_edited_entry_are_looked_at_again() {
    let (planned, fixed) = (World::broken("s3: true"), World::broken("s3: true"));
    planned.kopsan("plan").exits(2);
    let after = fixed.json("fix --yes --no-api").exits(0).findings();
    assert_eq!(fixed.server.connections(), planned.server.connections() + 1);
    let listings = |world: &World| world.aws.calls("DescribeLoadBalancers").len();
    assert_eq!(listings(&fixed), listings(&planned));
    assert_eq!(after, fixed.json("check").findings());
}
