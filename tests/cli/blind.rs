//! What was tried and could not be read never passes for healthy.

mod table;

use crate::support::aws::{ACCOUNT, query_error, s3_error};
use crate::support::{Ran, World, read, write};

const NO_DNS: &str = "kops: 1.36.2, class: Network, dns: None";

fn last_line(ran: &Ran) -> &str {
    ran.stdout.lines().last().unwrap_or_default()
}

/// Each action of the stand-in that starts with one of `starts` is refused.
fn refuse(world: &World, starts: &'static [&'static str]) {
    world.aws.script(move |action, request, _| {
        let error = if request.form.contains_key("Action") {
            query_error
        } else {
            s3_error
        };
        let is_refused = starts.iter().any(|start| action.starts_with(start));
        is_refused.then(|| error(403, "AccessDenied"))
    });
}

#[test]
fn a_source_that_was_never_set_up_is_only_skipped() {
    let world = World::new("s3: true");
    world.unset("AWS_ACCESS_KEY_ID");
    world.unset("KOPS_STATE_STORE");
    for flags in ["", "--strict", "--all"] {
        let ran = world.kopsan(&format!("check {flags}")).exits(0);
        ran.never_says("could not read");
    }
    world
        .kopsan("check -o prometheus")
        .never_says(r#"source="aws""#)
        .never_says(r#"source="store""#)
        .says(r#",source="kubeconfig"} 1"#);
}

#[test]
fn a_fleet_that_cannot_be_listed_says_that_clusters_may_be_missing() {
    let world = World::new("s3: true");
    world.kopsan("check --all").exits(0).never_says("missing");
    // Each known cluster can still be read.
    world.aws.script(|_, request, _| {
        let is_top = request.form.get("prefix").is_some_and(String::is_empty);
        is_top.then(|| s3_error(403, "AccessDenied"))
    });
    let ran = world.kopsan("check --all").exits(1);
    assert!(
        last_line(&ran).ends_with("the state store, so clusters may be missing."),
        "{ran}"
    );
    let series =
        format!(r#"kopsan_source_read{{cluster="",account="{ACCOUNT}",source="store"}} 0"#);
    world.kopsan("check --all -o prometheus").says(&series);
}

#[test]
fn a_cluster_that_is_in_another_store_does_not_fail_the_fleet() {
    let world = World::new("s3: true");
    world.aws.state().objects.clear();
    world.kopsan("check --all").exits(0);
    world
        .kopsan("check --strict")
        .exits(1)
        .says("holds no cluster");
}

#[test]
fn a_region_that_cannot_be_read_is_not_one_without_a_load_balancer() {
    let world = World::new("state: absent, aws: []");
    std::fs::remove_file(world.path("work/kubernetes.tf")).unwrap();
    world.set("AWS_REGION", "eu-west-1");
    world.aws.script(|action, request, _| {
        let is_own = crate::support::aws::signature(request).1 == "us-east-1";
        (is_own && action.starts_with("Describe")).then(|| query_error(403, "AccessDenied"))
    });
    world.kopsan("check --all").exits(1).says("AWS us-east-1");
}

#[test]
fn target_health_that_was_not_read_is_not_healthy() {
    let world = World::new("kops: 1.30.1, class: Network, targets: [healthy, unhealthy]");
    refuse(&world, &["DescribeTargetHealth"]);
    let ran = world.kopsan("check").exits(0).says("DescribeTargetHealth");
    assert!(last_line(&ran).contains("could not read AWS"), "{ran}");
    world.kopsan("check --strict").exits(1);
}

#[test]
fn fix_makes_the_repairs_that_the_other_sources_allow() {
    for flags in ["--strict", "--all"] {
        let world = World::broken("kops: 1.25.4");
        refuse(&world, &["Describe"]);
        world
            .json(&format!("fix --yes {flags}"))
            .steps(&["edit-kubeconfig done"])
            .exits(1);
    }
}

#[test]
fn settings_of_kops_that_cannot_be_read_are_named() {
    let world = World::new("");
    world.unset("KOPS_STATE_STORE");
    let setting = format!("\u{feff}kops_state_store: {}\r\n", world.text("store"));
    write(world.path("home/.kops.yaml"), &setting);
    assert_eq!(world.json("check").exits(0).source("store"), "read");
    write(world.path("home/.kops.yaml"), "kops_state_store: \"s3://");
    world.kopsan("check").exits(1).says(".kops.yaml");
    world.kopsan("check --state ~/store").exits(0);
}

#[test]
fn the_series_of_two_accounts_do_not_collide() {
    let world = World::new("client_hours: 18");
    let series = || {
        let metrics = world.kopsan("check --all -o prometheus").stdout;
        let samples = metrics.lines().filter(|line| !line.starts_with('#'));
        samples
            .map(|line| line.rsplit_once(' ').unwrap().0.to_owned())
            .collect::<Vec<_>>()
    };
    std::fs::remove_file(world.path("work/terraform.tfstate")).unwrap();
    let first = series();
    world.aws.state().account = "444455556666".into();
    world
        .kopsan("check --all")
        .says("ACCOUNT")
        .says("444455556666");
    // The account is known even where its load balancers are not.
    refuse(&world, &["Describe"]);
    let second = series();
    assert!(first.len() > 8 && second.len() > 8, "{first:?} {second:?}");
    assert!(
        first.iter().all(|one| !second.contains(one)),
        "{first:?} {second:?}"
    );
}

#[test]
fn the_fleet_table_does_not_take_a_name_for_gossip() {
    let cells = |scenario: &str, has_spec: bool| {
        let world = World::new(scenario);
        if !has_spec {
            world.unset("KOPS_STATE_STORE");
            std::fs::remove_dir_all(world.path("work")).unwrap();
            std::fs::create_dir(world.path("work")).unwrap();
        }
        let table = world.kopsan("check --all").stdout;
        let row = table
            .lines()
            .rfind(|line| line.starts_with("demo.k8s.local"));
        let cells: Vec<_> = row.unwrap().split_whitespace().collect();
        format!("{} {}", cells[3], cells[6])
    };
    assert_eq!(cells(NO_DNS, false), "- -");
    assert_eq!(cells(NO_DNS, true), "none ready");
    assert_eq!(cells("kops: 1.30.1, class: Network", true), "gossip no");
    assert_eq!(cells("kops: 1.30.1, class: Classic", false), "- no");
}

#[test]
fn a_prepared_folder_with_a_remote_backend_passes_offline() {
    let folder = format!("{NO_DNS}, state: remote, server: absent, s3: true, rendered: absent");
    let check = |prepared: &str| {
        World::new(&format!("{folder}, prepared: '{prepared}'")).kopsan("check --offline --strict")
    };
    check("yes")
        .exits(0)
        .says("The served certificate was not checked");
    check("stale").exits(2).says("prepare-stale");
    check("no").exits(2).says("worker-bootstrap-missing");
}

#[test]
fn workers_on_another_cloud_are_said_not_to_be_checked() {
    for dns in ["None", "Public"] {
        let world = World::new(&format!("{NO_DNS}, dns: {dns}, state: absent, aws: []"));
        std::fs::remove_file(world.path("work/kubernetes.tf")).unwrap();
        for path in world.store().into_keys() {
            let text = read(world.path("store").join(&path));
            world.put(
                &path,
                &text.replace("cloudProvider: aws", "cloudProvider: openstack"),
            );
        }
        let ran = world.kopsan("check").exits(0).never_says("No errors.");
        assert!(
            last_line(&ran).contains("workers can join was not checked"),
            "{ran}"
        );
    }
    let ran = World::new(NO_DNS).kopsan("check").exits(0);
    assert_eq!(last_line(&ran), "No errors.");
}

#[test]
fn the_library_runs_in_either_kind_of_runtime() {
    use tokio::runtime::Builder;
    let world = World::broken("");
    for mut runtime in [Builder::new_current_thread(), Builder::new_multi_thread()] {
        let check = kopsan::Check::new()
            .cluster("demo.k8s.local")
            .terraform(world.path("work"))
            .state(&world.text("store"))
            .kubeconfig(world.kubeconfig_path())
            .offline();
        let report = runtime.enable_all().build().unwrap().block_on(check.run());
        assert_eq!(report.unwrap().exit_code(), 2);
    }
}
