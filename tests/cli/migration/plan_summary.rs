//! What the gate says that a plan does, in text, in markdown and for GitHub.

use super::points::{
    GOSSIP, HOSTED, REMOTE, deny, detached, edited, ids, kept, prepare_afresh, rolled,
};
use crate::support::{World, play, read, write};

const GATE: &str = "check --terraform ~/plan.json";

/// With no stage, the files stay as they are.
fn planned(mut world: World, stage: &str) -> World {
    world.set("KUBECONFIG", "none");
    if !stage.is_empty() {
        prepare_afresh(&world, &format!("--classic {stage}")).exits(0);
    }
    world.plan().unwrap();
    world
}

#[test]
fn the_first_line_says_what_the_plan_does() {
    let blind = rolled(&[GOSSIP]);
    deny(&blind, &["DescribeTargetHealthV2"]);
    for (world, stage, code, line) in [
        (
            edited(&[GOSSIP]),
            "keep",
            0,
            "start to keep: makes the NLB beside the Classic load balancer",
        ),
        (
            kept(&[GOSSIP]),
            "",
            0,
            "stays at keep: applies no stage of the migration",
        ),
        (
            kept(&[GOSSIP, REMOTE]),
            "detach",
            2,
            "keep to detach: refused, 2 of 2 nodes are old (roll-workers)",
        ),
        (
            blind,
            "detach",
            2,
            "keep to detach: refused, the NLB's targets were not read",
        ),
        (
            rolled(&[HOSTED]),
            "switch",
            0,
            "keep to switch: moves the API's DNS records to the NLB",
        ),
        (
            rolled(&[GOSSIP]),
            "detach",
            0,
            "keep to detach: cuts off whoever still uses the Classic load balancer",
        ),
        (
            detached(&[HOSTED]),
            "switch",
            0,
            "detach back to switch: gives the Classic load balancer its clients back",
        ),
        (
            detached(&[HOSTED]),
            "delete",
            0,
            "detach to delete: deletes the Classic load balancer; there is no way back",
        ),
    ] {
        let world = planned(world, stage);
        let ran = world.kopsan(GATE).exits(code);
        assert!(ran.stdout.starts_with(line), "{ran}");
        let json = world.json(GATE);
        assert!(
            json.cluster()["plan"]["summary"]
                .as_str()
                .unwrap()
                .starts_with(line)
        );
        // The reviewer is not told to prepare the stage that the plan applies.
        let prepares = format!("kopsan prepare --classic {stage}");
        assert!(
            code == 2 || !json.next_steps().contains(&prepares),
            "{json}"
        );
        assert!(
            code == 0 || ["discard-plan", "read-source"].contains(&&*ids(&json)[0]),
            "{json}"
        );
    }
}

#[test]
fn a_plan_of_a_cluster_that_does_not_migrate_has_no_such_line() {
    let world = planned(
        World::new("kops: 1.36.2, control_plane: 3, prepared: 'yes'"),
        "",
    );
    assert!(
        world
            .kopsan(GATE)
            .exits(0)
            .stdout
            .starts_with("demo.k8s.local: ")
    );
    assert!(world.json(GATE).cluster().get("plan").is_none());
    assert!(world.aws.calls("GetMetricData").is_empty());
}

#[test]
fn markdown_is_a_comment_for_the_pull_request() {
    let world = planned(kept(&[GOSSIP, REMOTE, "s3: true"]), "detach");
    insta::assert_snapshot!(
        "markdown",
        world
            .kopsan(&format!("{GATE} --output markdown"))
            .exits(2)
            .stdout
    );
}

#[test]
fn github_gets_the_same_markdown_appended_to_its_step_summary() {
    let mut world = kept(&[GOSSIP]);
    play(&mut world, "wait");
    let summary = world.path("summary.md");
    write(&summary, "earlier\n");
    world.set("GITHUB_STEP_SUMMARY", &world.text("summary.md"));
    let markdown = world
        .kopsan("check --output markdown")
        .exits(0)
        .says("--instance-group-roles=node");
    assert_eq!(read(&summary), "earlier\n");
    let github = world.kopsan("check --strict --output github").exits(0);
    assert!(
        github.stdout.lines().any(
            |line| line.starts_with("::notice") && line.contains("--instance-group-roles=node")
        )
    );
    let strict = world.kopsan("check --strict --output markdown").stdout;
    assert_eq!(
        (read(&summary), &strict),
        (format!("earlier\n{strict}"), &markdown.stdout)
    );

    world.set("GITHUB_STEP_SUMMARY", &world.text("no/such/folder"));
    world
        .kopsan("check --output github")
        .exits(0)
        .says("warning: GITHUB_STEP_SUMMARY");
}

#[test]
fn outside_text_stays_text_in_markdown() {
    let hostile = "x|`a` <img src=x> [b](http://c) @team\n# d";
    let world = World::new("targets: [healthy, unhealthy]");
    world.aws.state().balancers[0].health[1].0 = quick_xml::escape::escape(hostile).into_owned();
    let ran = world
        .kopsan("check --output markdown")
        .says(r"x\|\`a\` \<img src=x\> \[b\](http://c) @&#8288;team");
    assert_eq!(
        ran.stdout
            .lines()
            .filter(|line| line.starts_with('#'))
            .count(),
        1,
        "{ran}"
    );
}
