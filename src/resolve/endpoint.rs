//! Where the API is, who says so, and which of its listeners end TLS.

use super::planned_change::PlannedChange;
use crate::kops::{self, PASSTHROUGH_PORT, Profile, Selection};
use crate::model::{Address, Class, Endpoint, HTTPS_PORT, Host, Listener, LoadBalancer};
use crate::observe::Records;
use crate::pki::Chain;
use crate::sources::kubeconfig::Entry;
use crate::sources::terraform::Applied;

/// Listeners that are not the API's: SSH, and kops-controller.
const OTHER_PORTS: [u16; 2] = [22, kops::CONTROLLER_PORT];

#[derive(Debug)]
pub(crate) struct ApiEndpoint {
    pub(crate) api: Api,
    /// What each source shows, if it was read. Where both were, AWS is right.
    pub(crate) in_aws: Option<Selection>,
    pub(crate) in_state: Option<Selection>,
    /// The load balancer's own name or address, even where `--endpoint` gives another.
    pub(crate) load_balancer_host: Option<Host>,
    /// Other load balancers that are tagged as the API's and still exist: a lower revision, or the other class.
    pub(crate) superseded: Vec<Host>,
    /// The API's Classic load balancer, unless an NLB has left it behind outside Terraform.
    pub(crate) classic: Option<LoadBalancer>,
    /// The API's NLB, also where the spec has gone back to the Classic one.
    pub(crate) nlb: Option<Host>,
    /// Earlier load balancers of the API that Terraform does not manage, so no apply deletes them.
    pub(crate) leftovers: Vec<LoadBalancer>,
    /// As found, else as asked for. `None` without a load balancer, and on other clouds.
    pub(crate) class: Option<Class>,
    pub(crate) is_internal: bool,
    /// As found, else as declared, else as kops would make them. The usual ports come first.
    pub(crate) listeners: Vec<Listener>,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Api {
    /// On a port that passes TLS through, if there is one.
    At {
        address: Address,
        origin: AddressOrigin,
    },
    /// Several load balancers claim to be the API's.
    Ambiguous,
    /// The cluster is to have no load balancer.
    NoneDeclared,
    /// Terraform has yet to create it.
    NotApplied,
    /// A load balancer should exist, and AWS or the state shows none.
    NotFound,
    /// No source that would show it was read.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum AddressOrigin {
    Aws,
    TerraformState,
    Flag { has_port: bool },
}

impl ApiEndpoint {
    pub(crate) fn of(records: &Records, profile: &Profile, flag: Option<&Endpoint>) -> Self {
        let terraform = records.terraform.read();
        let declared = terraform.and_then(|terraform| terraform.declared.as_ref());
        // With terraform-provider-kops, kops makes the load balancer and Terraform never sees it.
        let is_direct = terraform.is_some_and(|terraform| terraform.is_kops_provider);
        let recorded = match terraform.map(|terraform| &terraform.applied) {
            _ if profile.other_cloud.is_some() || is_direct => None,
            Some(Applied::State { load_balancers, .. }) => Some(&load_balancers[..]),
            Some(Applied::Nothing) => Some(&[][..]),
            _ => None,
        };
        let live = records
            .aws
            .read()
            .map(|listing| &listing.load_balancers[..]);
        let select = |all, class| kops::select(all, &profile.cluster, class);
        let in_spec = profile.spec.as_ref().and_then(|spec| spec.class);
        let asked_for = in_spec.or(declared.map(|declared| declared.class));
        let asked_for = asked_for.or_else(|| Some(select(recorded?, None).one()?.class));
        // A Classic load balancer beside an NLB in one state, or on the same groups, is being left.
        let groups = records
            .aws
            .read()
            .into_iter()
            .flat_map(|listing| listing.groups.iter().flatten());
        let is_left = recorded.is_some_and(|all| {
            all.iter().any(|one| one.class == Class::Classic)
                && all.iter().any(|one| one.class == Class::Network)
        }) || groups
            .clone()
            .any(|group| group.serves_api() && !group.target_groups.is_empty());
        let preferred = asked_for.or(is_left.then_some(Class::Network));
        let in_state = recorded.map(|all| select(all, preferred));
        let in_aws = live.map(|all| select(all, preferred));

        let selection = in_aws.as_ref().or(in_state.as_ref());
        let found = selection.and_then(Selection::one);
        let same_in_state = in_state.as_ref().and_then(Selection::one);
        let same_in_state =
            same_in_state.filter(|one| found.is_some_and(|found| found.host == one.host));
        let known = [found, same_in_state]
            .into_iter()
            .flatten()
            .map(|one| &one.listeners);
        let listeners = known
            .chain(declared.map(|declared| &declared.listeners))
            .map(|all| of_the_api(all))
            .find(|all| !all.is_empty())
            .unwrap_or_else(|| profile.listeners());

        let on_other_cloud = terraform.and_then(|terraform| terraform.cloud_addresses.first());
        let discovered = found
            .map(|one| &one.host)
            .or(on_other_cloud.map(|one| &one.host));
        let names_balancer =
            |host: &&Host| host.load_balancer_region().is_some() || profile.other_cloud.is_some();
        let load_balancer_host = flag
            .map(|flag| &flag.host)
            .filter(names_balancer)
            .or(discovered);
        let usual = listeners.iter().find(|listener| !listener.terminates_tls);
        let usual = usual
            .or(listeners.first())
            .map_or(HTTPS_PORT, |listener| listener.port);
        let at = |host: &Host, port: Option<u16>, origin| {
            let default = if load_balancer_host == Some(host) {
                usual
            } else {
                HTTPS_PORT
            };
            let address = Address {
                host: host.clone(),
                port: port.unwrap_or(default),
            };
            Api::At { address, origin }
        };
        let has_configuration = !is_direct
            && terraform.is_some_and(|terraform| {
                terraform.folder.is_some() && terraform.other_cloud.is_none()
            });
        let api = match (flag, discovered, selection) {
            (Some(flag), ..) => at(
                &flag.host,
                flag.port,
                AddressOrigin::Flag {
                    has_port: flag.port.is_some(),
                },
            ),
            (None, Some(host), _) if in_aws.is_some() => at(host, None, AddressOrigin::Aws),
            (None, Some(host), _) => at(host, None, AddressOrigin::TerraformState),
            (None, None, Some(Selection::Several(_))) => Api::Ambiguous,
            _ if asked_for.is_none() && (profile.spec.is_some() || has_configuration) => {
                Api::NoneDeclared
            }
            _ if is_unapplied(records, selection) => Api::NotApplied,
            (None, None, Some(_)) => Api::NotFound,
            (None, None, None) => Api::Unknown,
        };

        let is_superseded = |one: &&LoadBalancer| {
            found.is_some_and(|found| found.host != one.host)
                && kops::api_cluster_of(&one.tags).is_some()
        };
        let superseded = live
            .or(recorded)
            .unwrap_or_default()
            .iter()
            .filter(is_superseded);
        let is_managed = |one: &&LoadBalancer| match terraform.map(|one| &one.applied) {
            Some(Applied::State { load_balancers, .. }) => {
                load_balancers.iter().any(|known| known.host == one.host)
            }
            // Terraform replaces an NLB, so only kops itself can have left one beside another.
            _ => found.is_some_and(|found| found.class != one.class),
        };
        let (managed, mut leftovers): (Vec<_>, Vec<_>) = superseded.clone().partition(is_managed);
        leftovers.retain(|_| found.is_some_and(|one| one.class == Class::Network));
        let of_class = |class| {
            found
                .iter()
                .chain(&managed)
                .copied()
                .find(|one| one.class == class)
        };
        Self {
            api,
            load_balancer_host: load_balancer_host.cloned(),
            classic: of_class(Class::Classic).cloned(),
            nlb: of_class(Class::Network).map(|one| one.host.clone()),
            leftovers: leftovers.into_iter().cloned().collect(),
            superseded: superseded.map(|one| one.host.clone()).collect(),
            class: match profile.other_cloud {
                None => found.map(|one| one.class).or(asked_for),
                Some(_) => None,
            },
            is_internal: found.is_some_and(|one| one.is_internal)
                || on_other_cloud.is_some_and(|one| one.is_internal)
                || profile
                    .applied_spec
                    .as_ref()
                    .is_some_and(|spec| spec.is_internal),
            listeners,
            in_aws,
            in_state,
        }
    }

    pub(crate) fn address(&self) -> Option<&Address> {
        match &self.api {
            Api::At { address, .. } => Some(address),
            _ => None,
        }
    }

    /// The Classic load balancer, while an NLB exists beside it.
    pub(crate) fn kept_classic(&self) -> Option<&LoadBalancer> {
        self.classic.as_ref().filter(|_| self.nlb.is_some())
    }

    pub(crate) fn is_kept_classic(&self, host: &Host) -> bool {
        self.kept_classic().is_some_and(|one| one.host == *host)
    }

    pub(crate) fn host(&self) -> Option<&Host> {
        self.address().map(|address| &address.host)
    }

    pub(crate) fn is_from_flag(&self) -> bool {
        matches!(
            self.api,
            Api::At {
                origin: AddressOrigin::Flag { .. },
                ..
            }
        )
    }

    pub(crate) fn selection(&self) -> Option<&Selection> {
        self.in_aws.as_ref().or(self.in_state.as_ref())
    }

    /// The API's load balancer as AWS describes it.
    pub(crate) fn live(&self) -> Option<&LoadBalancer> {
        self.in_aws.as_ref()?.one()
    }

    /// The API's load balancer as Terraform's state describes it.
    pub(crate) fn recorded(&self) -> Option<&LoadBalancer> {
        self.in_state.as_ref()?.one()
    }

    /// The port on which the load balancer answers with an ACM certificate.
    pub(crate) fn acm_port(&self) -> Option<u16> {
        Some(
            self.listeners
                .iter()
                .find(|listener| listener.terminates_tls)?
                .port,
        )
    }

    pub(crate) fn passthrough_port(&self) -> Option<u16> {
        Some(
            self.listeners
                .iter()
                .find(|listener| !listener.terminates_tls)?
                .port,
        )
    }

    pub(crate) fn ends_tls_on(&self, port: u16) -> bool {
        self.listeners.contains(&Listener {
            port,
            terminates_tls: true,
        })
    }

    /// Whether the load balancer, not an API server, answers at `address` with those `chains`.
    pub(crate) fn ends_tls_at(
        &self,
        address: &Address,
        chains: &[Chain],
        profile: &Profile,
    ) -> bool {
        let is_named = self.is_from_flag() && self.host() == Some(&address.host);
        match chains.first() {
            Some(chain) => {
                !chain
                    .leaf
                    .names_an_api_server(Some(&profile.internal_name()))
                    && (self.ends_tls_on(address.port)
                        || (is_named && self.acm_port().is_some())
                        || chain.leaf.issuer.contains("O=Amazon"))
            }
            None => {
                let host = &address.host;
                self.ends_tls_on(address.port)
                    && (host.load_balancer_region().is_some()
                        || *host == profile.public_name()
                        || is_named)
            }
        }
    }

    /// Where an entry could reach the API, best first. A port that works is kept.
    pub(crate) fn addresses_for(&self, entry: &Entry, profile: &Profile) -> Vec<Address> {
        let Api::At {
            address: api,
            origin,
        } = &self.api
        else {
            return Vec::new();
        };
        let mut ports = Vec::new();
        if *origin != (AddressOrigin::Flag { has_port: true }) {
            if let Some(own) = entry.address()
                && (own.host == api.host
                    || (own.port != HTTPS_PORT && profile.is_kops_name(&own.host)))
            {
                ports.push(own.port);
            }
            if self.ends_tls_on(api.port)
                && super::credentials::needs_client_certificate(entry, profile)
            {
                ports.extend(self.passthrough_port());
            }
        }
        ports.push(api.port);
        ports.dedup();
        let at = |port| Address {
            host: api.host.clone(),
            port,
        };
        ports.into_iter().map(at).collect()
    }
}

fn of_the_api(all: &[Listener]) -> Vec<Listener> {
    let mut listeners = all.to_vec();
    listeners.retain(|listener| !OTHER_PORTS.contains(&listener.port));
    listeners.sort_by_key(|one| {
        (
            one.port != HTTPS_PORT,
            one.port != PASSTHROUGH_PORT,
            one.port,
        )
    });
    listeners
}

/// Whether Terraform shows that the cluster has yet to be created.
fn is_unapplied(records: &Records, selection: Option<&Selection>) -> bool {
    let Some(terraform) = records.terraform.read() else {
        return false;
    };
    match (
        terraform.plan.as_ref().map(PlannedChange::of),
        &terraform.applied,
    ) {
        (Some(PlannedChange::Recreates(_)), _) => false,
        (Some(PlannedChange::CreatesFirst(_)), _) | (_, Applied::Nothing) => true,
        // A missing state file says little: a bastion in AWS shows that something is applied.
        (_, Applied::NoStateFile) => {
            !matches!(selection, Some(Selection::None(misses)) if !misses.is_empty())
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests;
