//! Each fault of the running cluster in one sentence, and what was not seen of it.

use super::network::target;
use crate::diagnose::{LiveFault, WorkersCause};
use crate::kops::CONTROLLER_PORT;
use crate::resolve::{FailedLaunch, Unconfirmed, Worker, WorkerState};
use crate::support::words::{count, list, moment};

/// How many workers a finding names.
const NAMED: usize = 3;

pub(super) fn message(fault: &LiveFault<'_>) -> String {
    match fault {
        LiveFault::Refused(user) => format!(
            "the API refuses the credentials of user {user:?}, so kubectl reports \"You must be logged in to the server (Unauthorized)\""
        ),
        LiveFault::NotReady { checks, is_mixed } => format!(
            "{} is not ready: /readyz fails for {}",
            if *is_mixed {
                "one of the API servers"
            } else {
                "the API"
            },
            list(*checks)
        ),
        LiveFault::WorkersOut(out, total, cause) => workers_out(out, *total, *cause),
        LiveFault::ControllerDown(down, total) => format!(
            "{} of the NLB's {} on port {CONTROLLER_PORT} {} unhealthy: {}. New workers get their configuration from kops-controller there{}",
            down.len(),
            count(*total, "target"),
            if down.len() == 1 { "is" } else { "are" },
            list(down.iter().copied().map(target)),
            if down.len() == *total {
                ", so they cannot join"
            } else {
                ""
            }
        ),
        LiveFault::CannotLaunch(FailedLaunch { group, reason, .. }) => format!(
            "Auto Scaling group {} runs {} of {}, and its last launch failed: {}",
            group.name,
            group.running().count(),
            count(group.desired.unwrap_or_default(), "instance"),
            reason.trim_end_matches('.')
        ),
        LiveFault::Skew(skew) => format!(
            "workers have started with Kubernetes 1.{}, and {} still runs 1.{} from an earlier launch template; no kubelet may be newer than an API server",
            skew.workers,
            if skew.is_ending {
                "a control plane node"
            } else {
                "the control plane"
            },
            skew.control_plane
        ),
        LiveFault::WorkersEnd(end) => format!(
            "the oldest worker's kubelet certificate ends in the 30 days from {}, unless that node has rebooted since it joined",
            moment(*end)
        ),
        LiveFault::ControlPlaneEnds(end) => format!(
            "kopsan fix has extended only the server certificate; that node's kubelet and etcd certificates keep their end, {}",
            moment(*end)
        ),
    }
}

fn workers_out(out: &[&Worker<'_>], total: usize, cause: WorkersCause) -> String {
    let (is, has) = if out.len() == 1 {
        ("is", "has")
    } else {
        ("are", "have")
    };
    // Which ones they are adds nothing to a cause that holds for all.
    if cause == WorkersCause::Reported && out.iter().all(|one| one.state == WorkerState::NotJoined)
    {
        let all = count(total, "worker");
        return format!(
            "{} of {all} {has} not joined; see the cause above",
            out.len()
        );
    }
    let fact = match out.first().map(|one| one.state) {
        Some(WorkerState::NotReady) => format!("{is} NotReady"),
        Some(WorkerState::Starting) => format!("{is} still starting, and none is Ready"),
        Some(WorkerState::Unknown) => format!("{has} no Node, and may still be starting"),
        _ => format!("{has} run for over 15 minutes and not joined"),
    };
    let name = |one: &&Worker<'_>| match one.group {
        Some(group) => format!("{} of {}", one.name, group.name),
        None => one.name.to_owned(),
    };
    let more = match out.len().saturating_sub(NAMED) {
        0 => String::new(),
        more => format!(" and {more} more"),
    };
    let why = match cause {
        WorkersCause::GossipEnded => {
            "; the control plane that they found by gossip has been replaced"
        }
        WorkersCause::OldTemplate => {
            "; their launch template version is from before the API's present addresses"
        }
        WorkersCause::Reported | WorkersCause::Unknown => "",
    };
    let names = list(out.iter().take(NAMED).map(name));
    format!(
        "{} of {} {fact}: {names}{more}{why}",
        out.len(),
        count(total, "worker")
    )
}

/// Empty where the sentence on what could not be read says it.
pub(super) fn unconfirmed(what: &Unconfirmed) -> String {
    const WORKERS: &str = "Whether the workers have joined was not checked";
    match what {
        Unconfirmed::NotAsked(reason) => {
            format!(
                "Whether the API is ready and the workers have joined was not checked: {reason}."
            )
        }
        Unconfirmed::Unread => String::new(),
        Unconfirmed::Credentials => {
            "The API refused the credentials, so it told nothing.".to_owned()
        }
        Unconfirmed::Readiness => {
            "Whether the API is ready was not checked: this user may not read /readyz.".to_owned()
        }
        Unconfirmed::NotAllReady => "Not every API server is ready.".to_owned(),
        Unconfirmed::Nodes => format!("{WORKERS}: this user may not list Nodes."),
        Unconfirmed::Instances => format!("{WORKERS}: AWS did not list their instances."),
        Unconfirmed::Activities(workers) => format!(
            "Whether {} with no Node will join was not checked: that takes autoscaling:DescribeScalingActivities.",
            count(*workers, "worker")
        ),
        Unconfirmed::Starting(1) => "1 worker is still starting.".to_owned(),
        Unconfirmed::Starting(workers) => format!("{workers} workers are still starting."),
        Unconfirmed::NotAllJoined => "Not every worker is Ready.".to_owned(),
    }
}
