//! The API load balancer of a render, with the user's overrides merged in.

use super::configuration::{Address, Block, Configuration};
use super::folder::Folder;
use crate::kops::Spec;
use crate::model::{Class, ClusterName};
use crate::support::error::{Error, Result};

/// The port of kops-controller, which the NLB serves only where workers join through it.
pub(super) const KOPS_CONTROLLER_PORT: u16 = 3988;

#[derive(Clone, Debug)]
pub(super) struct LoadBalancer {
    pub(super) address: Address,
    pub(super) class: Class,
    pub(super) serves_kops_controller: bool,
}

/// An NLB has one network interface in each of its subnets.
#[derive(Clone, Copy, Debug)]
pub(super) struct Interfaces {
    pub(super) count: usize,
    pub(super) is_dual_stack: bool,
}

/// The blocks that kops would take for it: it goes by the `Name` tag.
pub(super) fn candidates<'a>(
    configuration: &'a Configuration,
    cluster: &ClusterName,
) -> Vec<(Class, Block<'a>)> {
    let name = format!("api.{cluster}");
    let of_class = |block: Block<'a>| match block.kind {
        "aws_elb" => Some((Class::Classic, block)),
        "aws_lb" => Some((Class::Network, block)),
        _ => None,
    };
    let mut found: Vec<_> = configuration.blocks().filter_map(of_class).collect();
    found.retain(|(_, block)| {
        block
            .tag("Name")
            .is_some_and(|tag| tag.eq_ignore_ascii_case(&name))
    });
    found
}

impl LoadBalancer {
    /// `None` where the cluster has none.
    pub(super) fn find(
        folder: &Folder<'_>,
        configuration: &Configuration,
        cluster: &ClusterName,
        spec: Option<&Spec>,
    ) -> Result<Option<Self>> {
        let mut found = candidates(configuration, cluster);
        let wanted = spec.and_then(|spec| spec.class);
        if let Some(wanted) = wanted {
            found.retain(|(class, _)| *class == wanted);
        }
        let refuse = |cause| Err(folder.unknown_shape(configuration.main_file(), cause));
        let (class, block) = match (found.as_slice(), wanted) {
            ([one], _) => *one,
            ([], None) => return Ok(None),
            ([], Some(class)) => {
                return refuse(format!(
                    "the cluster spec has a {class} load balancer, and none here is tagged api.{cluster}"
                ));
            }
            _ => return refuse(format!("several load balancers are tagged api.{cluster}")),
        };
        let address = block.address(folder)?;
        let reference = format!("{address}.");
        let serves_kops_controller = configuration.of_kind("aws_lb_listener").any(|listener| {
            let port = listener.body.get("port");
            port.is_some_and(|port| *port == KOPS_CONTROLLER_PORT)
                && listener
                    .text("load_balancer_arn")
                    .is_some_and(|arn| arn.contains(&reference))
        });
        Ok(Some(Self {
            address,
            class,
            serves_kops_controller,
        }))
    }

    pub(super) fn interfaces(
        &self,
        folder: &Folder<'_>,
        configuration: &Configuration,
    ) -> Result<Interfaces> {
        let declared = configuration
            .of_kind(&self.address.kind)
            .filter(|block| block.label == self.address.label);
        let mut interfaces = Interfaces {
            count: 0,
            is_dual_stack: false,
        };
        for block in declared.chain(configuration.overrides_of(&self.address)) {
            let not_literal = |key: &str| {
                Error::new(
                    folder.file(block.file).display(),
                    format!(
                        "computes `{key}` of {}, so its network interfaces cannot be counted before the apply",
                        self.address
                    ),
                    "Write the value out, or set it in the cluster spec instead.",
                )
            };
            if block
                .nested("dynamic")
                .any(|d| d.contains_key("subnet_mapping"))
            {
                return Err(not_literal("subnet_mapping"));
            }
            match (
                block.nested("subnet_mapping").count(),
                block.body.get("subnets"),
            ) {
                (0, None) => {}
                (0, Some(subnets)) => {
                    let subnets = subnets.as_array().ok_or_else(|| not_literal("subnets"))?;
                    interfaces.count = subnets.len();
                }
                (mappings, _) => interfaces.count = mappings,
            }
            match block.text("ip_address_type") {
                Some(kind) if kind.contains("${") => return Err(not_literal("ip_address_type")),
                Some(kind) => interfaces.is_dual_stack = kind == "dualstack",
                None => {}
            }
        }
        if interfaces.count == 0 {
            let cause = format!("{} has no subnet_mapping", self.address);
            return Err(folder.unknown_shape(configuration.main_file(), cause));
        }
        Ok(interfaces)
    }
}
