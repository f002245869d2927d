//! Clusters at some point of a migration, and what the tests ask of them.

use crate::support::aws::query_error;
use crate::support::model::kops::{TO_NLB, TO_NO_DNS};
use crate::support::model::{Harm, Selection, read_folder};
use crate::support::{Ran, Step, World, play};

pub const GOSSIP: &str = "entry: ['tls-server-name: api.internal.demo.k8s.local']";
pub const HOSTED: &str =
    "cluster: demo.example.com, server: public, resolves: [api.demo.example.com]";
/// Its operator has only a tunnel.
pub const INTERNAL: &str = "internal: true, server: 'https://tunnel.example.com:@PORT@', resolves: [tunnel.example.com], \
    entry: ['tls-server-name: api.internal.demo.k8s.local']";
pub const REMOTE: &str = "state: remote";

/// The spec is edited and rendered.
pub fn edited(scenario: &[&str]) -> World {
    let mut world = World::new(&format!(
        "kops: 1.36.2, control_plane: 3, {}",
        scenario.join(", ")
    ));
    let dns = if world.cluster.scenario.is_gossip() {
        TO_NO_DNS
    } else {
        ""
    };
    play(&mut world, &format!("kops edit cluster {TO_NLB} {dns}"));
    play(&mut world, "kops update cluster");
    world
}

/// The NLB serves beside the Classic load balancer, and no node is replaced.
pub fn kept(scenario: &[&str]) -> World {
    let mut world = edited(scenario);
    apply(&mut world, "keep");
    world
}

/// Every node is replaced too.
pub fn rolled(scenario: &[&str]) -> World {
    let mut world = kept(scenario);
    roll(&mut world, "node");
    roll(&mut world, "control-plane");
    world
}

/// The clients have moved, and `detach` is applied.
pub fn detached(scenario: &[&str]) -> World {
    let mut world = rolled(scenario);
    apply(&mut world, "switch");
    play(&mut world, "kopsan fix");
    play(&mut world, "by-hand move-other-clients");
    apply(&mut world, "detach");
    world
}

/// The stage that the folder's files record.
pub fn stage_in_files(world: &World) -> Option<String> {
    let classic = world.json("prepare --check").stdout;
    let classic = &serde_json::from_str::<serde_json::Value>(&classic).unwrap()["classic"];
    classic.as_str().map(str::to_owned)
}

pub fn apply(world: &mut World, stage: &str) {
    play(world, &format!("kopsan prepare --classic {stage}"));
    play(world, "terraform apply");
}

/// An apply in which AWS refuses to make the NLB.
pub fn fail_at_nlb(world: &mut World) {
    let files = read_folder(&world.path("work"));
    let failed = world.change(|world, model| {
        let plan = model
            .cloud
            .plan(&world.cluster, &files, &Selection::default())?;
        model.fail_at_nlb(&world.cluster, plan);
        Ok(())
    });
    failed.unwrap();
}

pub fn roll(world: &mut World, role: &str) {
    play(
        world,
        &format!("kops rolling-update cluster --instance-group-roles={role} --yes"),
    );
}

/// As after a merge conflict, or in Terragrunt's hook.
pub fn prepare_afresh(world: &World, flags: &str) -> Ran {
    world.kopsan("prepare --remove").exits(0);
    world.kopsan(&format!("prepare {flags}"))
}

/// The gate, on the plan of the folder as it is.
pub fn gate(world: &mut World, flags: &str) -> Ran {
    world.plan().unwrap();
    world.json(&format!("check --terraform ~/plan.json {flags}"))
}

/// Each call of these actions is refused from now on.
pub fn deny(world: &World, actions: &'static [&str]) {
    (world.aws).script(|action, _, _| {
        (actions.contains(&action)).then(|| query_error(403, "AccessDenied"))
    });
}

pub fn status(ran: &Ran, phase: &str) -> String {
    let cluster = ran.cluster();
    let mut phases = cluster["migration"]["phases"]
        .as_array()
        .into_iter()
        .flatten();
    let found = phases.find(|one| one["id"] == phase);
    found.unwrap_or_else(|| panic!("{phase} is not in {ran}"))["status"]
        .as_str()
        .unwrap()
        .to_owned()
}

/// The ids of the next steps, and of those of a migration that has not begun.
pub fn ids(ran: &Ran) -> Vec<String> {
    Vec::from_iter(
        Step::to_migrate(&ran.cluster())
            .into_iter()
            .map(|step| step.id),
    )
}

/// Takes the printed steps until none is left, and returns the harm that they did.
pub fn follow(world: &mut World) -> Vec<Harm> {
    world.model().harms.clear();
    for _ in 0..6 {
        let steps = Step::to_migrate(&world.json("check").cluster());
        if steps.is_empty() {
            break;
        }
        for step in steps {
            let line = world.line_of(&step);
            world
                .take(&line)
                .unwrap_or_else(|why| panic!("{line}: {why}"));
        }
    }
    let cluster = world.cluster.clone();
    assert_eq!(ids(&world.json("check").exits(0)), [""; 0]);
    assert_eq!(world.model().faults(&cluster), [""; 0]);
    assert!(world.model().cloud.of_class("Classic").is_none());
    world.model().harms.clone()
}
