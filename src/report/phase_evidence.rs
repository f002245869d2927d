//! What shows where a phase of a migration stands, in a few words.

use crate::model::Phase;
use crate::resolve::{Cluster, Count, Evidence, Status, Unread};
use crate::support::words::list;

pub(super) fn evidence(cluster: &Cluster<'_>, phase: Phase, status: &Status) -> String {
    let text = match status {
        Status::NotNeeded => "this cluster does not need it",
        Status::Unknown(Unread::Spec) => "the cluster spec was not read; pass --state",
        Status::Unknown(Unread::State) => "Terraform's state was not read; pass --pull-state",
        Status::Unknown(Unread::Groups) => {
            "the launch template versions were not read, which takes AWS and autoscaling:DescribeAutoScalingGroups"
        }
        Status::Unknown(Unread::Targets) => {
            "the NLB's targets were not read, which takes AWS, elasticloadbalancing:DescribeTargetGroups and DescribeTargetHealth"
        }
        Status::Done(evidence) | Status::Due(evidence) => match evidence {
            Evidence::Seen => seen(phase, status.is_done()),
            Evidence::EarlierPhase => "it waits for an earlier phase",
            Evidence::PartlyApplied => {
                "the NLB exists, but the groups or the nodes' configurations lack it"
            }
            Evidence::Files => "kopsan's files are at an earlier stage",
            Evidence::FailedHandshake => "a certificate that the NLB serves does not verify",
            Evidence::OldCertificate => "an API server's certificate is from before the NLB",
            Evidence::Detached => "detach is applied",
            Evidence::OldNodes(Count { some, of }) => {
                let pool = if phase == Phase::RollWorkers && cluster.instances.has_unread_warm_pool
                {
                    ", not counting a warm pool"
                } else {
                    ""
                };
                return format!("{some} of {of} nodes are old{pool}");
            }
            Evidence::Targets(ports) => {
                let port = |(port, Count { some, of }): &(u16, Count)| {
                    format!("{some} of {of} on port {port}")
                };
                return format!("healthy targets: {}", list(ports.iter().map(port)));
            }
        },
    };
    text.to_owned()
}

fn seen(phase: Phase, is_done: bool) -> &'static str {
    match (phase, is_done) {
        (Phase::HoldKubernetes, _) => "a later kubernetesVersion waits for the next apply",
        (Phase::RemoveAcmCertificate, _) => "the load balancer has an sslCertificate",
        (Phase::UpgradeKops, _) => "this version of kops is not the one to migrate with",
        (Phase::RemoveInternalApi, _) => "kops refuses useForInternalApi with an internal NLB",
        (Phase::RemoveApiServerGroups, _) => "kops refuses an APIServer group with dns=none",
        (Phase::ChangeMachineType, _) => "an NLB cannot target an API node's machine type",
        (Phase::EditSpec, true) => "the spec has the change",
        (Phase::EditSpec, false) => "the spec has what kops 1.37 refuses",
        (Phase::Keep, true) => "the API's groups list the NLB",
        (Phase::Keep, false) => "the edited spec is not applied",
        (Phase::Switch, true) => "the API's DNS records are on the NLB",
        (Phase::Switch, false) => "the API's DNS records are on the Classic load balancer",
        (Phase::MoveClients | Phase::WaitForClients, true) => "the next stage was asked for",
        (Phase::MoveClients | Phase::WaitForClients, false) => "only you can tell when it is done",
        (Phase::Detach, true) => "no group lists the Classic load balancer",
        (Phase::Detach, false) => "the API's groups list the Classic load balancer",
        (Phase::Delete, _) => "the Classic load balancer exists",
        // These phases always have a count.
        (
            Phase::FinishRoll | Phase::NlbServes | Phase::RollWorkers | Phase::RollControlPlane,
            _,
        ) => "",
    }
}
