//! The kops and Terraform commands that a cluster is still owed.

use super::Profile;
use crate::model::{Class, San};
use crate::words::quoted;

/// The first thing left to do. Each stage is followed by the later ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stage {
    Render,
    Apply,
    Roll,
}

/// What it takes for kops itself to deliver a certificate or a node configuration.
#[derive(Clone, Debug)]
pub(crate) struct Owed<'a> {
    pub(crate) profile: &'a Profile,
    pub(crate) from: Stage,
    /// Names that kops adds only if the spec lists them.
    pub(crate) own_names: Vec<San>,
    pub(crate) store: Option<String>,
    /// The folder that holds `kubernetes.tf`.
    pub(crate) folder: Option<String>,
    pub(crate) has_api_server_role: bool,
    pub(crate) rolls_workers: bool,
    /// The nodes must be replaced although their launch template is unchanged.
    pub(crate) forces_roll: bool,
}

impl Owed<'_> {
    /// Sentences, with the YAML and commands to copy indented below them.
    pub(crate) fn text(&self) -> String {
        let state = self
            .store
            .as_ref()
            .map(|store| format!(" --state {}", quoted(store)));
        let target = format!(
            "--name {}{}",
            self.profile.cluster,
            state.unwrap_or_default()
        );
        let mut lines = Vec::new();
        let mut from = self.from;
        if !self.own_names.is_empty() {
            from = Stage::Render;
            lines.push("kops keeps your own names only if the spec lists them. Run".to_owned());
            lines.push(format!("  kops edit cluster {target}"));
            lines.push("and add:\n  spec:\n    additionalSans:".to_owned());
            lines.extend(self.own_names.iter().map(|name| {
                match name.host().and_then(|h| h.name().map(drop)) {
                    Some(()) => format!("    - {name}"),
                    None => format!("    - \"{name}\""),
                }
            }));
        }
        let kops = match (&self.profile.version, self.profile.stores_certificate) {
            (Some(version), _) => format!("kops {version}"),
            (None, true) => "the kops that last updated it (1.18 or older)".to_owned(),
            (None, false) => "the kops version that last updated it".to_owned(),
        };
        lines.push(format!(
            "With {kops}, since a newer one would upgrade the cluster:"
        ));
        if from <= Stage::Render {
            let out = quoted(self.folder.as_deref().unwrap_or("."));
            lines.push(format!(
                "  kops update cluster {target} --target=terraform --out={out} --create-kube-config=false"
            ));
        }
        if from <= Stage::Apply {
            lines.push("  terraform apply".to_owned());
        }
        // Before 1.28 additionalSans leaves user data as it is, so kops sees nothing to roll.
        let is_hashed = self
            .profile
            .version
            .as_ref()
            .is_some_and(|version| version.minor >= 28);
        let force = self.forces_roll
            || self.profile.stores_certificate
            || (!self.own_names.is_empty() && !is_hashed);
        let force = if force { " --force" } else { "" };
        // A cluster whose workers never joined cannot pass validation between replacements.
        let cloud_only = if self.rolls_workers {
            " --cloudonly"
        } else {
            ""
        };
        lines.push(format!(
            "  kops rolling-update cluster {target} {}{force}{cloud_only} --yes",
            self.groups()
        ));
        lines.join("\n")
    }

    fn groups(&self) -> String {
        let minor = self.profile.version.as_ref().map(|version| version.minor);
        let groups = self
            .profile
            .spec
            .as_ref()
            .map_or(&[][..], |spec| &spec.control_plane_groups);
        // The oldest versions select by name only.
        if self.profile.stores_certificate && minor.is_none_or(|m| m < 11) && !groups.is_empty() {
            return format!("--instance-group {}", quoted(groups.join(",")));
        }
        let roles = match (self.rolls_workers, minor) {
            (true, _) => "node",
            (false, Some(26..)) => "control-plane",
            (false, _) => "master",
        };
        let extra = if self.has_api_server_role && !self.rolls_workers {
            ",apiserver"
        } else {
            ""
        };
        format!("--instance-group-roles={roles}{extra}")
    }
}

/// The migration steps that a cluster still needs before kops 1.37, in order.
pub(crate) fn upgrade_steps(profile: &Profile, class: Option<Class>) -> Vec<&'static str> {
    let gossip = profile.uses_gossip();
    let needs_nlb = class == Some(Class::Classic) || (gossip && class.is_none());
    let is_current = profile
        .version
        .as_ref()
        .is_some_and(|version| version.minor >= 36);
    let steps = [
        (
            !is_current,
            "Upgrade to kops 1.36, the last that can migrate it, and reconcile.",
        ),
        (
            needs_nlb,
            "Set spec.api.loadBalancer.class to Network, if it is not so yet.",
        ),
        (
            gossip,
            "Set spec.topology.dns.type to None. The cluster keeps its name.",
        ),
        (
            true,
            "Run kops update cluster --target=terraform, then terraform apply.",
        ),
        (
            needs_nlb,
            "Run kopsan fix: the new load balancer has a new name.",
        ),
        (
            needs_nlb,
            "Render and apply once more, so that nodes learn the new address.",
        ),
        (true, "Replace the nodes with kops rolling-update cluster."),
    ];
    let blocked = gossip || class == Some(Class::Classic);
    steps
        .into_iter()
        .filter(|(needed, _)| blocked && *needed)
        .map(|(_, step)| step)
        .collect()
}
