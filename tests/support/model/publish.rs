//! Shows the model to kopsan: through the stand-ins for AWS, DNS and the load balancers, and in files.

use super::cloud::{Balancer, CONTROLLER_PORT, Cloud, Group, Instance, Listener, Role};
use super::node::{CERTIFICATE_DAYS, Node};
use crate::support::pki::Leaf;
use crate::support::render::state_of;
use crate::support::{TUNNEL, TlsServer, World, api, aws, write};

/// `before` is what was published last.
pub fn publish(world: &mut World, before: &Cloud, cloud: &Cloud) {
    for (path, text) in &cloud.store {
        if before.store.get(path) != Some(text) {
            world.put(path, text);
        }
    }
    for path in before
        .store
        .keys()
        .filter(|path| !cloud.store.contains_key(*path))
    {
        world.remove(path);
    }
    if cloud.state != before.state && world.cluster.scenario.state != "remote" {
        write(
            world.path("work/terraform.tfstate"),
            state_of(cloud.resources()).to_string(),
        );
    }
    publish_names(world, before, cloud);
    publish_servers(world, cloud);
    let is_own = |host: &str| before.balancer(host).or(cloud.balancer(host)).is_some();
    let own = Vec::from_iter(
        cloud
            .balancers
            .iter()
            .map(|one| described(world, cloud, one)),
    );
    world.aws.state().balancers.retain(|one| !is_own(&one.host));
    world.aws.state().balancers.extend(own);
    publish_groups(world, cloud);
}

pub fn publish_groups(world: &World, cloud: &Cloud) {
    let wanted = |group: &Group| {
        group.size + usize::from(group.role == Role::Node && world.cluster.scenario.no_capacity)
    };
    let described = |group: &Group| aws::Group {
        name: group.name.clone(),
        tags: group.tags.clone(),
        load_balancers: group.load_balancers.clone(),
        target_groups: group.target_groups.clone(),
        version: group.version as u32,
        instances: Vec::from_iter(
            group
                .instances
                .iter()
                .map(|one| (one.id.clone(), one.version as u32)),
        ),
        desired: Some(wanted(group)),
        activities: Vec::from_iter((group.instances.len() < wanted(group)).then(|| {
            let reason = cloud
                .deleted_balancer(group)
                .map(|name| format!("{name} was not found"));
            aws::Activity::failed(
                &reason.unwrap_or("We currently do not have sufficient capacity.".into()),
            )
        })),
        ..aws::Group::default()
    };
    world.api.state().nodes = nodes(world, cloud);
    world.aws.state().groups = cloud.groups.iter().map(described).collect();
    world.aws.state().target_groups = cloud
        .target_groups()
        .into_iter()
        .map(str::to_owned)
        .collect();
}

fn nodes(world: &World, cloud: &Cloud) -> Vec<api::Node> {
    let node = |(group, instance): (&Group, &Instance)| {
        let booted = instance.node.as_ref().ok()?;
        let is_worker = group.role == Role::Node;
        Some(api::Node {
            is_ready: !is_worker || instance.is_node_ready(&world.cluster, cloud)?,
            is_cordoned: instance.is_cordoned,
            minutes_old: (CERTIFICATE_DAYS - booted.days).max(1) * api::DAY,
            kubernetes: booted.kubernetes,
            ..api::Node::new(
                &instance.id,
                if is_worker { "node" } else { "control-plane" },
            )
        })
    };
    cloud.instances().filter_map(node).collect()
}

fn publish_names(world: &World, before: &Cloud, cloud: &Cloud) {
    for gone in &before.balancers {
        world.dns.set(&gone.host, &[]);
    }
    for balancer in &cloud.balancers {
        world.dns.set(&balancer.host, &[from_outside(balancer)]);
    }
    // A name in a private zone resolves here only if the scenario says so.
    for name in &world.cluster.scenario.resolves {
        let address = match cloud.records.get(name) {
            Some(Some(host)) if name == TUNNEL => cloud.balancer(host).map(|one| &*one.loopback),
            Some(Some(host)) => cloud.balancer(host).map(from_outside),
            Some(None) => Some("127.0.0.1"),
            None => None,
        };
        world.dns.set(name, address.as_slice());
    }
}

/// The operator has no route to an internal load balancer, but by a tunnel.
fn from_outside(balancer: &Balancer) -> &str {
    match (balancer.is_internal, balancer.is_network) {
        (true, true) => "127.0.0.8",
        (true, false) => "127.0.0.9",
        (false, _) => &balancer.loopback,
    }
}

fn publish_servers(world: &mut World, cloud: &Cloud) {
    let cluster = &world.cluster;
    let leaves = |mut nodes: Vec<&Node>| -> Vec<Leaf> {
        nodes.dedup_by(|one, other| one.certificate == other.certificate);
        nodes
            .iter()
            .map(|node| cluster.certificate(&node.certificate))
            .collect()
    };
    world
        .listeners
        .values()
        .for_each(|server| server.serve(&[]));
    if cloud.records.values().any(Option::is_none) {
        world.server.serve(&leaves(cloud.api_nodes().collect()));
    }
    for balancer in &cloud.balancers {
        for listener in balancer
            .listeners
            .iter()
            .filter(|one| one.port != CONTROLLER_PORT)
        {
            let (address, port) = (&balancer.loopback, listener.port);
            let server = world.listeners.entry((address.clone(), port));
            let server = server.or_insert_with(|| {
                TlsServer::of(world.api.clone(), &format!("{address}:{port}"), &[])
            });
            let mut targets = cloud.healthy_targets(balancer, listener);
            // An NLB with no healthy target forwards to all (AWS's guide for NLBs).
            if targets.is_empty() && balancer.is_network {
                let all = cloud.targets(balancer, listener).into_iter();
                targets.extend(all.filter_map(|one| one.node.as_ref().ok()));
            }
            match listener.ends_tls && !targets.is_empty() {
                true => server.serve(world.acm_certificate.as_slice()),
                false => server.serve(&leaves(targets)),
            }
        }
    }
}

fn described(world: &World, cloud: &Cloud, balancer: &Balancer) -> aws::Balancer {
    let health = |listener: &Listener, instance: &Instance| {
        let (state, reason) = match (
            balancer.is_network,
            balancer.checks_pass(listener) || balancer.is_closed,
            instance.node.is_ok() && !balancer.is_closed,
        ) {
            (true, true, true) => ("healthy", ""),
            (true, true, false) => ("unhealthy", "Health checks failed"),
            (true, false, _) => ("initial", "Target registration is in progress"),
            (false, true, true) => ("InService", "N/A"),
            (false, true, false) => ("OutOfService", "Instance has failed health checks"),
            (false, false, _) => ("OutOfService", "Instance registration is still in progress"),
        };
        (instance.id.clone(), state, reason)
    };
    let targets = |listener: &Listener| -> Vec<_> {
        let all = cloud.targets(balancer, listener).into_iter();
        all.map(|instance| health(listener, instance)).collect()
    };
    let target_group = |listener: &Listener| {
        Some(aws::TargetGroup {
            arn: listener.target_group.clone()?,
            port: if listener.port == CONTROLLER_PORT {
                CONTROLLER_PORT
            } else {
                443
            },
            health: targets(listener),
        })
    };
    let health = balancer.https().map_or(Vec::new(), targets);
    let listeners =
        balancer
            .listeners
            .iter()
            .map(|listener| match (listener.ends_tls, balancer.is_network) {
                (false, _) => (listener.port, "TCP"),
                (true, true) => (listener.port, "TLS"),
                (true, false) => (listener.port, "SSL"),
            });
    aws::Balancer {
        // The stand-in gives an NLB's name as its ARN.
        name: match balancer.is_network {
            true => balancer.arn(),
            false => balancer.name.clone(),
        },
        is_network: balancer.is_network,
        is_internal: balancer.is_internal,
        listeners: listeners.collect(),
        instances: health.iter().map(|one| one.0.clone()).collect(),
        health,
        target_groups: Some(balancer.listeners.iter().filter_map(target_group).collect()),
        ..aws::Balancer::api(world.cluster.name(), &balancer.host, 0)
    }
}
