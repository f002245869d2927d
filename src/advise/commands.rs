//! The command line of each next step, aimed at the same cluster as this run.

use std::collections::BTreeSet;
use std::path::Path;

use super::kopsan::kopsan;
use super::step::Action;
use crate::kops::{Groups, Kops, Profile, Role, RollFlags};
use crate::model::{
    Address, Class, Cloud, Command, Endpoint, HTTPS_PORT, LoadBalancer, Options, Origin, Program,
    San, SecretSelector, Via,
};
use crate::resolve::{Client, Cluster, Listed, SignIn, Workspace};
use crate::support::files::Input;

/// Long enough for a new load balancer's name to resolve, and for the control plane to boot.
pub(super) const WAIT: &str = "15m";

pub(super) struct Commands<'a> {
    pub(super) cluster: &'a Cluster<'a>,
    options: &'a Options,
    terraform: Option<&'a Workspace<'a>>,
    kops: Kops<'a>,
}

impl<'a> Commands<'a> {
    pub(super) fn new(cluster: &'a Cluster<'a>, profile: &'a Profile) -> Self {
        Self {
            cluster,
            options: cluster.options,
            terraform: cluster.workspace.read(),
            kops: Kops {
                profile,
                store: cluster.place.store_url.clone(),
                component_roles: &cluster.groups.component_roles,
            },
        }
    }

    /// Whoever passes a plan has made it in the cluster's folder.
    pub(super) fn knows_folder(&self) -> bool {
        self.terraform.is_some_and(|read| read.workdir.is_some()) || self.cluster.plan.is_some()
    }

    /// Whether kops and `prepare` must run in the module's source, since what was read is a copy.
    pub(super) fn reads_copy(&self) -> bool {
        self.terraform.is_some_and(|read| read.is_copy)
    }

    pub(super) fn fix(&self, endpoint: Option<&Address>) -> Option<Command> {
        let mut options = self.same_options();
        if let Some(address) = endpoint {
            options.endpoint = Some(as_flag(address));
        }
        self.kopsan("fix", &options)
    }

    pub(super) fn install(&self, names: &[San], is_after_apply: bool) -> (Action, Option<Command>) {
        let restarts = !self.cluster.profile.reloads_certificate();
        let mut options = if is_after_apply {
            self.options_after_apply()
        } else {
            self.same_options()
        };
        let usual = if can_use_pods(self.cluster) && !restarts {
            Via::Pod
        } else {
            Via::Ssh
        };
        options.via = self.options.via.or(Some(usual));
        options.sans.extend_from_slice(names);
        options.allow_restart |= restarts;
        // Signing needs the CA key, which is in the store.
        let has_key = options.ca_key.is_some() || self.cluster.key_store.is_some();
        let needs_aws = !has_key || options.via == Some(Via::Ssm);
        options.no_aws = (options.no_aws || options.offline) && !needs_aws;
        options.offline = false;
        (Action::Install { restarts }, self.kopsan("fix", &options))
    }

    pub(super) fn wait(&self) -> Option<Command> {
        let options = Options {
            offline: false,
            via: None,
            ..self.same_options()
        };
        Some(self.kopsan("check", &options)?.flag("--wait", [WAIT]))
    }

    /// Only AWS shows the NLB's targets.
    pub(super) fn wait_for_nlb(&self) -> Option<Command> {
        let options = Options {
            no_aws: false,
            ..self.options_after_apply()
        };
        Some(self.kopsan("check", &options)?.flag("--wait", [WAIT]))
    }

    pub(super) fn move_kubeconfig(&self) -> Option<Command> {
        self.kopsan(
            "fix",
            &Options {
                no_aws: false,
                ..self.options_after_apply()
            },
        )
    }

    pub(super) fn control_plane(&self) -> Groups {
        let mut groups = self.cluster.groups.all.iter();
        Groups::ControlPlane {
            has_api_server_role: groups.any(|group| group.role == Role::ApiServer),
        }
    }

    /// On these clouds, new user data makes Terraform rebuild every server.
    pub(super) fn rebuilds_on(&self) -> Option<Cloud> {
        let cloud = self.cluster.profile.other_cloud.clone();
        cloud.filter(|cloud| {
            matches!(cloud, Cloud::Hetzner | Cloud::Azure)
                && self.cluster.endpoint.address().is_some()
        })
    }

    pub(super) fn check(&self) -> Option<Command> {
        self.kopsan("check", &self.options_after_apply())
    }

    /// The command reads AWS, and a folder in the place of a plan.
    pub(super) fn migrate(&self) -> Option<Command> {
        let options = Options {
            no_aws: false,
            ..self.options_after_apply()
        };
        self.kopsan("migrate", &options)
    }

    pub(super) fn fix_after_apply(&self) -> Option<Command> {
        Some(
            self.kopsan("fix", &self.options_after_apply())?
                .flag("--wait", [WAIT]),
        )
    }

    pub(super) fn prepare(&self) -> Command {
        let is_named = self.options.all || self.options.cluster.is_some() || self.reads_copy();
        let folder = match (&self.options.terraform, self.terraform) {
            (Some(Input::File(_)), Some(read)) if !read.is_copy => read.workdir,
            _ => None,
        };
        let mut command = Command::new("kopsan").arg("prepare");
        if is_named
            || self
                .terraform
                .is_none_or(|terraform| terraform.folder.is_none())
        {
            command = command.arg(&self.cluster.profile.cluster);
        }
        command.flag("--terraform", folder.map(Path::display))
    }

    /// With `flag` for each of the `resources`.
    pub(super) fn apply(&self, flag: &'static str, resources: &BTreeSet<&str>) -> Command {
        let program = self
            .terraform
            .map(|terraform| terraform.program.clone())
            .unwrap_or_default();
        let mut command = Command::new(&program);
        // The Terraform of kops 1.18's day has no -chdir.
        let has_chdir = matches!(program, Program::Terraform | Program::Tofu)
            && !self.kops.profile.stores_certificate;
        match self.terraform.and_then(|terraform| terraform.workdir) {
            Some(folder) if folder == Path::new(".") => {}
            Some(folder) if has_chdir => command = command.attached("-chdir", folder.display()),
            Some(folder) => command = command.in_folder(folder),
            None => {}
        }
        let apply = self.in_account(command.arg("apply"));
        resources
            .iter()
            .fold(apply, |command, resource| command.attached(flag, resource))
    }

    /// `None` where the state was not read, so that the resources' addresses are not known.
    pub(super) fn apply_to_control_plane(&self) -> Option<Command> {
        let resources = self.terraform?.control_plane;
        let resources = resources
            .iter()
            .map(String::as_str)
            .collect::<BTreeSet<_>>();
        (!resources.is_empty()).then(|| self.apply("-target", &resources))
    }

    pub(super) fn apply_to_load_balancer(&self) -> Option<Command> {
        let resources = self.terraform?.address_resources.iter().map(String::as_str);
        Some(self.apply("-target", &resources.collect()))
    }

    pub(super) fn refresh(&self) -> Command {
        self.apply("-target", &BTreeSet::new()).arg("-refresh-only")
    }

    pub(super) fn detach(&self, group: &str, listed: Listed<'_>) -> Command {
        let (verb, flag, id) = match listed {
            Listed::LoadBalancer(name) => ("detach-load-balancers", "--load-balancer-names", name),
            Listed::TargetGroup(arn) => (
                "detach-load-balancer-target-groups",
                "--target-group-arns",
                arn,
            ),
        };
        let command = Command::new("aws").arg("autoscaling").arg(verb);
        self.in_region(
            command
                .flag("--auto-scaling-group-name", [group])
                .flag(flag, [id]),
        )
    }

    /// Terraform ignores every change of the kept Classic load balancer.
    pub(super) fn balance_across_zones(&self, classic: &str) -> Command {
        let command = Command::new("aws")
            .arg("elb")
            .arg("modify-load-balancer-attributes");
        let command = command.flag("--load-balancer-name", [classic]);
        self.in_region(command.flag(
            "--load-balancer-attributes",
            ["CrossZoneLoadBalancing={Enabled=true}"],
        ))
    }

    pub(super) fn delete_load_balancer(&self, balancer: &LoadBalancer) -> Command {
        let (service, flag) = match balancer.class {
            Class::Classic => ("elb", "--load-balancer-name"),
            Class::Network => ("elbv2", "--load-balancer-arn"),
        };
        self.in_region(
            Command::new("aws")
                .arg(service)
                .arg("delete-load-balancer")
                .flag(flag, [&balancer.id]),
        )
    }

    /// The command names the cluster's entry and user, since the current context may be another cluster's.
    pub(super) fn uncordon(&self) -> Command {
        let entries = self.cluster.clients.iter().map(|client| client.entry);
        let entry = entries
            .into_iter()
            .find(|entry| matches!(entry.origin, Some(Origin::File(_))));
        let user =
            entry.and_then(|entry| entry.users.iter().rev().max_by_key(|user| user.is_current));
        let command =
            Command::new("kubectl").flag("--kubeconfig", self.kubeconfig_file().map(Path::display));
        let command = match entry.zip(user) {
            Some((entry, user)) => command
                .flag("--cluster", [&entry.name])
                .flag("--user", [&user.name]),
            None => command.flag("--context", [self.cluster.name()]),
        };
        command
            .arg("uncordon")
            .attached("--selector", "node-role.kubernetes.io/control-plane")
    }

    fn in_region(&self, command: Command) -> Command {
        command
            .flag("--region", self.cluster.place.region)
            .flag("--profile", &self.options.profile)
    }

    /// kops and Terraform have no `--profile`, and prefer a login in the environment to `AWS_PROFILE`.
    fn in_account(&self, command: Command) -> Command {
        let Some(profile) = &self.options.profile else {
            return command;
        };
        let command = command.with_variable("AWS_PROFILE", profile);
        let logins = self.options.inherited_logins.iter();
        logins.fold(command, |command, name| command.with_variable(name, ""))
    }

    fn kubeconfig_file(&self) -> Option<&Path> {
        match &self.options.kubeconfig {
            Some(Input::File(path)) if self.options.secrets.is_empty() => Some(path),
            _ => None,
        }
    }

    pub(super) fn export(&self) -> Command {
        self.in_account(self.kops.export(self.kubeconfig_file()))
    }

    /// `None` where the spec is a Terraform resource.
    pub(super) fn edit(&self) -> Option<Command> {
        (!self.is_kops_provider()).then(|| self.in_account(self.kops.edit()))
    }

    fn is_kops_provider(&self) -> bool {
        self.terraform
            .is_some_and(|terraform| terraform.is_kops_provider)
    }

    /// `None` where Terraform runs kops itself.
    pub(super) fn render(&self) -> Option<Command> {
        if self.is_kops_provider() {
            return None;
        }
        let folder = match self.terraform {
            Some(read) if !read.is_copy => read.folder,
            _ => None,
        };
        Some(self.in_account(self.kops.render(folder.unwrap_or(Path::new(".")))))
    }

    pub(super) fn rolling_update(&self, groups: &Groups, flags: RollFlags) -> Command {
        self.in_account(self.kops.rolling_update(groups, flags))
    }

    /// What this run took from a plan, a state or `--endpoint` is out of date by then.
    fn options_after_apply(&self) -> Options {
        let mut options = Options {
            endpoint: None,
            offline: false,
            via: None,
            ..self.options.clone()
        };
        if self
            .terraform
            .is_some_and(|terraform| terraform.workdir.is_none())
        {
            (options.terraform, options.no_aws) = (None, false);
            options.cluster = Some(self.cluster.profile.cluster.clone());
        }
        options
    }

    /// This run's options. What was read from Terraform through a pipe is passed on as flags.
    fn same_options(&self) -> Options {
        let mut options = self.options.clone();
        let readings = &self.cluster.readings;
        if options.is_streamed(options.terraform.as_ref()) {
            options.terraform = None;
            options.cluster = Some(self.cluster.name().clone());
            match readings.aws.read() {
                Some(listing) => options.region = Some(listing.region.to_owned()),
                None => options.endpoint = self.cluster.endpoint.address().map(as_flag),
            }
            options.state = readings.store.read().copied().cloned();
        }
        options
    }

    fn kopsan(&self, verb: &str, options: &Options) -> Option<Command> {
        let mut options = options.clone();
        // A run for one cluster takes every Secret that is named for that cluster's.
        if options.all {
            let own = Vec::from_iter(self.cluster.secrets().map(|(name, _)| name));
            options.secrets.retain(|selector| match selector {
                SecretSelector::One(name) => own.contains(&name),
                SecretSelector::Namespace(_) => true,
            });
            if options.secrets.is_empty() && !self.options.secrets.is_empty() {
                (options.context, options.secret_key) = (None, None);
            }
        }
        kopsan(self.cluster.name(), verb, &options)
    }
}

/// The same check, with Terraform's remote state.
pub(crate) fn pull_state(cluster: &Cluster<'_>) -> Option<Command> {
    let program = cluster.workspace.read().map(|read| read.program.clone());
    let options = Options {
        pull_state: Some(program.filter(|program| *program != Program::default())),
        offline: false,
        via: None,
        ..cluster.options.clone()
    };
    kopsan(cluster.name(), "check", &options)
}

/// A default kops node has no SSH key and no SSM permission, but whoever can sign in has the API.
fn can_use_pods(cluster: &Cluster<'_>) -> bool {
    let can_sign_in = |client: &Client<'_>| {
        matches!(client.entry.origin, Some(Origin::File(_)))
            && client.sign_in == SignIn::Plausible
            && cluster.verified_server(client).is_some()
    };
    !cluster.profile.keeps_certificate_beside_ca_key() && cluster.clients.iter().any(can_sign_in)
}

fn as_flag(address: &Address) -> Endpoint {
    Endpoint {
        host: address.host.clone(),
        port: (address.port != HTTPS_PORT).then_some(address.port),
    }
}
