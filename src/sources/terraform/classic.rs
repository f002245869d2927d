//! The Terraform that keeps a Classic load balancer which kops no longer renders, and the guard of
//! each stage. A comment on a block's first line is printed with Terraform's error for that block.

use super::attachments::{GROUP, group};
use super::hcl_text::{after, block, resource_block, string};
use super::output::KopsOutput;
use super::resource::Resource;
use super::syntax::literal;
use crate::model::ClassicStage::{self, Delete, Detach, Keep, Switch};
use crate::model::prepared_files::STAGE_MARK;
use crate::support::error::{Error, Result};
use crate::support::words::list;

/// The Classic load balancer as AWS has it.
pub(super) const LIVE: &str = "data.aws_elb.kopsan_classic";
/// The last resource that the apply of `keep` makes for the NLB.
const AFTER_KEEP: &str = "data.aws_lb_listener.kopsan_keep";
/// The provider demands one, although no use of this resource ever creates it.
const LISTENER: &str = r#"listener {
  instance_port     = 443
  instance_protocol = "TCP"
  lb_port           = 443
  lb_protocol       = "TCP"
}"#;

/// A resource, the attribute that is set in it, and that as text.
pub(super) type Override = (String, &'static str, String);

#[derive(Clone, Debug)]
pub(crate) struct ClassicOverrides {
    /// `None` for a cluster that is not known to have one, which gets only a guard.
    pub(crate) stage: Option<ClassicStage>,
    /// The address that kops gave it.
    pub(super) resource: String,
    name: String,
    /// For `kopsan.tf`, and for `kopsan_override.tf`.
    pub(super) blocks: Vec<String>,
    pub(super) overrides: Vec<Override>,
}

/// The NLB of a render, and a port of the API on it.
pub(crate) struct Nlb<'a> {
    pub(crate) resource: &'a str,
    pub(crate) port: u16,
}

/// An autoscaling group whose instances run an API server, and the spec's `externalLoadBalancers` for it.
type ApiGroup<'a> = (&'a str, Vec<String>);

/// kops gives a load balancer of either class the same label.
pub(crate) fn classic_resource(nlb: &str) -> String {
    format!("aws_elb.{}", nlb.split_once('.').unwrap_or_default().1)
}

impl ClassicOverrides {
    /// `name` is the Classic load balancer's, where it is known. kops gives both classes the same,
    /// but the oldest clusters have one without the hash.
    pub(crate) fn new(
        output: &KopsOutput,
        nlb: &Nlb<'_>,
        stage: Option<ClassicStage>,
        name: Option<&str>,
    ) -> Result<Self> {
        let resource = classic_resource(nlb.resource);
        output.check_stub(&resource)?;
        let mut classic = Self {
            stage,
            resource,
            name: String::new(),
            blocks: Vec::new(),
            overrides: Vec::new(),
        };
        let Some(stage) = stage else {
            let note = "Run kopsan prepare --classic keep, or the stage that kopsan check names.";
            classic.add_stub(
                "for_each = {}",
                "lifecycle { prevent_destroy = true }",
                note,
            );
            return Ok(classic);
        };
        let nlb_name = output
            .resource(nlb.resource)
            .and_then(|one| literal(&one.attributes.0, "name"));
        let nlb_name =
            nlb_name.ok_or_else(|| output.unknown_shape("", "the NLB's name is computed"))?;
        let is_plain = |name: &&str| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        let name = name.into_iter().chain([&*nlb_name]).find(is_plain);
        classic.name = name.unwrap_or_default().to_owned();
        let groups = api_groups(output, &classic.name)?;
        match stage {
            Delete => classic.add_deletion(output, &groups),
            _ => classic.add_keeping(output, nlb, &groups),
        }
        if matches!(stage, Switch | Detach) {
            classic.add_wait_for_keep(nlb, &nlb_name);
        }
        for (resource, key, _) in &classic.overrides {
            output.check_effective(resource, key)?;
        }
        Ok(classic)
    }

    pub(crate) fn exists(&self) -> bool {
        self.stage.is_some_and(|stage| stage < Delete)
    }

    /// The expression for its DNS name, while it exists.
    pub(super) fn dns_name(&self) -> Option<String> {
        self.exists().then(|| format!("{LIVE}.dns_name"))
    }

    /// The comment from which a later `prepare` learns the stage.
    pub(super) fn record(&self) -> Option<String> {
        Some(format!("{STAGE_MARK}{} {}\n", self.stage?, self.name))
    }

    fn add_stub(&mut self, head: &str, tail: &str, note: &str) {
        let stub = resource_block(&self.resource, &format!("{head}\n{LISTENER}\n{tail}"));
        self.blocks
            .push(stub.replacen('\n', &format!(" # {note}\n"), 1));
    }

    fn add_keeping(&mut self, output: &KopsOutput, nlb: &Nlb<'_>, groups: &[ApiGroup<'_>]) {
        let (name, classic) = (string(&self.name), self.resource.clone());
        self.blocks.push(format!(
            "data \"aws_elb\" \"kopsan_classic\" {{ # If it was deleted, run kopsan check for the steps.\n  name = {name}\n}}"
        ));
        // Through the NLB, a destroy takes it before its subnets and its security group.
        let tail = format!(
            "lifecycle {{ ignore_changes = all }}\ndepends_on = [{}]",
            nlb.resource
        );
        self.add_stub(
            &format!("name = {LIVE}.name"),
            &tail,
            "kops no longer renders it. This keeps it as it is.",
        );
        for (group, external) in groups {
            // kops omits an empty list, and the provider would then leave the group as it is.
            let names = match self.stage {
                Some(Detach) => after(&format!("[{}]", list(external)), AFTER_KEEP),
                _ => format!(
                    "[{}]",
                    list([format!("{LIVE}.name")].iter().chain(external))
                ),
            };
            self.overrides.push((
                group.to_string(),
                "load_balancers",
                format!("load_balancers = {names}"),
            ));
        }
        // On the way back, a record moves only after the groups list the load balancer again.
        let host = after(
            &format!("{classic}.dns_name"),
            &list(groups.iter().map(|one| format!("{}.id", one.0))),
        );
        let alias = block(
            "alias",
            &format!(
                "evaluate_target_health = false\nname                   = {host}\nzone_id                = {classic}.zone_id"
            ),
        );
        let records = output
            .aliases_of(nlb.resource)
            .filter(|_| self.stage == Some(Keep));
        self.overrides
            .extend(records.map(|record| (record.to_owned(), "alias", alias.clone())));
    }

    /// The NLB refers to these reads, so where Terraform puts them off they still come before it.
    fn add_wait_for_keep(&mut self, nlb: &Nlb<'_>, name: &str) {
        let (note, name, port) = (
            "# Apply kopsan prepare --classic keep first.",
            string(name),
            nlb.port,
        );
        self.blocks.push(format!(
            "data \"aws_lb\" \"kopsan_keep\" {{ {note}\n  name = {name}\n}}\n\n\
            data \"aws_lb_listener\" \"kopsan_keep\" {{ {note}\n  load_balancer_arn = data.aws_lb.kopsan_keep.arn\n  port              = {port}\n}}"
        ));
        let body = format!("load_balancer_type = {}", after("\"network\"", AFTER_KEEP));
        self.overrides
            .push((nlb.resource.to_owned(), "load_balancer_type", body));
    }

    /// A group whose list is ignored has what AWS shows as its planned value. That needs no read, so
    /// it holds where Terraform puts reads off, and for a group that does not exist yet.
    fn add_deletion(&mut self, output: &KopsOutput, groups: &[ApiGroup<'_>]) {
        let (name, mut conditions) = (string(&self.name), Vec::new());
        let mut require = |condition: String, message: &str| {
            conditions.push(block(
                "precondition",
                &format!(
                    "condition     = {condition}\nerror_message = {}",
                    string(message)
                ),
            ));
        };
        for (group, external) in groups {
            let is_listed = format!("try(contains({group}.load_balancers, {name}), false)");
            require(
                format!("!{is_listed}"),
                "This group still lists the API's Classic load balancer. Apply kopsan prepare --classic detach first; kopsan check prints the steps.",
            );
            if !external.is_empty() {
                let is_as_rendered = format!(
                    "toset({group}.load_balancers) == toset([{}])",
                    list(external)
                );
                require(
                    format!("{is_listed} || {is_as_rendered}"),
                    "At the stage delete, a group's load balancers stay as they are. To change them, run kopsan prepare --remove and then kopsan prepare.",
                );
            }
            // One list of `ignore_changes` replaces another. Without ours, an omitted list stays too.
            if !external.is_empty() || output.ignore_changes_in(group).is_none() {
                let body = "lifecycle { ignore_changes = [load_balancers] }".to_owned();
                self.overrides
                    .push((group.to_string(), "ignore_changes", body));
            }
        }
        self.blocks.push(block(
            "data \"aws_partition\" \"kopsan_detach\"",
            &block("lifecycle", &conditions.join("\n")),
        ));
        self.add_stub(
            "for_each = {}",
            "depends_on = [data.aws_partition.kopsan_detach]",
            "This declares none. It gives a plan with -target the guard too.",
        );
    }
}

/// Overrides for a render that is Classic again. kops omits an empty list of target groups, so the
/// API's groups would go on listing the deleted ones.
pub(super) fn without_target_groups(output: &KopsOutput) -> Vec<Override> {
    let omitting =
        of_the_api(output).filter(|one| !one.attributes.0.contains_key("target_group_arns"));
    let reset = |one: &Resource| {
        (
            one.address.clone(),
            "target_group_arns",
            "target_group_arns = []".to_owned(),
        )
    };
    omitting.map(reset).collect()
}

fn of_the_api(output: &KopsOutput) -> impl Iterator<Item = &Resource> {
    output
        .of_kind(GROUP)
        .filter(|one| group(&one.attributes).serves_api())
}

/// Each name is quoted. The error says why no stage can be written for these groups.
fn api_groups<'a>(output: &'a KopsOutput, classic: &str) -> Result<Vec<ApiGroup<'a>>> {
    let refuse = |cause: String, remedy| Error::new(&output.main_file, cause, remedy);
    let mut groups = Vec::new();
    for one in of_the_api(output) {
        let (address, external) = (one.address.as_str(), group(&one.attributes).load_balancers);
        let listed = one.attributes.0.get("load_balancers");
        if external.iter().any(|name| name.contains("${"))
            || listed.is_some_and(|list| !list.is_array())
        {
            output.check_overridable(address, &["load_balancers"])?;
            return Err(
                output.unknown_shape("", format!("`load_balancers` of {address} is computed"))
            );
        }
        if external.iter().any(|name| name == classic) {
            let cause = format!(
                "lists the Classic load balancer {classic} in {address}, so no stage could detach it"
            );
            return Err(refuse(
                cause,
                "Take it out of that instance group's externalLoadBalancers, and render again. `prepare` keeps it attached.",
            ));
        }
        groups.push((address, external.iter().map(|name| string(name)).collect()));
    }
    match groups.is_empty() {
        true => Err(refuse(
            "has no autoscaling group for the API".to_owned(),
            "Run `kopsan prepare --remove`, and then `kopsan prepare` without --classic.",
        )),
        false => Ok(groups),
    }
}
