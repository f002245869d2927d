//! How far a connection to a server gets.

use std::net::IpAddr;

use crate::model::Target;
use crate::pki::Chain;
use crate::sources::probe::{Probe, ProbeOutcome, Unreachable};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Route<'a> {
    NotTried,
    /// Not tried, but kops publishes this name only on the cluster's own nodes.
    Unpublished,
    Unresolvable(&'a str),
    Placeholder,
    Unreachable(Unreachable, &'a str),
    Answered,
}

/// An address that kopsan has tried to connect to.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Attempt<'a> {
    pub(crate) route: Route<'a>,
    /// The host is a name, and no proxy resolves it.
    pub(crate) needs_lookup: bool,
    pub(crate) target: &'a Target,
    /// What the host resolved to.
    pub(crate) ips: &'a [IpAddr],
    /// Each different chain that was served.
    pub(crate) chains: &'a [Chain],
}

impl<'a> Route<'a> {
    pub(super) fn of(probe: &'a Probe) -> Self {
        match &probe.outcome {
            ProbeOutcome::NotProbed(_) => Self::NotTried,
            ProbeOutcome::Unresolvable(why) => Self::Unresolvable(why),
            ProbeOutcome::Placeholder => Self::Placeholder,
            ProbeOutcome::Unreachable(how, why) => Self::Unreachable(*how, why),
            ProbeOutcome::Answered { .. } => Self::Answered,
        }
    }
}

impl<'a> Attempt<'a> {
    pub(super) fn of(probe: &'a Probe) -> Self {
        let address = &probe.target.address;
        Self {
            route: Route::of(probe),
            needs_lookup: probe.target.proxy.is_none() && address.host.name().is_some(),
            target: &probe.target,
            ips: &probe.ips,
            chains: probe.chains(),
        }
    }
}
