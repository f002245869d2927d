//! What `fix` must refuse because `undo` could not read it, and stores that do not stop talking.

use super::node::{Node, VIA_SSH};
use super::{BUNDLE, key_of};
use crate::support::http::Response;
use crate::support::{World, write};

#[test]
fn a_keyset_is_not_grown_past_what_undo_reads() {
    let world = World::broken("");
    let bundle = &world.store()[BUNDLE];
    let padding = "x".repeat((16 << 20) - bundle.len() - 100);
    world.put(BUNDLE, &format!("{bundle}# {padding}\n"));
    let store = world.store();
    world
        .json("fix --yes --only cert --offline")
        .steps(&["store-certificate failed"])
        .says("would be larger than the 16 MiB limit");
    assert!(world.store() == store);
}

#[test]
fn a_nodes_file_is_not_grown_past_what_undo_reads() {
    let world = World::broken("kops: 1.30.1");
    let node = Node::start(&world, "1.30.1");
    let before = format!("{:\n<15990}", node.certificate());
    write(node.file(), &before);
    let fix = format!("fix --yes --only cert {VIA_SSH}");
    world
        .json(&fix)
        .steps(&["install-certificate failed"])
        .says("would be larger than the 16000 bytes");
    assert_eq!(node.certificate(), before);
    write(node.file(), format!("{before:\n<16001}"));
    world.json(&fix).exits(1).says("is larger than 16000 bytes");
}

#[test]
fn page_tokens_that_cycle_end_the_listing_with_an_error() {
    for period in [1, 3] {
        let world = World::broken("s3: true");
        world.aws.script(move |action, request, state| {
            let token = request.form.get("continuation-token");
            let next = token.map_or(0, |token| token.parse::<u8>().unwrap() + 1) % period;
            let page = format!(
                "<ListBucketResult><IsTruncated>true</IsTruncated><NextContinuationToken>{next}</NextContinuationToken></ListBucketResult>"
            );
            // It gives in at last, so that a kopsan that would never stop fails the test.
            (action == "ListObjects" && state.calls.len() < 200).then(|| Response::new(200, page))
        });
        world
            .kopsan("check --state s3://kops-state")
            .exits(1)
            .says("its listing does not end");
    }
}

#[test]
fn a_chunked_object_is_read_up_to_the_limit_and_no_further() {
    for (padding, code) in [(0, 0), (16 << 20, 1)] {
        let world = World::new("s3: true");
        world.aws.script(move |action, request, state| {
            if action != "GetObject" || key_of(request) != BUNDLE {
                return None;
            }
            let body = [state.objects[BUNDLE].clone(), vec![b'#'; padding]].concat();
            Some(Response::new(200, body).with("Transfer-Encoding", "chunked"))
        });
        let ran = world
            .kopsan("check --state s3://kops-state --timeout 1m")
            .exits(code);
        assert_eq!(
            ran.stderr.contains("larger than the 16 MiB limit"),
            code == 1,
            "{ran}"
        );
    }
}

#[test]
fn a_chunked_listing_or_error_is_read_up_to_the_limit_and_no_further() {
    for (call, status) in [
        ("ListObjects", 200),
        ("GetObject", 403),
        ("DescribeLoadBalancers", 200),
    ] {
        let world = World::new("s3: true");
        world.aws.script(move |action, _, _| {
            let reply = || Response::new(status, vec![b' '; 17 << 20]);
            (action == call).then(|| reply().with("Transfer-Encoding", "chunked"))
        });
        world
            .kopsan("check --state s3://kops-state --timeout 3m")
            .says("its reply is larger than the 16 MiB limit");
    }
}

#[test]
fn a_kubeconfig_is_not_grown_past_what_undo_reads() {
    let world = World::broken("");
    let padding = "x".repeat((256 << 20) - world.kubeconfig().len() - 10);
    let before = format!("{}# {padding}\n", world.kubeconfig());
    write(world.kubeconfig_path(), &before);
    world
        .json("fix --yes --only kubeconfig")
        .steps(&["edit-kubeconfig failed"])
        .says("would be larger than the 256 MiB limit");
    assert!(world.kubeconfig() == before);
    world.kopsan("undo --yes").says("Nothing to undo");
}

#[test]
fn the_journal_of_a_fleet_is_written_once() {
    let world = World::broken("");
    let store = world.store();
    for number in 0..20 {
        for (path, text) in &store {
            let name = format!("c{number}.k8s.local");
            world.put(
                &path.replace("demo.k8s.local", &name),
                &text.replace("demo.k8s.local", &name),
            );
        }
    }
    let fix = "fix --all --yes --offline --only cert --san more.example";
    let mut child = world.command(fix).spawn().unwrap();
    let pid = rustix::process::Pid::from_child(&child);
    let exited = rustix::process::WaitIdOptions::EXITED | rustix::process::WaitIdOptions::NOWAIT;
    let (mut stdout, mut stderr) = (child.stdout.take().unwrap(), child.stderr.take().unwrap());
    let printed = std::io::copy(&mut stdout, &mut std::io::sink()).unwrap()
        + std::io::copy(&mut stderr, &mut std::io::sink()).unwrap();
    rustix::process::waitid(rustix::process::WaitId::Pid(pid), exited).unwrap();
    let counters = crate::support::read(format!("/proc/{}/io", child.id()));
    child.wait().unwrap();
    let written = counters
        .lines()
        .find_map(|line| line.strip_prefix("wchar: "));
    let written = written.unwrap().parse::<u64>().unwrap() - printed;

    let [journal] =
        Vec::from_iter(crate::support::snapshot(world.path("home/.local")).into_values())
            .try_into()
            .unwrap();
    let records = String::from_utf8_lossy(&journal)
        .matches("store-certificate")
        .count();
    assert_eq!(records, 21);
    // The rest is each cluster's certificate and keyset.
    assert!(
        written < 4 * journal.len() as u64,
        "{written} bytes for a journal of {}",
        journal.len()
    );
}
