//! Why sources conflict, and why a repair is refused or left out.

use super::entry_name;
use crate::model::Address;
use crate::observe::OtherName;
use crate::plan::{Omission, Refusal, SecretField, Unissuable, Unmovable};
use crate::resolve::{CaHolder, CaOrigin, Cluster, Conflict, Denial};
use crate::support::words::list;

/// How many of Terraform's other clusters are named.
const OTHERS_NAMED: usize = 5;

pub(super) fn conflict(cluster: &Cluster<'_>, conflict: &Conflict) -> String {
    let name = cluster.name();
    match conflict {
        Conflict::Name(OtherName::Environment(other)) => {
            format!("Terraform describes {name}, but KOPS_CLUSTER_NAME is {other}")
        }
        Conflict::Name(OtherName::Terraform(others)) => format!(
            "{} describes {}, not {name}",
            list(&cluster.options.terraform),
            list(others.iter().take(OTHERS_NAMED))
        ),
        Conflict::SpecName(other) => {
            format!("the cluster is {name}, but its spec in the state store is for {other}")
        }
        Conflict::Account { terraform, aws } => {
            format!(
                "Terraform's state is in account {terraform}, but the AWS credentials are for {aws}"
            )
        }
        Conflict::Region { terraform, flag } => {
            format!("Terraform's region is {terraform}, but --region is {flag}")
        }
        Conflict::Vpc {
            cluster,
            load_balancer,
        } => {
            format!(
                "the cluster's VPC is {cluster}, but the load balancer in AWS is in {load_balancer}"
            )
        }
        Conflict::Ca(holder) => other_ca(cluster, *holder),
    }
}

fn other_ca(cluster: &Cluster<'_>, holder: CaHolder) -> String {
    let known = &cluster.ca.known;
    let holder = match holder {
        CaHolder::Terraform => "Terraform".to_owned(),
        CaHolder::Flag => "--ca-cert".to_owned(),
        CaHolder::Entry(index) => entry_name(&cluster.clients[index]),
        CaHolder::Server => "the server behind the load balancer".to_owned(),
    };
    let authority = match (known.origin, cluster.readings.store.read()) {
        (CaOrigin::Store, Some(location)) => format!("the state store {location}"),
        _ => "--ca-cert".to_owned(),
    };
    let fingerprint = known
        .trusted
        .first()
        .map(|ca| format!("{:.16}", ca.fingerprint()));
    format!(
        "{holder} has another CA than {authority} (SHA-256 {})",
        list(fingerprint)
    )
}

pub(super) fn denial(cluster: &Cluster<'_>, denial: &Denial) -> String {
    match denial {
        Denial::Conflict(one) => conflict(cluster, one),
        Denial::Entry(index) => {
            format!(
                "{} and the cluster share no CA",
                entry_name(&cluster.clients[*index])
            )
        }
        Denial::Unusable(why) => format!("the server's certificate cannot be verified ({why})"),
        Denial::Server => "the server and the cluster share no CA".to_owned(),
    }
}

pub(super) fn refusal(cluster: &Cluster<'_>, refusal: &Refusal) -> String {
    match refusal {
        Refusal::Everything(why) => {
            format!("Nothing is written, because {}.", denial(cluster, why))
        }
        Refusal::Entry(name, field) => {
            format!("Entry {name:?} is not edited: {}.", holds_secret(*field))
        }
        Refusal::Move(name, address) => {
            format!("Entry {name:?} is not moved: {}.", unanswered(address))
        }
        Refusal::MayBeAnothers(name) => {
            format!(
                "Entry {name:?} is not edited: {}.",
                unmovable(&Unmovable::MayBeAnothers)
            )
        }
        Refusal::AnotherCluster(origin) => {
            format!("{origin} is not edited, because it and the cluster share no CA.")
        }
        Refusal::Store(why) => format!(
            "The stored certificate is not reissued: {}.",
            unissuable(why)
        ),
        Refusal::Node(node, why) => format!(
            "No certificate is installed on {node}: {}.",
            unissuable(why)
        ),
    }
}

pub(super) fn omission(omission: &Omission) -> String {
    match omission {
        Omission::Entry(name, why) => {
            format!("Entry {name:?} is left as it is: {}.", unmovable(why))
        }
        Omission::NodesNotSeen { seen, api_nodes } => format!(
            "The load balancer showed the certificates of only {seen} of the {api_nodes} API nodes, and those need nothing. To have a pod look at a node, name it with --node."
        ),
        Omission::StoreNotRead => {
            "The stored certificate is not repaired, because the state store was not read."
                .to_owned()
        }
    }
}

fn unissuable(why: &Unissuable) -> String {
    match why {
        Unissuable::Unfit(why) => why.clone(),
        Unissuable::CaUnknown => {
            "the cluster's CA is not known. Pass --state or --ca-cert".to_owned()
        }
        Unissuable::NoCaKey => "kopsan has no CA key. Pass --state or --ca-key".to_owned(),
        Unissuable::CaKeyDenied(place) => {
            format!("you may not read the CA key in {place}. Use a login that may, or pass --ca-key")
        }
        Unissuable::SignerHasNoKey => {
            "the CA that signed it has no key in the state store. Pass --ca-key".to_owned()
        }
        Unissuable::BesideCaKey => "before kops 1.22 it lies beside the CA key, which a pod must not see. Use --via ssh or --via ssm".to_owned(),
        Unissuable::NeedsRestart(version) => {
            format!("Kubernetes {version} reads its certificate only when it starts, so this repair needs --allow-restart")
        }
        Unissuable::PeerUnhealthy(other) => {
            format!("its API server must restart, and {other} is not known to be healthy")
        }
    }
}

fn holds_secret(field: SecretField) -> String {
    let what = match field {
        SecretField::Server => "server holds a password or token",
        SecretField::TlsServerName => "tls-server-name holds a password or key",
    };
    format!("its {what}, which the undo journal must not keep. Take that out and run again")
}

fn unanswered(address: &Address) -> String {
    format!("it works, and {address} has not been seen to serve yet")
}

fn unmovable(why: &Unmovable) -> String {
    let text = match why {
        Unmovable::AnotherCa(address) => {
            return format!("{address} serves a certificate of another CA");
        }
        Unmovable::Unanswered(address) => return unanswered(address),
        Unmovable::HoldsSecret(field) => return holds_secret(*field),
        Unmovable::MayBeAnothers => "neither its server nor its CA shows that it is this cluster's",
        Unmovable::NoClusterCa => "it does not pin the cluster's CA, so only --endpoint moves it",
        Unmovable::NoLoadBalancer => {
            "no load balancer is known. Name the API's address with --endpoint"
        }
        Unmovable::CustomServer => {
            "you chose its server yourself, and the load balancer's certificate was not verified. To move it, pass --endpoint"
        }
        Unmovable::AcmCertificate => {
            "the load balancer answers with an ACM certificate, which is for other names"
        }
        Unmovable::NeedsServerName => {
            "it would need tls-server-name until the load balancer's name is served"
        }
    };
    text.to_owned()
}
