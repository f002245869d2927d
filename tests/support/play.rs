//! Plays what a command of kops or Terraform does to a scenario.

use serde_json::json;

use super::pki::facts;
use super::{Cert, Rotation, Scenario, World, write};

const NEW_LB: &str = "api-demo-k8s-local-7ig276-5678.us-east-1.elb.amazonaws.com";

/// `summary` says what to change in `kops edit cluster`.
pub fn play(world: &mut World, command: &str, summary: &str, replaces_load_balancer: bool) {
    match command.split(' ').collect::<Vec<_>>()[..2] {
        ["kops", "export"] => export(world),
        ["kops", "edit"] => edit(world, summary),
        ["kops", "update"] => render(world),
        ["terraform", "apply"] => apply(world, command, replaces_load_balancer),
        ["kops", "rolling-update"] => roll(world, command),
        _ => panic!("{command} is no known step"),
    }
}

fn export(world: &mut World) {
    let scenario = &world.cluster.scenario;
    let (ca, client_ca) = match scenario.rotation {
        Rotation::No => ("own", "own"),
        Rotation::Staged => ("both", "own"),
        Rotation::Promoted => ("both", "next"),
        Rotation::Distrusted => ("next", "next"),
    };
    let minor = scenario.minor();
    let names_it = scenario.class != "absent" && (scenario.gets_name(minor) || scenario.acm);
    let server_name =
        (minor > 26).then(|| format!("tls-server-name: api.internal.{}", scenario.cluster));
    let server = if names_it { "lb" } else { "public" };
    let server = if scenario.acm && !scenario.gets_name(minor) {
        format!("https://api.{}:@PORT@", scenario.cluster)
    } else {
        server.to_owned()
    };
    let exported = json!({
        "server": server, "entry": Vec::from_iter(server_name),
        "ca": ca, "client_ca": client_ca, "client_hours": 18, "user": "default",
    });
    world.cluster.scenario = scenario.with(&exported);
    write(world.kubeconfig_path(), world.cluster.kubeconfig());
}

fn edit(world: &mut World, summary: &str) {
    let scenario = &mut world.cluster.scenario;
    scenario.rendered_sans = Some(scenario.as_rendered().sans.to_vec());
    match summary
        .split_once("add ")
        .and_then(|(_, rest)| rest.split_once(" to spec.additionalSans"))
    {
        Some((names, _)) => scenario.sans.extend(names.split(", ").map(str::to_owned)),
        None if summary.contains("spec.api.loadBalancer") => scenario.class = "Network".into(),
        None => panic!("{summary} is no known edit"),
    }
    if summary.contains("dns.type to None") {
        scenario.dns = "None".into();
    }
    let config = format!("{}/config", world.cluster.name());
    world.put(&config, &world.cluster.store()[&config]);
}

/// kops finds a load balancer's name, but its addresses only in a VPC that it did not make.
fn render(world: &mut World) {
    let scenario = &mut world.cluster.scenario;
    let applied = scenario.as_applied();
    (scenario.applied_sans, scenario.applied_rotation) =
        (Some(applied.sans.to_vec()), Some(applied.rotation));
    (scenario.rendered_sans, scenario.rendered_rotation) = (None, None);
    let has_name = scenario.gets_name(scenario.minor()) && !scenario.aws.is_empty();
    scenario.rendered = match (has_name, scenario.shared_vpc) {
        (true, true) => "lb",
        (true, false) => "name-only",
        (false, _) => "absent",
    }
    .into();
    scenario.stored = Cert {
        lb: has_name,
        sans: scenario.sans.clone(),
        ..Cert::default()
    };
    world.write_terraform();
    if world.cluster.scenario.minor() < 22 {
        world.write_store();
    }
}

fn apply(world: &mut World, command: &str, replaces_load_balancer: bool) {
    let is_prepared = world.path("work/kopsan.tf").exists();
    if is_prepared {
        // The guard would stop the plan.
        world.kopsan("prepare --check").never_says("out of date");
    }
    if replaces_load_balancer {
        world.dns.set(&world.cluster.lb, &[]);
    }
    let scenario = &mut world.cluster.scenario;
    if replaces_load_balancer {
        (scenario.served, scenario.flags) = (
            vec![Cert {
                lb: false,
                ..Cert::default()
            }],
            String::new(),
        );
    }
    scenario.applied = if is_prepared {
        "lb".into()
    } else {
        scenario.rendered.clone()
    };
    (
        scenario.applied_kops,
        scenario.applied_sans,
        scenario.applied_rotation,
    ) = (None, None, None);
    scenario.edited_config &= !command.contains("-replace=");
    scenario.terraform = None;
    if scenario.aws.is_empty() {
        (scenario.aws, scenario.state) = (vec!["lb".into()], "lb".into());
    }
    if scenario.served.is_empty() {
        scenario.served = vec![booted(scenario)];
    }
    if replaces_load_balancer {
        world.cluster.lb = NEW_LB.into();
    }
    // What kops rendered stays as it is, whatever becomes of the load balancer.
    if world.cluster.scenario.state == "lb" {
        write(
            world.path("work/terraform.tfstate"),
            world.cluster.state(&world.cluster.lb).to_string(),
        );
    }
    world.write_network();
    if world.cluster.scenario.minor() >= 22 {
        world.write_store();
    }
}

/// Without `--force`, kops replaces only a node whose user data has changed.
fn roll(world: &mut World, command: &str) {
    let scenario = &world.cluster.scenario;
    let (new, minor) = (booted(scenario), scenario.minor());
    let is_marked = |old: &Cert| {
        minor >= 19
            && (old.lb != new.lb || old.ca != new.ca || (minor >= 28 && old.sans != new.sans))
    };
    if command.contains("roles=node")
        || !(command.contains("--force") || scenario.served.iter().any(is_marked))
    {
        return;
    }
    let new = if minor < 19 {
        let stored = facts(&world.stored());
        let days = (stored.not_after - time::OffsetDateTime::now_utc()).whole_days();
        Cert {
            lb: false,
            sans: stored.names,
            days,
            ..new
        }
    } else {
        new
    };
    world.cluster.scenario.served = vec![new];
    world.write_network();
}

/// The certificate of a control plane node that boots now.
fn booted(scenario: &Scenario) -> Cert {
    let applied = scenario.as_applied();
    let is_rotated = matches!(applied.rotation, Rotation::Promoted | Rotation::Distrusted);
    Cert {
        lb: ["lb", "name-only"].contains(&applied.load_balancer),
        sans: applied.sans.to_vec(),
        ca: if is_rotated { "next" } else { "own" }.into(),
        ..Cert::default()
    }
}
