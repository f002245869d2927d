//! What `prepare` says, as JSON and as text.

use std::path::Path;

use serde::Serialize;

use super::applied::State;
use super::changes::{Affected, Uncovered};
use super::preparation::{Need, NotNeeded, Preparation};
use super::render::Role;
use super::version::{Basis, Kops};
use crate::support::error::Error;
use crate::support::words::{inert, list, quoted};

const SECOND_RENDER: &str = "After the apply, run kops update cluster, kopsan prepare and the apply once more. \
    kops itself finds an NLB's private addresses only in a VPC that it did not create (spec.networkID).";

/// The result of one run. Its fields are the JSON output.
#[derive(Debug, Serialize)]
pub(crate) struct Outcome {
    /// The version of this format.
    version: u32,
    status: Status,
    cluster: Option<String>,
    folder: Option<String>,
    kops_version: Option<String>,
    files: Vec<String>,
    groups: Vec<Group>,
    notes: Vec<String>,
    warnings: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Status {
    Written,
    Current,
    Missing,
    Stale,
    NotNeeded,
    NothingCovered,
    Removed,
    NothingToRemove,
    Refused,
}

#[derive(Debug, Serialize)]
struct Group {
    name: String,
    role: Role,
    covered: bool,
    /// kops's own render has a whole list of addresses for it.
    has_addresses: bool,
    /// Whether the apply marks it for a rolling update. Null unless a local state can tell.
    needs_rolling_update: Option<bool>,
    reason: Option<Uncovered>,
    remedy: Option<String>,
}

impl Outcome {
    fn blank(status: Status) -> Self {
        Self {
            version: 1,
            status,
            cluster: None,
            folder: None,
            kops_version: None,
            files: Vec::new(),
            groups: Vec::new(),
            notes: Vec::new(),
            warnings: Vec::new(),
            error: None,
        }
    }

    fn about(status: Status, folder: &Path, files: &[&Path], need: Option<&Need>) -> Self {
        let folder = match folder.strip_prefix(".") {
            Ok(rest) if !rest.as_os_str().is_empty() => rest,
            _ => folder,
        };
        Self {
            cluster: need.map(|need| need.cluster.to_string()),
            folder: Some(folder.display().to_string()),
            kops_version: need.and_then(|need| need.kops.as_ref()?.stated.clone()),
            files: files.iter().map(|f| f.display().to_string()).collect(),
            ..Self::blank(status)
        }
    }

    pub(crate) fn refused(error: &Error) -> Self {
        Self {
            error: Some(error.to_string()),
            ..Self::blank(Status::Refused)
        }
    }

    pub(super) fn new(
        status: Status,
        folder: &Path,
        files: &[&Path],
        need: &Need,
        state: Option<&State>,
    ) -> Self {
        let mut outcome = Self::about(status, folder, files, Some(need));
        outcome.notes.extend(need.kops.as_ref().and_then(kops_note));
        match &need.preparation {
            Err(NotNeeded::NoLoadBalancer) => outcome
                .notes
                .push("The cluster has no API load balancer, so kops would add no address.".into()),
            Err(NotNeeded::PublicDns) => outcome
                .notes
                .push("Before 1.26, kops adds no address for a cluster with public DNS.".into()),
            Ok(preparation) => outcome.describe(preparation, state),
        }
        outcome
    }

    fn describe(&mut self, preparation: &Preparation, state: Option<&State>) {
        let is_stored = preparation.store.is_some();
        for group in &preparation.groups {
            let reason = group.change.as_ref().err().copied();
            self.groups.push(Group {
                name: group.name.clone(),
                role: group.role,
                covered: reason.is_none(),
                has_addresses: group.has_addresses,
                needs_rolling_update: if is_stored || reason.is_some() {
                    Some(false)
                } else {
                    state.and_then(|state| state.will_roll(preparation, group))
                },
                reason,
                remedy: reason.map(|reason| remedy(reason, group)),
            });
        }
        if is_stored && preparation.changes().next().is_some() {
            self.notes.push(
                "This kops keeps the certificate in the state store. The apply runs `kopsan fix --only cert` \
                before it creates the masters, so it needs kopsan on its PATH and access to the store. \
                Masters that already run keep their certificate until they are replaced."
                    .into(),
            );
        }
        if preparation.zone.is_some() {
            self.notes.push(
                "The render does not show whether the DNS zone is private. Terraform looks that up, \
                and like kops adds nothing if it is public."
                    .into(),
            );
        }
        self.warnings
            .extend(preparation.ignored.iter().map(|(attribute, file)| {
                format!(
                    "{file} ignores changes to {attribute}, so an existing one does not get the addresses. \
                    Take it out of ignore_changes."
                )
            }));
    }

    pub(super) fn of_removal(
        folder: &Path,
        files: &[&Path],
        need: Option<&Need>,
        state: Option<&State>,
    ) -> Self {
        if files.is_empty() {
            return Self::about(Status::NothingToRemove, folder, files, need);
        }
        let mut outcome = Self::about(Status::Removed, folder, files, need);
        let again = "To keep them, run `kopsan prepare` again before it.";
        let Some(need) = need else {
            outcome.warnings.push(format!(
                "kops's output could not be read. The next apply may take the load balancer's addresses away from the nodes. {again}"
            ));
            return outcome;
        };
        let Ok(preparation @ Preparation { store: None, .. }) = &need.preparation else {
            return outcome;
        };
        let name = state.and_then(|state| state.load_balancer_name(preparation));
        let is_old = name.is_some_and(|name| {
            let mut groups = preparation.groups.iter();
            groups.any(|g| {
                g.role != Role::Node && g.has_addresses && !g.rendered.iter().any(|n| n == name)
            })
        });
        let losing: Vec<_> = (need.groups().iter())
            .filter(|group| group.change.is_ok() && (is_old || !group.has_addresses))
            .map(|group| &group.name)
            .collect();
        if !losing.is_empty() {
            outcome.warnings.push(format!(
                "kops's own output lacks the load balancer's addresses, so the next apply takes them away from {}. {again}",
                list(losing)
            ));
        } else if name.is_none() {
            outcome.notes.push(
                "kops's own output has addresses. They are right unless the load balancer was replaced after kops ran."
                    .into(),
            );
        }
        outcome
    }

    pub(crate) fn exit_code(&self) -> u8 {
        let is_left_out = |group: &Group| !group.covered && !group.has_addresses;
        match self.status {
            Status::Refused => 1,
            Status::Missing | Status::Stale => 2,
            _ if self.groups.iter().any(is_left_out) => 2,
            _ => 0,
        }
    }

    pub(crate) fn text(&self) -> String {
        let files = self.files.join(" and ");
        let mut lines = Vec::new();
        lines.extend(
            self.cluster
                .as_ref()
                .map(|cluster| match &self.kops_version {
                    Some(version) => format!("{cluster} (kops {version})"),
                    None => cluster.clone(),
                }),
        );
        lines.push(match self.status {
            Status::Written => format!("Wrote {files}."),
            Status::Current => format!("{files} are up to date."),
            Status::Missing => format!("{files} are missing."),
            Status::Stale => format!("Out of date: {files}."),
            Status::NotNeeded => "Nothing to prepare.".to_owned(),
            Status::NothingCovered | Status::Refused => "Nothing was written.".to_owned(),
            Status::Removed => format!("Removed {files}."),
            Status::NothingToRemove => "Nothing to remove.".to_owned(),
        });
        let names = |test: &dyn Fn(&Group) -> bool| {
            let groups = self.groups.iter().filter(|group| test(group));
            list(groups.map(|group| &group.name))
        };
        let mut say = |lead: &str, names: String| {
            if !names.is_empty() {
                lines.push(format!("{lead}: {names}"));
            }
        };
        let is_in_place = matches!(self.status, Status::Written | Status::Current);
        if is_in_place {
            say("Instance groups covered", names(&|group| group.covered));
            say(
                "The apply marks for a rolling update",
                names(&|group| group.needs_rolling_update == Some(true)),
            );
            let unknown = names(&|group| group.needs_rolling_update.is_none());
            if !unknown.is_empty() {
                let which = if unknown == names(&|group| group.covered) {
                    "these"
                } else {
                    &unknown
                };
                lines.push(format!(
                    "On a running cluster, the apply marks {which} for a rolling update unless they have the addresses already."
                ));
            }
        }
        for group in &self.groups {
            if let Some(remedy) = &group.remedy {
                lines.push(format!("Not covered: {}. {remedy}", group.name));
            }
        }
        lines.extend(self.notes.iter().cloned());
        lines.extend(self.warnings.iter().map(|text| format!("Warning: {text}")));
        let rolls = |group: &Group| group.needs_rolling_update == Some(true);
        match (self.status, self.folder.as_deref()) {
            (Status::Missing | Status::Stale, Some(".")) => {
                lines.push("Next: kopsan prepare".into())
            }
            (Status::Missing | Status::Stale, Some(folder)) => {
                let flag = quoted(format!("--terraform={folder}"));
                lines.push(format!("Next: kopsan prepare {flag}"));
            }
            _ if is_in_place && self.groups.iter().any(rolls) => {
                lines
                    .push("Next: terraform apply, then kopsan check for the rolling update".into());
            }
            (Status::Written, _) => lines.push("Next: terraform apply".into()),
            _ => {}
        }
        lines.iter().map(|line| inert(line) + "\n").collect()
    }
}

fn kops_note(kops: &Kops) -> Option<String> {
    let minor = kops.minor;
    match (kops.basis, &kops.stated) {
        (Basis::Stated, _) => None,
        (Basis::NewerThanTable, _) => Some(format!(
            "This kops is newer than this kopsan knows, so the rules of kops 1.{minor} are used. Upgrade kopsan when you can."
        )),
        (Basis::Shape, Some(stated)) => Some(format!(
            "The render names kops {stated} but has the shape of a later one, so the rules of kops 1.{minor} are used."
        )),
        (Basis::Shape, None) => Some(format!(
            "The render names no kops version. Going by its shape, the rules of kops 1.{minor} are used."
        )),
    }
}

/// The cause, then the way round.
fn remedy(reason: Uncovered, group: &Affected) -> String {
    let own_group = "Or run these nodes in an instance group that has an autoscaling group.";
    let second_render = format!("{SECOND_RENDER} {own_group}");
    let (cause, way) = match reason {
        Uncovered::Karpenter => (
            "Karpenter takes its user data from an addon, not from a launch template.",
            second_render.as_str(),
        ),
        Uncovered::Spotinst => (
            "Spotinst starts its nodes, not a launch template.",
            second_render.as_str(),
        ),
        Uncovered::NoLaunchTemplate => (
            "It has a node configuration here, but no launch template.",
            second_render.as_str(),
        ),
        Uncovered::ManagedFilesOff => (
            "kops wrote its node configuration straight to the state store, where Terraform cannot change it.",
            "Take -TerraformManagedFiles out of KOPS_FEATURE_FLAGS, then run kops update cluster and kopsan prepare again.",
        ),
        Uncovered::Unicode => (
            "Its user data has characters that Terraform could change, such as combining accents or bytes that are not UTF-8.",
            "Keep additionalUserData to ASCII, in base64 if need be, then run kops update cluster and kopsan prepare again.",
        ),
        Uncovered::Password => (
            "Its compressed user data would have to be copied, and has a URL with credentials.",
            "Turn off compressUserData for it, then run kops update cluster and kopsan prepare again.",
        ),
    };
    if group.has_addresses {
        format!(
            "{cause} kops has given it addresses, which it keeps even if the load balancer is replaced."
        )
    } else {
        format!("{cause} {way}")
    }
}
