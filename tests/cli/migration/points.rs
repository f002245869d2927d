//! Clusters at some point of a migration, and what the tests ask of them.

use crate::support::{Ran, World, play};

pub const GOSSIP: &str = "entry: ['tls-server-name: api.internal.demo.k8s.local']";
pub const HOSTED: &str =
    "cluster: demo.example.com, server: public, resolves: [api.demo.example.com]";
pub const REMOTE: &str = "state: remote";

/// The spec is edited and rendered.
pub fn edited(scenario: &[&str]) -> World {
    let mut world = World::new(&format!(
        "kops: 1.36.2, control_plane: 3, {}",
        scenario.join(", ")
    ));
    let edit = match world.cluster.scenario.is_gossip() {
        true => "class to Network, dns.type to None",
        false => "class to Network",
    };
    play(&mut world, "kops edit cluster", edit);
    play(&mut world, "kops update cluster", "");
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

pub fn apply(world: &mut World, stage: &str) {
    play(world, &format!("kopsan prepare --classic {stage}"), "");
    play(world, "terraform apply", "");
}

pub fn roll(world: &mut World, role: &str) {
    play(
        world,
        &format!("kops rolling-update cluster --instance-group-roles={role} --yes"),
        "",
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
