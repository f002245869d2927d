//! The Terraform that keeps a Classic load balancer which kops no longer renders, and the guard
//! that stops a plan from deleting one that still serves.

use super::hcl_text::{resource_block, string};
use super::output::KopsOutput;
use super::prepared_files::STAGE_MARK;
use super::resource::Resource;
use super::syntax::literal;
use crate::model::ClassicStage;
use crate::support::error::Result;
use crate::support::words::list;

/// The Classic load balancer as AWS has it, which is known at plan time.
const LIVE: &str = "data.aws_elb.kopsan_classic";
/// The provider demands one, although neither use of this resource ever creates it.
const LISTENER: &str = r#"listener {
  instance_port     = 443
  instance_protocol = "TCP"
  lb_port           = 443
  lb_protocol       = "TCP"
}"#;

#[derive(Clone, Debug)]
pub(crate) struct ClassicOverrides {
    /// `None` for a cluster that is not known to have had one, which gets only the guard.
    pub(crate) stage: Option<ClassicStage>,
    /// The address that kops gave it.
    pub(crate) resource: String,
    pub(crate) name: String,
    /// The DNS records that kops points at the NLB.
    pub(crate) records: Vec<String>,
    groups: Vec<ApiGroup>,
}

/// An autoscaling group whose instances run an API server.
#[derive(Clone, Debug)]
struct ApiGroup {
    resource: String,
    name: String,
    /// The spec's `externalLoadBalancers`.
    external: Vec<String>,
}

impl ClassicOverrides {
    /// kops gives a load balancer of either class the same label and the same name. `None` where
    /// the user's own files or spec take care of the Classic one, or no group could list it.
    pub(crate) fn beside(nlb: &str, output: &KopsOutput) -> Option<Self> {
        let name = literal(&output.resource(nlb)?.bodies.first()?.1, "name")?;
        let resource = format!("aws_elb.{}", nlb.split_once('.')?.1);
        let groups = output.of_kind("aws_autoscaling_group").filter(serves_api);
        let groups: Vec<_> = groups.map(api_group).collect::<Option<_>>()?;
        let is_users = output.classic_resources.contains(&resource)
            || groups.iter().any(|group| group.external.contains(&name));
        let is_alias = |record: &&Resource| {
            let target = record.attributes.entry("alias", "name");
            target.is_some_and(|target| target.contains(&format!("{nlb}.")))
        };
        let records = output.of_kind("aws_route53_record").filter(is_alias);
        let records = records.map(|record| record.address.clone()).collect();
        (!is_users && !groups.is_empty()).then_some(Self {
            stage: None,
            resource,
            name,
            records,
            groups,
        })
    }

    /// Refuses an override of the user's that would fight with this stage's.
    pub(crate) fn check_overridable(&self, output: &KopsOutput) -> Result<()> {
        let mut all = self.overrides().into_iter();
        all.try_for_each(|(resource, key, _)| output.check_overridable(resource, &[key]))
    }

    /// The addresses of all that the files declare or override for it.
    pub(super) fn resources(&self) -> Vec<String> {
        let overridden = self.overrides().into_iter().map(|one| one.0.to_owned());
        overridden.chain([self.resource.clone()]).collect()
    }

    pub(crate) fn exists(&self) -> bool {
        self.stage.is_some_and(|stage| stage < ClassicStage::Delete)
    }

    /// The expression for its DNS name, while it exists.
    pub(super) fn dns_name(&self) -> Option<String> {
        self.exists().then(|| format!("{LIVE}.dns_name"))
    }

    /// The comment from which a later `prepare` learns the stage.
    pub(super) fn record(&self) -> Option<String> {
        Some(format!("{STAGE_MARK}{} {}\n", self.stage?, self.name))
    }

    /// For `kopsan.tf`.
    pub(super) fn blocks(&self, nlb: &str) -> [String; 2] {
        let name = string(&self.name);
        if self.exists() {
            let lookup = format!(
                "# If the Classic load balancer is gone, this stops the plan, so that no new one is made.\n\
                data \"aws_elb\" \"kopsan_classic\" {{\n  name = {name}\n}}"
            );
            // Through the NLB, a destroy takes it before its subnets and its security group.
            let body = format!(
                "name = {LIVE}.name\n{LISTENER}\nlifecycle {{ ignore_changes = all }}\ndepends_on = [{nlb}]"
            );
            let kept = resource_block(&self.resource, &body);
            return [
                lookup,
                format!("# kops no longer renders it. This keeps it as it is.\n{kept}"),
            ];
        }
        if self.stage.is_none() {
            let body =
                format!("for_each = {{}}\n{LISTENER}\nlifecycle {{ prevent_destroy = true }}");
            return [String::new(), resource_block(&self.resource, &body)];
        }
        let groups = list(self.groups.iter().map(|group| string(&group.name)));
        let guard = format!(
            r#"# No plan may delete a Classic load balancer that the API's groups still list in AWS.
data "aws_autoscaling_groups" "kopsan" {{
  names = [{groups}]
}}

data "aws_autoscaling_group" "kopsan" {{
  for_each = toset(data.aws_autoscaling_groups.kopsan.names)
  name     = each.key
  lifecycle {{
    postcondition {{
      condition     = !contains(self.load_balancers, {name})
      error_message = "This group still lists the API's Classic load balancer, which kops no longer renders. Run kopsan prepare --classic keep to keep it, and kopsan check for the steps."
    }}
  }}
}}"#
        );
        let body = format!(
            "for_each = {{}}\n{LISTENER}\ndepends_on = [data.aws_autoscaling_group.kopsan]"
        );
        let none = resource_block(&self.resource, &body);
        [
            guard,
            format!(
                "# This declares none. It makes a plan with -target for that load balancer ask AWS too.\n{none}"
            ),
        ]
    }

    /// For `kopsan_override.tf`: each resource, what is set in it, and that as text.
    pub(super) fn overrides(&self) -> Vec<(&str, &'static str, String)> {
        let mut all = Vec::new();
        for group in self.groups.iter().filter(|_| self.exists()) {
            // kops omits an empty list, and the provider would then leave the group as it is.
            let own = (self.stage < Some(ClassicStage::Detach)).then(|| format!("{LIVE}.name"));
            let names = list(
                own.into_iter()
                    .chain(group.external.iter().map(|name| string(name))),
            );
            all.push((
                group.resource.as_str(),
                "load_balancers",
                format!("load_balancers = [{names}]"),
            ));
        }
        if self.stage == Some(ClassicStage::Keep) {
            let alias = format!(
                "alias {{\n  evaluate_target_health = false\n  name                   = {LIVE}.dns_name\n  zone_id                = {LIVE}.zone_id\n}}"
            );
            all.extend(
                self.records
                    .iter()
                    .map(|record| (record.as_str(), "alias", alias.clone())),
            );
        }
        all
    }
}

fn serves_api(group: &&Resource) -> bool {
    let tags = group.attributes.tags();
    let has = |role| tags.contains_key(&format!("k8s.io/role/{role}"));
    ["master", "control-plane", "apiserver"]
        .into_iter()
        .any(has)
}

/// As kops declared it. `None` if a name in it is computed.
fn api_group(group: &Resource) -> Option<ApiGroup> {
    let (_, body) = group.bodies.first()?;
    let listed = body
        .get("load_balancers")
        .map_or(Some(&[][..]), |list| Some(list.as_array()?))?;
    let name = |item: &serde_json::Value| {
        Some(
            item.as_str()
                .filter(|name| !name.contains("${"))?
                .to_owned(),
        )
    };
    Some(ApiGroup {
        resource: group.address.clone(),
        name: group
            .attributes
            .text("name")
            .filter(|name| !name.contains("${"))?
            .to_owned(),
        external: listed.iter().map(name).collect::<Option<_>>()?,
    })
}
