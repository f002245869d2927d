//! What is in the way when the API's address does not answer.

use super::Context;
use crate::model::{Class, TargetState};
use crate::sources::probe::{Probe, ProbeOutcome, Unreachable};

/// The likeliest reason why the API's address does not answer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Obstacle {
    NameDoesNotResolve,
    /// The load balancer has no API server to pass the connection to.
    NoServerInService,
    /// No instance is registered with the load balancer at all.
    NoTarget,
    /// The load balancer is internal, or `kubernetesApiAccess` admits only these ranges, or both.
    Restricted {
        is_internal: bool,
        ranges: Vec<String>,
    },
    Network,
}

pub(super) fn obstacle<'a>(context: &Context<'a, '_>) -> Option<(&'a Probe, Obstacle)> {
    let seen = context.seen;
    if seen
        .api_probes
        .iter()
        .any(|probe| !probe.chains().is_empty())
    {
        return None;
    }
    let probe = seen.api_probes.last()?;
    Some((probe, obstacle_at(probe, context)?))
}

/// `probe` is of the API's load balancer.
pub(super) fn obstacle_at(probe: &Probe, context: &Context<'_, '_>) -> Option<Obstacle> {
    let seen = context.seen;
    let has_no_server = seen.targets().is_some_and(|targets| {
        let is_down = |state| !matches!(state, TargetState::Healthy | TargetState::Unknown);
        !targets.is_empty() && targets.iter().all(|target| is_down(target.state))
    });
    let has_no_target = seen.targets().is_some_and(<[_]>::is_empty);
    // An empty NLB drops or refuses a connection. An empty Classic one accepts it and closes it.
    let is_nlb = context.endpoint.class == Some(Class::Network);
    let spec = context.profile.applied_spec.as_ref();
    let mut ranges = spec.map(|spec| spec.api_access.clone()).unwrap_or_default();
    if ranges.iter().any(|range| range == "0.0.0.0/0") {
        ranges.clear();
    }
    // AWS gives an internal Classic load balancer's name this prefix.
    let host = probe.target.address.host.to_string();
    let is_internal =
        context.endpoint.is_internal || (host.starts_with("internal-") && host.contains(".elb."));
    Some(match &probe.outcome {
        ProbeOutcome::Unresolvable(_) | ProbeOutcome::Placeholder => Obstacle::NameDoesNotResolve,
        ProbeOutcome::Unreachable(how, _)
            if has_no_target && (is_nlb || *how == Unreachable::Closed) =>
        {
            Obstacle::NoTarget
        }
        ProbeOutcome::Unreachable(Unreachable::Closed, _) => Obstacle::NoServerInService,
        ProbeOutcome::Unreachable(..) if has_no_server => Obstacle::NoServerInService,
        ProbeOutcome::Unreachable(..) if is_internal || !ranges.is_empty() => {
            Obstacle::Restricted {
                is_internal,
                ranges,
            }
        }
        ProbeOutcome::Unreachable(..) => Obstacle::Network,
        ProbeOutcome::NotProbed(_) | ProbeOutcome::Answered { .. } => return None,
    })
}
