//! Whether a render gives an instance group the load balancer's name and addresses.

use crate::kops::addresses::Delivery;
use crate::kops::{Group, Render, Role};
use crate::model::{Host, San};
use crate::resolve::{Api, Context, Served};

/// Whether a render gives a group what it needs of the load balancer: its name for an API node's
/// certificate, its IP addresses for a worker.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Addresses {
    NotNeeded,
    Present,
    Missing,
    /// The group has those of this earlier load balancer.
    Earlier(Host),
    Unknown,
}

impl Addresses {
    pub(crate) fn is_stale(&self) -> bool {
        matches!(self, Self::Missing | Self::Earlier(_))
    }
}

pub(super) struct Judge<'a, 'b, 'c> {
    pub(super) context: &'c Context<'a, 'b>,
    pub(super) served: &'c Served<'c>,
}

impl Judge<'_, '_, '_> {
    /// The worst that any of the `renders` gives the groups of that name and role.
    pub(super) fn across(&self, renders: &[&Render], like: &Group) -> Addresses {
        let mut found = Addresses::Unknown;
        for render in renders {
            for group in &render.groups {
                if group.name != like.name || group.role != like.role {
                    continue;
                }
                let addresses = match group.role {
                    Role::Node => self.worker(render, group),
                    Role::ControlPlane | Role::ApiServer => self.api_node(render, group),
                };
                if addresses != Addresses::Unknown && !found.is_stale() {
                    found = addresses;
                }
            }
        }
        found
    }

    fn api_node(&self, render: &Render, group: &Group) -> Addresses {
        let Context {
            profile, endpoint, ..
        } = *self.context;
        let Some(names) = self.names(render, group) else {
            return Addresses::Unknown;
        };
        let will_need_it =
            profile.rules_of(render).certificate_has_name && endpoint.passthrough_port().is_some();
        match (&endpoint.api, &self.served.api_name) {
            (Api::At { .. }, Some(name)) if name.is_among(&names) => Addresses::Present,
            (Api::At { .. }, Some(_)) => {
                load_balancer_in(&names).map_or(Addresses::Missing, Addresses::Earlier)
            }
            (Api::At { .. } | Api::NoneDeclared, _) => Addresses::NotNeeded,
            _ if !will_need_it => Addresses::NotNeeded,
            _ if endpoint.class.is_none() && profile.other_cloud.is_none() => Addresses::Unknown,
            (Api::NotApplied, _) => {
                load_balancer_in(&names).map_or(Addresses::Missing, Addresses::Earlier)
            }
            _ if load_balancer_in(&names).is_some() || profile.other_cloud.is_some() => {
                Addresses::Unknown
            }
            _ => Addresses::Missing,
        }
    }

    fn worker(&self, render: &Render, group: &Group) -> Addresses {
        let needs_them = self.context.profile.rules_of(render).workers_need_addresses;
        match &group.boot {
            _ if !needs_them || self.context.endpoint.api == Api::NoneDeclared => {
                Addresses::NotNeeded
            }
            None => Addresses::Unknown,
            Some(boot) if boot.api_addresses.is_empty() => Addresses::Missing,
            // Workers hold only IP addresses, but the control plane of the same render has the name.
            Some(_) => self
                .earlier_load_balancer(render)
                .map_or(Addresses::Present, Addresses::Earlier),
        }
    }

    /// Without the workers' user data. kops gives the control plane the same IP addresses.
    pub(super) fn workers_by_control_plane(
        &self,
        applied: &[&Render],
        is_render_stale: bool,
    ) -> Addresses {
        let Context {
            profile, endpoint, ..
        } = *self.context;
        for render in applied {
            let Some(names) = render
                .groups
                .iter()
                .find_map(|group| render.names_of(group))
            else {
                continue;
            };
            let is_listed = |name: &San| profile.additional_sans().contains(name);
            let has_ips = names
                .iter()
                .any(|name| matches!(name, San::Ip(_)) && !is_listed(name));
            let host = endpoint.load_balancer_host.as_ref();
            let has_name = host.is_some_and(|host| San::from(host).is_among(names));
            return match self.earlier_load_balancer(render) {
                _ if !profile.rules_of(render).workers_need_addresses => Addresses::NotNeeded,
                Some(earlier) => Addresses::Earlier(earlier),
                None if has_ips => Addresses::Present,
                None if host.is_some() && (!has_name || is_render_stale) => Addresses::Missing,
                None => Addresses::Unknown,
            };
        }
        Addresses::Unknown
    }

    fn earlier_load_balancer(&self, render: &Render) -> Option<Host> {
        let names = self.shared_names(render)?;
        let endpoint = self.context.endpoint;
        let is_earlier = match &endpoint.load_balancer_host {
            Some(host) => !San::from(host).is_among(&names),
            None => endpoint.api == Api::NotApplied,
        };
        if is_earlier {
            load_balancer_in(&names)
        } else {
            None
        }
    }

    /// The names that an API node of `group` puts on its certificate.
    fn names(&self, render: &Render, group: &Group) -> Option<Vec<San>> {
        let profile = self.context.profile;
        if !render.has_node_configs && profile.rules_of(render).delivery == Delivery::StateStore {
            return None;
        }
        let mut names = render.names_of(group)?.to_vec();
        names.extend(profile.default_names());
        // Up to kops 1.21 the spec's names travel apart from the render, through the store.
        let in_store = self.context.seen.records.in_store();
        let spec = match (&render.spec, in_store) {
            (None, Some(in_store)) if !render.has_node_configs => in_store.spec.as_ref(),
            (own, _) => own.as_ref(),
        };
        names.extend(spec.iter().flat_map(|spec| spec.additional_sans.clone()));
        Some(names)
    }

    pub(super) fn shared_names(&self, render: &Render) -> Option<Vec<San>> {
        render
            .groups
            .iter()
            .filter_map(|group| self.names(render, group))
            .reduce(common)
    }
}

pub(super) fn common(mut these: Vec<San>, those: Vec<San>) -> Vec<San> {
    these.retain(|name| those.contains(name));
    these
}

pub(super) fn load_balancer_in(names: &[San]) -> Option<Host> {
    names
        .iter()
        .filter_map(San::host)
        .find(|host| host.load_balancer_region().is_some())
}
