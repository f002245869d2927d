//! kops's command lines, with the flags that each version takes.

use std::collections::BTreeSet;
use std::path::Path;

use super::Profile;
use crate::model::Command;

/// kops, aimed at one cluster.
pub(crate) struct Kops<'a> {
    pub(crate) profile: &'a Profile,
    /// The state store's URL. Without it, kops goes by its environment.
    pub(crate) store: Option<String>,
    /// The roles besides `node` that [`Groups::Workers`] covers.
    pub(crate) component_roles: &'a BTreeSet<&'static str>,
}

/// Which instance groups a rolling update covers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Groups {
    All,
    ControlPlane { has_api_server_role: bool },
    Workers,
    Named(Vec<String>),
}

#[derive(Clone, Copy)]
pub(crate) struct RollFlags {
    pub(crate) force: bool,
    pub(crate) cloud_only: bool,
    /// An NLB may route to a node for two minutes after kops has deregistered it, and by default
    /// kops ends the node sooner.
    pub(crate) is_behind_nlb: bool,
}

impl Kops<'_> {
    /// Up to kops 1.18 every export has the admin's certificate, and there is no `--admin`.
    pub(crate) fn export(&self, kubeconfig: Option<&Path>) -> Command {
        let has_file_flag = self.profile.minor() >= 12;
        let file = if has_file_flag { kubeconfig } else { None };
        self.command("export", "kubecfg")
            .flag("--kubeconfig", file.map(Path::display))
            .arg_if(self.profile.exports_credentials_on_request(), "--admin")
    }

    pub(crate) fn edit(&self) -> Command {
        self.command("edit", "cluster")
    }

    /// An export would undo a repair of the kubeconfig, so there is none.
    pub(crate) fn render(&self, folder: &Path) -> Command {
        self.command("update", "cluster")
            .attached("--target", "terraform")
            .attached("--out", folder.display())
            .attached("--create-kube-config", false)
    }

    pub(crate) fn rolling_update(&self, groups: &Groups, flags: RollFlags) -> Command {
        let command = self.command("rolling-update", "cluster");
        let by_role = |roles: &str| command.clone().attached("--instance-group-roles", roles);
        let etcd_groups = self
            .profile
            .spec
            .iter()
            .flat_map(|spec| &spec.control_plane_groups);
        let etcd_groups: Vec<_> = etcd_groups.collect();
        let minor = self.profile.minor();
        let command = match groups {
            Groups::All => command,
            Groups::Named(names) => command.flag("--instance-group", names),
            Groups::Workers => {
                let roles = ["node"].iter().chain(self.component_roles);
                by_role(&Vec::from_iter(roles.copied()).join(","))
            }
            // The oldest versions select by name only, and a store of that age names no version.
            Groups::ControlPlane { .. }
                if self.profile.stores_certificate
                    && (self.profile.version.is_none() || minor < 11)
                    && !etcd_groups.is_empty() =>
            {
                command.flag("--instance-group", etcd_groups)
            }
            Groups::ControlPlane {
                has_api_server_role,
            } => {
                let role = if minor >= 26 {
                    "control-plane"
                } else {
                    "master"
                };
                let more = if *has_api_server_role {
                    ",apiserver"
                } else {
                    ""
                };
                by_role(&format!("{role}{more}"))
            }
        };
        command
            .arg_if(flags.force, "--force")
            .arg_if(flags.cloud_only, "--cloudonly")
            .flag(
                "--post-drain-delay",
                (flags.is_behind_nlb && !flags.cloud_only).then_some("3m"),
            )
            .arg("--yes")
    }

    fn command(&self, verb: &str, noun: &str) -> Command {
        Command::new("kops")
            .arg(verb)
            .arg(noun)
            .flag("--name", [&self.profile.cluster])
            .flag("--state", &self.store)
    }
}
