//! Each fault in one sentence: the fact, then its cause or effect.

use super::conflicts::conflict;
use super::{entry_name, network};
use crate::diagnose::Fault;
use crate::kops::{CONTROLLER_PORT, DnsMode, NearMiss, Selection};
use crate::model::{Address, Class, PluginDefect};
use crate::pki::{Distrust, Validity};
use crate::resolve::{
    Api, CertificateDates, Client, Cluster, Dangling, Listed, Owner, PlannedChange, SignIn, Witness,
};
use crate::support::words::{count, list, moment};

pub(super) fn message(cluster: &Cluster<'_>, fault: &Fault<'_>) -> String {
    match fault {
        Fault::Conflict(one) => conflict(cluster, one),
        Fault::NoEntry(source) => format!(
            "{source} has no entry for {}, so with that context kubectl tries localhost:8080",
            cluster.name()
        ),
        Fault::InvalidEntry(client, problem) => {
            format!("kubectl would refuse {}: {problem}", entry_name(client))
        }
        Fault::VerificationOff(client) => format!(
            "{} has insecure-skip-tls-verify, so anyone on the path can take its credentials",
            entry_name(client)
        ),
        Fault::NoCredentials(client) if client.sign_in == SignIn::OnlyPassword => format!(
            "{} has only a password, and Kubernetes 1.19 and later accept no passwords",
            entry_name(client)
        ),
        Fault::NoCredentials(client) => format!(
            "{} has no credentials, so kubectl asks \"Please enter Username\"",
            entry_name(client)
        ),
        Fault::UntrustedUser(user) => format!(
            "the client certificate of user {user:?} is from a CA that the cluster no longer \
             trusts, so kubectl reports \"You must be logged in to the server\""
        ),
        Fault::BadPlugin(user, defect) => format!(
            "kubectl refuses the exec plugin of user {user:?} before it connects: {}",
            match defect {
                PluginDefect::Alpha =>
                    "its apiVersion is client.authentication.k8s.io/v1alpha1, which Kubernetes 1.24 removed",
                PluginDefect::UnknownVersion => "its apiVersion is none that kubectl knows",
                PluginDefect::NoInteractiveMode =>
                    "with apiVersion client.authentication.k8s.io/v1 it needs an interactiveMode",
            }
        ),
        Fault::Live(fault) => super::live::message(fault),
        Fault::TlsEndsAtLoadBalancer(client, address) => tls_ends(client, address),

        Fault::Unresolvable(client, host) => network::unresolvable(cluster, client, host),
        Fault::Placeholder(host) => network::placeholder(host),
        Fault::Unreachable {
            address,
            why,
            obstacle,
            client,
        } => {
            let cause = obstacle.map(network::cause).unwrap_or_default();
            let route = client
                .map(|client| network::route(cluster, client))
                .unwrap_or_default();
            format!("{address} does not answer: {why}{cause}{route}")
        }
        Fault::WorkerNames(names, record) => network::worker_names(names, record),
        Fault::StaleServer(client, host) => network::stale_server(cluster, client, host),
        Fault::HostsOverride(host, line) => format!(
            "{host} resolves through line {} of {}, and a load balancer's addresses change",
            line.number,
            line.file.display()
        ),
        Fault::UnhealthyTargets { down, total } => format!(
            "{} of the load balancer's {} not in service: {}",
            down.len(),
            count(*total, "target") + if down.len() == 1 { " is" } else { " are" },
            list(down.iter().copied().map(network::target))
        ),

        Fault::UntrustedServer(client, why) => {
            let roots = if client.entry.pins {
                "the CA of"
            } else {
                "the system's roots, used by"
            };
            format!(
                "the served certificate does not verify against {roots} {}: {why}{}",
                entry_name(client),
                network::route(cluster, client)
            )
        }
        Fault::UnusableCertificate(why) => format!(
            "the cluster's own CA signed the served certificate, but clients refuse it: {why}{}",
            match why {
                Distrust::IncompatibleUsage => "; its extended key usage does not allow serverAuth",
                _ => "",
            }
        ),
        Fault::StrayServer => "one of the API servers has a certificate from another CA, so some \
            requests fail with \"certificate signed by unknown authority\"; the kubeconfig is right"
            .to_owned(),
        Fault::EarlierCa { is_distrusted } => format!(
            "a new CA was promoted, but an API server still has a certificate of the earlier one{}",
            if *is_distrusted {
                ", which is distrusted"
            } else {
                ""
            }
        ),
        Fault::UserTooNew => "the kubeconfig's client certificate is from a new CA that the API \
            servers have not been given yet"
            .to_owned(),
        Fault::LacksStagedCa(client) => format!(
            "a new CA is staged and {} lacks it, so that entry will fail once the CA is promoted",
            entry_name(client)
        ),
        Fault::ServersDisagree(client) => format!(
            "some API servers verify as {} and others do not, so {} fails at random",
            list(client.entry.verified_name()),
            entry_name(client)
        ),
        Fault::NamesMissing {
            names,
            kubectl_works,
        } => {
            let is_stored = cluster.served.chains.is_empty() && cluster.served.stored.is_some();
            format!(
                "the {} certificate lacks {}: {}",
                if is_stored { "stored" } else { "served" },
                list(names),
                if *kubectl_works {
                    "clients that ignore tls-server-name fail"
                } else {
                    "clients report \"x509: certificate is valid for ..., not\" that name"
                }
            )
        }
        Fault::NamesNotStored => format!(
            "the stored certificate lacks {}, so a control plane node will lose that name when it restarts",
            list(&cluster.served.unstored)
        ),
        Fault::NamesNotServed(names) => format!(
            "{} has {}, but a running API server does not serve it yet",
            match cluster.served.stored {
                Some(_) => "the state store",
                None => "the applied node configuration",
            },
            list(names)
        ),
        Fault::Dates(dated) => dates(dated),

        Fault::Groups(fault) => super::groups::message(cluster, fault),

        Fault::NoLoadBalancer => no_load_balancer(cluster),
        Fault::NoLoadBalancerExpected => format!(
            "{} has no API load balancer for this cluster, and a cluster with hosted DNS needs none",
            searched(cluster)
        ),
        Fault::SeveralLoadBalancers(all) => format!(
            "{} has several load balancers tagged {}: {}",
            searched(cluster),
            api_tags(cluster),
            list(
                all.iter()
                    .map(|one| format!("{} ({})", one.host, one.class))
            )
        ),
        Fault::Drift { recorded, live } => format!(
            "Terraform's state has {} for {}, but AWS has {}",
            recorded.host, recorded.id, live.host
        ),
        Fault::Planned(change) => planned(change),
        Fault::Detaches(resources) => format!(
            "the plan takes the control plane off the API's load balancer, in {}, so the API will \
             stop answering",
            list(*resources)
        ),
        Fault::ClosesPorts(ports) => format!(
            "the plan deletes the listener of the API's load balancer on port {}, so {}",
            list(*ports),
            match ports {
                [CONTROLLER_PORT] => "new workers will not reach kops-controller and cannot join",
                _ => "whatever connects there will be cut off",
            }
        ),
        Fault::NoHealthyTargetYet(port) => {
            format!("the NLB has no healthy target on port {port} yet")
        }
        Fault::ClosesClassic(rules) => format!(
            "the plan deletes {}, so the Classic load balancer will pass nothing on while it still has clients",
            list(*rules)
        ),
        Fault::LosesVolumes(volumes) => format!(
            "the plan deletes or replaces {}, and etcd's data with that; without a majority of its members the API stops, and without any the cluster is empty",
            list(*volumes)
        ),
        Fault::Leftovers(all) => format!(
            "the API has moved from {}, which Terraform does not manage and kops does not prune with --target=terraform",
            list(all.iter().map(|one| match one.class {
                Class::Classic => format!("the Classic load balancer {}", one.host),
                Class::Network => format!("the superseded NLB {}", one.host),
            }))
        ),
        Fault::StillAttached(all) => still_attached(all),
        Fault::Migration(fault) => super::migration::message(cluster, fault),
    }
}

fn tls_ends(client: &Client<'_>, address: &Address) -> String {
    let effect = if client.connects() {
        String::new()
    } else if client.needs_client_certificate {
        ", so the client certificate never reaches the API server".to_owned()
    } else {
        let names = client
            .chains()
            .iter()
            .take(1)
            .flat_map(|chain| &chain.leaf.names);
        match list(names) {
            names if names.is_empty() => "; a new API certificate will not fix this".to_owned(),
            names => format!(", for {names}; a new API certificate will not fix this"),
        }
    };
    format!("{address} answers with the load balancer's own (ACM) certificate{effect}")
}

fn dates(
    CertificateDates {
        owner,
        certificate,
        validity,
    }: &CertificateDates,
) -> String {
    const GO_ERROR: &str = "x509: certificate has expired or is not yet valid";
    let what = match owner {
        Owner::ApiServer => "the server certificate".to_owned(),
        Owner::Stored => "the stored server certificate".to_owned(),
        Owner::Front => "the server certificate in front of the API".to_owned(),
        Owner::Ca => format!("the CA certificate ({})", certificate.subject),
        Owner::User(user) => format!("the client certificate of user {user:?}"),
    };
    let (start, end) = (
        moment(certificate.not_before),
        moment(certificate.not_after),
    );
    match validity {
        Validity::Good | Validity::Expiring => format!("{what} expires at {end}"),
        Validity::Expired => format!("{what} expired at {end} ({GO_ERROR})"),
        Validity::NotYet => format!("{what} is not valid until {start} ({GO_ERROR})"),
    }
}

fn no_load_balancer(cluster: &Cluster<'_>) -> String {
    let misses = match cluster.endpoint.selection() {
        Some(Selection::None(misses)) if !misses.is_empty() => {
            let misses = misses
                .iter()
                .map(|(host, why)| format!("{host} ({})", near_miss(why)));
            format!("; these load balancers are not the API's: {}", list(misses))
        }
        _ => String::new(),
    };
    match cluster.endpoint.api {
        Api::NotApplied => format!("nothing is applied yet, so there is no load balancer{misses}"),
        Api::NoneDeclared if cluster.profile.dns() == DnsMode::Gossip => format!(
            "the cluster declares no API load balancer, and its gossip name resolves only on its own nodes{misses}"
        ),
        Api::NoneDeclared => format!("the cluster declares no API load balancer{misses}"),
        _ => format!(
            "{} has no load balancer tagged {}{misses}",
            searched(cluster),
            api_tags(cluster)
        ),
    }
}

fn near_miss(why: &NearMiss) -> String {
    match why {
        NearMiss::Controller(tag) => {
            format!("a Kubernetes Service or controller owns it, by its tag {tag}")
        }
        NearMiss::Name(name) => format!("its Name tag is {name:?}"),
        NearMiss::OtherCluster => "its KubernetesCluster tag is not this cluster's".to_owned(),
        NearMiss::Failed => "AWS failed to provision it".to_owned(),
        NearMiss::Revision => "its revision tag is not a number".to_owned(),
    }
}

fn searched(cluster: &Cluster<'_>) -> String {
    match cluster.readings.aws.read() {
        Some(aws) => match aws.account {
            Some(account) => format!("AWS {} (account {account})", aws.region),
            None => format!("AWS {}", aws.region),
        },
        None => "Terraform's state".to_owned(),
    }
}

fn api_tags(cluster: &Cluster<'_>) -> String {
    let name = cluster.name();
    format!("Name=api.{name} and KubernetesCluster={name}")
}

fn still_attached(all: &[Dangling<'_>]) -> String {
    let Some(first) = all.first() else {
        return String::new();
    };
    let groups = list(all.iter().map(|one| &one.group.name));
    let what = match first.listed {
        Listed::LoadBalancer(name) => format!("load balancer {name}"),
        Listed::TargetGroup(arn) => format!("target group {arn}"),
    };
    let fact = match first.shown_by {
        Witness::Plan => format!("the plan deletes {what}, which is still listed by {groups}"),
        Witness::Aws | Witness::State => format!("{what} is deleted, but still listed by {groups}"),
    };
    format!(
        "{fact}; AWS starts no instance in such a group, so a rolling update stalls or loses a node for good"
    )
}

fn planned(change: &PlannedChange<'_>) -> String {
    let how = match change {
        PlannedChange::Keeps => return "the plan keeps the load balancer".to_owned(),
        PlannedChange::CreatesFirst(new) => {
            return format!(
                "the plan creates {new}, whose name kops could not know when it rendered"
            );
        }
        PlannedChange::Destroys(old) => {
            return format!("the plan destroys {old}, so every kubeconfig that names it will fail");
        }
        PlannedChange::GivesUp(nlb) => {
            return format!(
                "the plan gives up the migration and destroys {nlb}, so each client and worker that has moved to it will fail"
            );
        }
        PlannedChange::Recreates(new) => {
            format!("recreates {new}, which was deleted outside Terraform")
        }
        PlannedChange::Replaces(old) => format!("replaces {old}"),
        PlannedChange::Swaps { old, new } => format!("swaps {old} for {new}"),
        PlannedChange::Adds { old, new } => format!("adds {new} beside {old}"),
    };
    format!(
        "the plan {how}, so the API's name will change and every kubeconfig and certificate will \
         be out of date"
    )
}
