//! What `prepare` can do for kops's output. It goes by that folder alone, so that `check` and
//! `prepare` agree, and only a local state adds what is known of the running nodes.

mod classic_stage;

use std::sync::Arc;

pub(super) use classic_stage::Stages;

use crate::kops::addresses::Delivery;
use crate::kops::{
    Attribute, Basis, CONTROLLER_PORT, DnsMode, DnsType, Group, GroupOverrides, PASSTHROUGH_PORT,
    PrivateAddresses, Role, SecondRender, Uncovered, has_secret_url, rules,
};
use crate::model::{ClassicStage, HTTPS_PORT, Listener, PreparedFiles, San};
use crate::pki::pem_of;
use crate::sources::terraform::{ApiOutputs, KopsOutput, Overrides, TerraformCluster};
use crate::support::error::{Error, Result};

#[derive(Debug)]
pub(crate) struct Preparation {
    pub(crate) files: PreparedFiles,
    /// The minor version of kops whose rules apply.
    pub(crate) minor: (u16, Basis),
    pub(crate) not_needed: Option<NotNeeded>,
    /// `None` where the render calls for no files.
    pub(crate) wanted: Option<Overrides>,
    /// The instance groups that kops would give addresses, the control plane first.
    pub(crate) groups: Vec<PreparedGroup>,
    /// Both files are right for this render.
    pub(crate) is_current: bool,
    /// A state shows the load balancer's name.
    pub(crate) knows_name: bool,
    /// The render's NLB writes access logs.
    pub(crate) has_access_logs: bool,
    /// The files keep a Classic load balancer that was deleted by hand, so they stop every plan.
    pub(crate) has_lost_classic: bool,
}

/// Why kops would add nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum NotNeeded {
    NoLoadBalancer,
    PublicDns,
}

#[derive(Debug)]
pub(crate) struct PreparedGroup {
    pub(crate) name: String,
    pub(crate) role: Role,
    pub(crate) uncovered: Option<Uncovered>,
    /// The file whose `ignore_changes` keeps it from being covered.
    pub(crate) ignored_in: Option<String>,
    /// kops's own render gives it as many addresses as the load balancer has.
    pub(crate) has_addresses: bool,
    /// Without the files, the next apply would take the present addresses away from it.
    pub(crate) depends_on_files: bool,
    /// The apply gives its running nodes other addresses than they have. `None` if no state tells.
    pub(crate) needs_roll: Option<bool>,
}

impl Preparation {
    /// The error is the reason for which `prepare` refuses the folder.
    pub(super) fn of(
        cluster: &TerraformCluster,
        output: &Arc<KopsOutput>,
        stages: Stages<'_>,
    ) -> Result<Self> {
        let file = &output.main_file;
        if let Some(cloud) = &cluster.other_cloud {
            let cause = "and `prepare` knows only where kops puts addresses on AWS";
            let remedy = "Apply it, then run `kopsan check` for the steps that remain.";
            return Err(Error::new(file, format!("is for {cloud}, {cause}"), remedy));
        }
        if output.is_hcl1 {
            let cause = "is HCL1, for Terraform 0.11, which cannot express what `prepare` writes";
            let remedy =
                "Run `kopsan fix` after the apply, or render HCL2 with kops 1.18 or later.";
            return Err(Error::new(file, cause, remedy));
        }
        let mut preparation = Self {
            files: output.prepared.clone()?,
            minor: cluster.rendered.minor(),
            not_needed: Some(NotNeeded::NoLoadBalancer),
            wanted: None,
            groups: Vec::new(),
            is_current: false,
            knows_name: false,
            has_access_logs: false,
            has_lost_classic: false,
        };
        let recorded = preparation.files.classic_stage().map(|(stage, _)| stage);
        preparation.has_lost_classic =
            stages.is_classic_gone() && recorded.is_some_and(|stage| stage < ClassicStage::Delete);
        let spec = cluster.rendered.spec.as_ref();
        let class = spec.and_then(|spec| spec.class);
        let classic = |files: &_| stages.overrides(cluster, output, files, stages.wanted(files));
        let refuse = |cause: &str| output.unknown_shape("", cause);
        let declared = match (&cluster.declared, class, &output.not_understood) {
            (None, None, _) => return classic(&preparation.files).map(|_| preparation),
            (.., Some(error)) => Err(error.clone()),
            (Some(one), ..) if one.has_twin => Err(refuse("it has several API load balancers")),
            (Some(one), ..) if class.is_none_or(|class| class == one.class) => Ok(one),
            _ => Err(refuse(
                "the spec has a load balancer, and none here is tagged as that one",
            )),
        }?;
        let (dns, zone) = dns_mode(cluster, output);
        let rules = rules(preparation.minor.0, dns, Some(declared.class));
        let classic = classic(&preparation.files)?;
        let gives_up_nlb = stages.gives_up_nlb(cluster, &preparation.files);
        let is_for_migration = classic.is_some() || gives_up_nlb;
        preparation.not_needed = (!rules.certificate_has_name).then_some(NotNeeded::PublicDns);
        if !rules.certificate_has_name && !is_for_migration {
            return Ok(preparation);
        }
        output.check_overridable(&declared.address, &[])?;
        let mut private = None;
        if rules.workers_need_addresses {
            let (count, is_dual_stack) = output.interfaces(&declared.address)?;
            private = Some(PrivateAddresses::new(rules, count, is_dual_stack, spec));
        }
        let mut overrides = Overrides {
            cluster: cluster.name.clone(),
            output: Arc::clone(output),
            load_balancer: declared.address.clone(),
            second_render: SecondRender { rules, private },
            zone,
            store: None,
            resources: Vec::new(),
            classic,
            gives_up_nlb,
            api: api_outputs(cluster, &declared.listeners),
        };
        if rules.delivery == Delivery::StateStore {
            let store = cluster.store.clone().filter(|store| !has_secret_url(store));
            overrides.store = Some(store.ok_or(refuse("no user data names the state store"))?);
            preparation.add_masters(&mut overrides)?;
        } else if rules.certificate_has_name {
            preparation.add_groups(cluster, &mut overrides)?;
        }
        let first = preparation.groups.first().map(|group| group.role);
        if rules.certificate_has_name && first != Some(Role::ControlPlane) {
            return Err(refuse("it has no control-plane instance group"));
        }
        if !overrides.resources.is_empty() || is_for_migration {
            let files = &preparation.files;
            // Files at `delete` stay as they are once it is applied. The next ones have no stage.
            if let (None, Some((ClassicStage::Delete, _))) =
                (overrides.stage(), files.classic_stage())
            {
                let classic = stages.overrides(cluster, output, files, Some(ClassicStage::Delete));
                let applied = Overrides {
                    classic: classic.ok().flatten(),
                    ..overrides.clone()
                };
                overrides = if applied.are_in(files) {
                    applied
                } else {
                    overrides
                };
            }
            preparation.is_current = overrides.are_in(files);
            // Only a cache has kops's output, so in the source `prepare` would find none.
            let lacks_source = !cluster.is_copy && !preparation.is_current;
            let lost = files.lost.clone().filter(|_| lacks_source);
            files.hidden.clone().or(lost).map_or(Ok(()), Err)?;
            preparation.has_access_logs =
                overrides.classic.is_some() && output.has_access_logs(&declared.address);
            preparation.wanted = Some(overrides);
        }
        Ok(preparation)
    }

    /// The stage of the files that the render calls for.
    pub(crate) fn stage(&self) -> Option<ClassicStage> {
        self.wanted.as_ref()?.stage()
    }

    pub(crate) fn group(&self, name: &str) -> Option<&PreparedGroup> {
        self.groups.iter().find(|group| group.name == name)
    }

    /// Up to kops 1.18 the masters read their certificate from the state store when they start.
    fn add_masters(&mut self, overrides: &mut Overrides) -> Result<()> {
        for (name, resource) in Arc::clone(&overrides.output).masters() {
            let wait = Attribute::CapacityTimeout.of(resource, Vec::new());
            let mut own = Ok(vec![wait]);
            if resource.starts_with("spotinst_") {
                own = Err(Uncovered::Spotinst);
            }
            let group = PreparedGroup::new(name, Role::ControlPlane, own, overrides)?;
            self.groups.push(group);
        }
        Ok(())
    }

    fn add_groups(&mut self, cluster: &TerraformCluster, overrides: &mut Overrides) -> Result<()> {
        let (second, output) = (overrides.second_render.clone(), overrides.output.clone());
        let mut groups = Vec::from_iter(&cluster.rendered.groups);
        groups.retain(|group| second.changes(group.role));
        groups.sort_by_key(|group| (group.role, &group.name));
        let mut balancers = cluster.applied_load_balancers().iter();
        let balancer = balancers.find(|one| one.is_resource(&overrides.load_balancer));
        let host = balancer.map(|balancer| San::from(&balancer.host));
        self.knows_name = host.is_some();
        let is_for_earlier = groups.iter().any(|group| {
            let is_lacking = |host| !second.addresses_of(group).contains(host);
            group.role.serves_api() && second.is_complete(group) && host.iter().any(is_lacking)
        });
        for group in groups {
            let own = second.overrides(group);
            let own = own.map_err(|one| output.unknown_shape(&one.resource, one.cause))?;
            let name = group.name.clone().unwrap_or_default();
            let mut prepared = PreparedGroup::new(name, group.role, own, overrides)?;
            prepared.has_addresses = second.is_complete(group);
            if prepared.uncovered.is_none() {
                prepared.depends_on_files = is_for_earlier || !prepared.has_addresses;
                let needs_roll = needs_roll(cluster, overrides, group, host.as_ref());
                prepared.needs_roll = needs_roll.filter(|_| overrides.zone.is_none());
            }
            self.groups.push(prepared);
        }
        Ok(())
    }
}

impl PreparedGroup {
    /// Adds its `own` overrides to `all`, unless Terraform would ignore one of them.
    fn new(name: String, role: Role, mut own: GroupOverrides, all: &mut Overrides) -> Result<Self> {
        let (output, mut ignored_in) = (&all.output, None);
        for one in own.iter().flatten() {
            output.check_overridable(&one.resource, one.attribute.keys())?;
            ignored_in = ignored_in.or(output.ignoring(one).map(str::to_owned));
        }
        if ignored_in.is_some() {
            own = Err(Uncovered::IgnoreChanges);
        }
        let uncovered = own.map(|own| all.resources.extend(own)).err();
        Ok(Self {
            name,
            role,
            uncovered,
            ignored_in,
            has_addresses: false,
            depends_on_files: false,
            needs_roll: Some(false),
        })
    }
}

/// By the render's cluster spec, or else by its resources. Where `Private` is only a guess, it also
/// gives the hosted zone, which AWS can be asked about.
pub(super) fn dns_mode(
    cluster: &TerraformCluster,
    output: &KopsOutput,
) -> (DnsMode, Option<String>) {
    let (name, render) = (&cluster.name, &cluster.rendered);
    if let Some(spec) = &cluster.rendered.spec {
        return (DnsMode::of(name, spec.dns), None);
    }
    let mut listeners = cluster.declared.iter().flat_map(|one| &one.listeners);
    // Where gossip has that listener too, its rules ask more, so they cover nothing wrongly.
    if render.controller_port_shows_no_dns(name) && listeners.any(|one| one.port == CONTROLLER_PORT)
    {
        return (DnsMode::None, None);
    }
    if name.is_gossip() || output.has("aws_route53_zone_association") {
        return (DnsMode::of(name, DnsType::Private), None);
    }
    // kops associates a private zone with the VPC, unless that VPC exists and is associated already.
    let is_hidden = !output.has("aws_vpc") && render.depends_on_kind_of_zone();
    match output.hosted_zone().filter(|_| is_hidden) {
        Some(zone) => (DnsMode::Private, Some(zone)),
        None => (DnsMode::Public, None),
    }
}

fn api_outputs(cluster: &TerraformCluster, listeners: &[Listener]) -> ApiOutputs {
    let (name, render) = (&cluster.name, &cluster.rendered);
    let ends_tls = |port| {
        listeners
            .iter()
            .find(|one| one.port == port)
            .map(|one| one.terminates_tls)
    };
    let spec = render.spec.as_ref();
    let public = spec.and_then(|spec| spec.public_name.clone());
    let internal = spec
        .and_then(|spec| spec.internal_name.clone())
        .filter(|_| render.has_own_internal_name());
    let has_acm = ends_tls(HTTPS_PORT) == Some(true);
    ApiOutputs {
        port: match has_acm {
            true => ends_tls(PASSTHROUGH_PORT).map(|_| PASSTHROUGH_PORT),
            false => Some(HTTPS_PORT),
        },
        acm_name: has_acm.then(|| public.unwrap_or(name.public_name()).to_string()),
        server_name: internal.unwrap_or(name.internal_name()).to_string(),
        cas: pem_of(&render.cas),
    }
}

fn needs_roll(
    cluster: &TerraformCluster,
    overrides: &Overrides,
    group: &Group,
    name: Option<&San>,
) -> Option<bool> {
    let (groups, second) = (&cluster.applied_render()?.groups, &overrides.second_render);
    let is_same = |one: &&Group| one.name == group.name && one.boot.is_some();
    let Some(applied) = groups.iter().find(is_same) else {
        // The state has only a hash of a launch configuration's user data.
        let resource = &group.boot.as_ref()?.resource;
        return resource.starts_with("aws_launch_template").then_some(false);
    };
    // A worker's list has no name. It is current if the control plane's is, and contains it.
    let control_plane = match group.role {
        Role::Node => groups.iter().find(|one| one.role == Role::ControlPlane)?,
        Role::ControlPlane | Role::ApiServer => applied,
    };
    let is_listed = |item| second.addresses_of(control_plane).contains(item);
    let names = second
        .addresses_of(applied)
        .iter()
        .filter(|one| matches!(one, San::Dns(_)));
    let keeps_classic = overrides.classic.as_ref().is_some_and(|one| one.exists());
    if group.role.serves_api() && names.count() != 1 + usize::from(keeps_classic) {
        return Some(true);
    }
    let mut wanted = second.addresses_of(applied).iter().chain(name);
    Some(!(name.is_some() && second.is_complete(applied) && wanted.all(is_listed)))
}
