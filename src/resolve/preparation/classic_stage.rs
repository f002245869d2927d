//! At which stage of leaving a Classic load balancer the files of `prepare` are to be. Whether that
//! stage may be written is for the migration's table to say.

use crate::kops::{CONTROLLER_PORT, ClassicRules, classic_rules};
use crate::model::{Class, ClassicStage, HTTPS_PORT, LoadBalancer, PreparedFiles};
use crate::resolve::endpoint::ApiEndpoint;
use crate::sources::terraform::{
    ClassicOverrides, KopsOutput, Nlb, TerraformCluster, classic_resource,
};
use crate::support::error::{Error, Result};

#[derive(Clone, Copy)]
pub(crate) struct Stages<'a> {
    /// The value of `--classic`.
    pub(crate) asked: Option<ClassicStage>,
    pub(crate) applied: Option<ClassicStage>,
    pub(crate) endpoint: &'a ApiEndpoint,
}

impl Stages<'_> {
    /// Whether the user's own files declare the Classic load balancer beside kops's NLB.
    pub(crate) fn is_users(&self, cluster: &TerraformCluster) -> bool {
        let nlb = cluster
            .declared
            .as_ref()
            .filter(|one| one.class == Class::Network);
        nlb.zip(cluster.output.as_ref())
            .is_some_and(|(nlb, output)| {
                let is_apis = |address: &str| {
                    let mut in_state = cluster.applied_load_balancers().iter();
                    in_state.any(|one| {
                        one.is_resource(address)
                            && self
                                .endpoint
                                .classic
                                .as_ref()
                                .is_some_and(|own| own.host == one.host)
                    })
                };
                output
                    .declared_classic()
                    .any(|address| address == classic_resource(&nlb.address) || is_apis(address))
            })
    }

    /// AWS shows an NLB alone, or the state has no Classic load balancer.
    pub(super) fn is_classic_gone(&self) -> bool {
        let endpoint = self.endpoint;
        endpoint.classic.is_none() && (endpoint.nlb.is_some() || endpoint.in_state.is_some())
    }

    /// The stage to write. With no flag, the files keep theirs.
    pub(super) fn wanted(&self, files: &PreparedFiles) -> Option<ClassicStage> {
        let has_classic =
            self.endpoint.classic.is_some() || files.are_from_before_nlb() || files.give_up_nlb();
        let first = has_classic.then_some(self.applied.unwrap_or(ClassicStage::Keep));
        let recorded = files.classic_stage().map(|(stage, _)| stage);
        self.asked
            .or(recorded.or(first).filter(|_| !self.is_classic_gone()))
    }

    /// Whether a render with a Classic load balancer comes after `keep`. Elsewhere the groups' target
    /// groups may be the user's own.
    pub(super) fn gives_up_nlb(&self, cluster: &TerraformCluster, files: &PreparedFiles) -> bool {
        let is_recorded = files.give_up_nlb()
            || files
                .classic_stage()
                .is_some_and(|(stage, _)| stage < ClassicStage::Delete);
        let mut listing = cluster
            .attachments
            .groups
            .iter()
            .filter(|one| one.serves_api() && !one.target_groups.is_empty());
        let has_nlb = cluster
            .applied_load_balancers()
            .iter()
            .any(|one| one.class == Class::Network);
        cluster
            .declared
            .as_ref()
            .is_some_and(|one| one.class == Class::Classic)
            && (has_nlb
                || (is_recorded
                    && (cluster.applied_render().is_none() || listing.next().is_some())))
    }

    /// `None` where the render has no NLB to move to, or the user's own files keep the Classic one.
    pub(super) fn overrides(
        &self,
        cluster: &TerraformCluster,
        output: &KopsOutput,
        files: &PreparedFiles,
        stage: Option<ClassicStage>,
    ) -> Result<Option<ClassicOverrides>> {
        let refuse = |cause, remedy| Err(Error::new(&output.main_file, cause, remedy));
        let nlb = match (&cluster.declared, self.asked) {
            (Some(nlb), _) if nlb.class == Class::Network => nlb,
            // A render that has a Classic load balancer keeps it.
            (_, None) | (Some(_), Some(ClassicStage::Keep)) => return Ok(None),
            _ => {
                return refuse(
                    "has no NLB for the API, so there is nothing for --classic to move to",
                    "Set spec.api.loadBalancer.class to Network, and run `kops update cluster` first.",
                );
            }
        };
        if self.is_users(cluster) {
            return match self.asked.is_some() || files.classic_stage().is_some() {
                true => refuse(
                    "stands beside a file of your own that declares the Classic load balancer, so no stage applies",
                    "Remove that resource, or run `kopsan prepare --remove` and then `kopsan prepare`.",
                ),
                false => Ok(None),
            };
        }
        let mut ports = nlb.listeners.iter().map(|one| one.port);
        let port = ports
            .find(|port| *port != CONTROLLER_PORT)
            .unwrap_or(HTTPS_PORT);
        let name = files.classic_stage().map(|(_, name)| name);
        let in_state = cluster
            .applied_load_balancers()
            .iter()
            .find(|one| one.is_resource(&classic_resource(&nlb.address)));
        let name = in_state.and_then(LoadBalancer::classic_name).or(name);
        let mut classic = ClassicOverrides::new(
            output,
            &Nlb {
                resource: &nlb.address,
                port,
            },
            stage,
            name,
        )?;
        match classic_rules(cluster.rendered.minor().0) {
            ClassicRules::Dropped { has_ipv6_egress } if classic.exists() => {
                classic.keep_rules(output, has_ipv6_egress)?
            }
            ClassicRules::Reused if classic.exists() => {
                return refuse(
                    "is from a kops that takes the security group's rules away from the Classic load balancer",
                    "Upgrade to kops 1.20 or later before the migration.",
                );
            }
            _ => {}
        }
        Ok(Some(classic))
    }
}
