//! What it takes to leave gossip and the Classic load balancer.

use super::needs::{Cause, Need, Needs, Nodes};
use super::step::SpecEdit;
use crate::diagnose::Task;
use crate::kops::{DnsMode, Version};
use crate::model::Class;
use crate::resolve::Cluster;

pub(super) fn migrate(needs: &mut Needs<'_>) {
    let Cluster {
        profile, endpoint, ..
    } = needs.cluster;
    let last_to_migrate = Version::parse("1.36");
    if profile.version < last_to_migrate {
        needs.add(Task::UpgradeKops);
        (needs.profile.version, needs.profile.stores_certificate) = (last_to_migrate, false);
    }
    let is_on_aws = profile.other_cloud.is_none();
    let in_spec = profile.spec.as_ref().and_then(|spec| spec.class);
    match in_spec.or(endpoint.class) {
        None if is_on_aws => needs.add(SpecEdit::AddLoadBalancer),
        Some(Class::Classic) if is_on_aws => needs.add(SpecEdit::UseNlb),
        _ => {}
    }
    if profile.dns() == DnsMode::Gossip {
        needs.add(SpecEdit::UseNoDns);
    }
    needs.add(Need::Render);
    needs.add(Need::Apply);
    needs.add(Need::Roll(Nodes::All, Cause::NewConfiguration));
    if is_on_aws {
        needs.add(Need::Prepare);
    }
    if is_on_aws && endpoint.class != Some(Class::Network) {
        needs.add(Need::NewLoadBalancer);
        if profile.applied_dns() == DnsMode::Gossip {
            needs.add(Need::Roll(Nodes::Workers, Cause::GossipEnds));
        }
    }
}
