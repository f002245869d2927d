//! What `prepare` says, as JSON and as text.

use serde::Serialize;

use super::groups::{git_ignore_warning, workaround};
use crate::advise;
use crate::kops::{Basis, Role, Uncovered};
use crate::model::prepared_files::FORMAT;
use crate::model::{ClassicStage, PreparedFiles};
use crate::plan::overrides::{OverridesPlan, PrepareStatus as Status};
use crate::resolve::{Cluster, NotNeeded, Preparation};
use crate::support::error::Error;
use crate::support::words::{inert, list};

const NO_LOAD_BALANCER: &str =
    "The cluster has no API load balancer, so kops would add no address.";
const PUBLIC_DNS: &str = "Before 1.26, kops adds no address for a cluster with public DNS.";
const STORES_CERTIFICATE: &str = "This kops keeps the certificate in the state store. The apply runs `kopsan fix --only cert` \
    before it creates the masters, so it needs kopsan on its PATH and access to the store. \
    Masters that already run keep their certificate until they are replaced.";
const LOOKS_UP_ZONE: &str = "The render does not show whether the DNS zone is private. Terraform looks that up, \
    and like kops adds nothing if it is public.";
const CHOSE_KEEP: &str = "kops no longer renders the Classic load balancer that this cluster had, so kopsan keeps it. \
    If it was never applied, run `kopsan prepare --remove` and then `kopsan prepare`.";
const ONLY_GUARD: &str = "The files only stop a plan that would destroy a Classic load balancer of the API, and add outputs.";
const SEES_NO_NODES: &str = "prepare sees no nodes. Before the apply, `kopsan check` tells whether this stage is too early.";
const GIVES_UP: &str = "This render gives up the migration, and its apply destroys the NLB. That is safe only if no node was replaced \
    and no client has moved. `kopsan check --terraform PLAN` looks at the nodes.";
const ACCESS_LOGS: &str = "The spec has accessLog. Unless that bucket's policy lets delivery.logs.amazonaws.com write, \
    the apply fails at the NLB.";
const EARLIER_FORMAT: &str = "An earlier kopsan wrote these files, and they are still right. For the outputs and the guard of the newest format, \
    run `kopsan prepare --remove` and then `kopsan prepare`.";

/// The result of one run. Its fields are the JSON output.
#[derive(Debug, Default, Serialize)]
pub(crate) struct PrepareReport {
    /// The version of this format.
    version: u32,
    status: Status,
    cluster: Option<String>,
    folder: Option<String>,
    kops_version: Option<String>,
    files: Vec<String>,
    /// The stage of `--classic`.
    #[serde(skip_serializing_if = "Option::is_none")]
    classic: Option<String>,
    groups: Vec<GroupReport>,
    notes: Vec<String>,
    warnings: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    #[serde(skip)]
    next: Option<String>,
}

#[derive(Debug, Serialize)]
struct GroupReport {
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

impl PrepareReport {
    pub(crate) fn refused(error: &Error) -> Self {
        Self {
            version: 1,
            error: Some(error.to_string()),
            ..Self::default()
        }
    }

    pub(crate) fn new(
        plan: &OverridesPlan<'_>,
        cluster: Option<&Cluster<'_>>,
        asked: Option<ClassicStage>,
    ) -> Self {
        let PreparedFiles { folder, files, .. } = plan.files;
        let are_wanted = plan.preparation.is_some_and(|one| one.wanted.is_some());
        let files = files.iter().filter(|one| are_wanted || one.found.is_some());
        let stated = cluster.and_then(|cluster| cluster.workspace.read()?.stated_kops);
        let tidy = folder.strip_prefix(".").ok().filter(|rest| *rest != "");
        let recorded = plan.files.classic_stage().map(|(stage, _)| stage);
        let mut report = Self {
            version: 1,
            status: plan.status,
            cluster: cluster.map(|cluster| cluster.name().to_string()),
            folder: Some(tidy.unwrap_or(folder).display().to_string()),
            kops_version: stated.map(str::to_owned),
            files: files.map(|file| file.path.display().to_string()).collect(),
            ..Self::default()
        };
        if let Some((cluster, preparation)) = cluster.zip(plan.preparation) {
            report.describe_stage(preparation, asked.or(recorded).is_none());
            report.describe(cluster, preparation);
        } else if plan.status == Status::Removed {
            if let Some(stage) = recorded.filter(|stage| *stage < ClassicStage::Delete) {
                report.warnings.push(format!(
                    "Nothing keeps the Classic load balancer now, so the next apply deletes it. To keep it, run `kopsan prepare --classic {stage}` first."
                ));
            }
            report.describe_removal(cluster.and_then(|cluster| cluster.groups.prepared()));
        }
        report
    }

    fn describe(&mut self, cluster: &Cluster<'_>, preparation: &Preparation) {
        let (groups, files) = (&preparation.groups, &preparation.files);
        self.groups.extend(groups.iter().map(|group| GroupReport {
            name: group.name.clone(),
            role: group.role,
            covered: group.uncovered.is_none(),
            has_addresses: group.has_addresses,
            needs_rolling_update: group.needs_roll,
            reason: group.uncovered,
            remedy: workaround(cluster, &group.name),
        }));
        self.notes.extend(self.version_note(preparation));
        let mut note = |text: &str| self.notes.push(text.to_owned());
        match preparation.not_needed {
            Some(NotNeeded::NoLoadBalancer) => note(NO_LOAD_BALANCER),
            Some(NotNeeded::PublicDns) => note(PUBLIC_DNS),
            None => {}
        }
        if let Some(wanted) = &preparation.wanted {
            if wanted.resources.is_empty() && wanted.classic.is_some() && wanted.stage().is_none() {
                note(ONLY_GUARD);
            }
            wanted.store.iter().for_each(|_| note(STORES_CERTIFICATE));
            wanted.zone.iter().for_each(|_| note(LOOKS_UP_ZONE));
            if preparation.is_current && files.format() < Some(FORMAT) {
                note(EARLIER_FORMAT);
            }
            self.warnings.extend(git_ignore_warning(files));
            self.warnings
                .extend(wanted.gives_up_nlb.then(|| GIVES_UP.to_owned()));
            let makes_nlb =
                cluster.endpoint.nlb.is_none() && wanted.stage() <= Some(ClassicStage::Keep);
            self.warnings
                .extend((preparation.has_access_logs && makes_nlb).then(|| ACCESS_LOGS.to_owned()));
            let types = list(&cluster.groups.untargetable_machine_types);
            if wanted.classic.is_some() && !types.is_empty() {
                self.warnings.push(format!("An NLB cannot have an API node of type {types} as its target. Change the machineType."));
            }
        }
        let at_risk = list(cluster.groups_at_risk());
        if !at_risk.is_empty() {
            self.warnings.push(format!("Do not apply until every group is covered: new nodes of {at_risk} would lack the API's address."));
        }
        let rolls = groups.iter().any(|group| group.needs_roll == Some(true));
        let then = ", then kopsan check for the rolling update";
        let command = advise::prepare::next_command(cluster, self.status);
        self.next = command.and_then(|command| match (self.status, rolls) {
            (Status::Written | Status::Current, true) => Some(format!("{command}{then}")),
            (Status::Current, false) => None,
            _ => Some(command.to_string()),
        });
    }

    fn describe_stage(&mut self, preparation: &Preparation, is_chosen: bool) {
        let Some(stage) = preparation
            .wanted
            .as_ref()
            .and_then(|wanted| wanted.stage())
        else {
            return;
        };
        let effect = match stage {
            ClassicStage::Keep => {
                "both load balancers serve, and DNS records and outputs stay on the Classic one"
            }
            ClassicStage::Switch => {
                "both load balancers serve, and DNS records and outputs are on the NLB"
            }
            ClassicStage::Detach => {
                "the Classic load balancer exists, but no longer reaches the API"
            }
            ClassicStage::Delete => "the Classic load balancer is gone",
        };
        self.classic = Some(stage.to_string());
        self.notes.extend(is_chosen.then(|| CHOSE_KEEP.to_owned()));
        self.notes.push(format!(
            "The stage is --classic {stage}: after its apply {effect}."
        ));
        let is_new = self.status == Status::Written && stage > ClassicStage::Keep;
        self.notes.extend(is_new.then(|| SEES_NO_NODES.to_owned()));
    }

    fn version_note(&self, preparation: &Preparation) -> Option<String> {
        let (minor, basis) = preparation.minor;
        let why = match (basis, &self.kops_version) {
            (Basis::Stated, _) => return None,
            (Basis::NewerThanTable, _) => "This kops is newer than this kopsan knows".to_owned(),
            (Basis::Shape, Some(stated)) => {
                format!("The render names kops {stated} but has the shape of a later one")
            }
            (Basis::Shape, None) => "The render names no kops version".into(),
        };
        let matters = preparation.not_needed != Some(NotNeeded::NoLoadBalancer);
        matters.then(|| format!("{why}, so the rules of kops 1.{minor} are used."))
    }

    fn describe_removal(&mut self, preparation: Option<&Preparation>) {
        let again = "To keep them, run `kopsan prepare` again before it.";
        let Some(preparation) = preparation else {
            return self.warnings.push(format!(
                "kops's output could not be read. The next apply may take the load balancer's addresses away from the nodes. {again}"
            ));
        };
        let groups = || preparation.groups.iter();
        let losing = groups().filter(|group| group.depends_on_files);
        let losing = list(losing.map(|group| &group.name));
        if !losing.is_empty() {
            self.warnings.push(format!(
                "kops's own output lacks the load balancer's addresses, so the next apply takes them away from {losing}. {again}"
            ));
        } else if !preparation.knows_name && groups().any(|group| group.has_addresses) {
            let note = "kops's own output has addresses. They are right unless the load balancer was replaced after kops ran.";
            self.notes.push(note.to_owned());
        }
    }

    pub(crate) fn exit_code(&self) -> u8 {
        let is_left_out = |group: &GroupReport| !group.covered && !group.has_addresses;
        match self.status {
            Status::Refused => 1,
            Status::Missing | Status::Stale => 2,
            _ => 2 * u8::from(self.groups.iter().any(is_left_out)),
        }
    }

    /// The report's lines, and the next command.
    pub(crate) fn text(&self) -> (Vec<String>, Option<String>) {
        let mut lines = Vec::from_iter(self.cluster.clone());
        if let ([name], Some(version)) = (&mut lines[..], &self.kops_version) {
            *name += &format!(" (kops {version})");
        }
        lines.push(self.status_line());
        let is_in_place = matches!(self.status, Status::Written | Status::Current);
        let names = |test: fn(&GroupReport) -> bool| {
            let groups = self.groups.iter().filter(|one| is_in_place && test(one));
            Some(list(groups.map(|group| &group.name))).filter(|names| !names.is_empty())
        };
        let covered = names(|group| group.covered);
        let rolled = names(|group| group.needs_rolling_update == Some(true));
        let unknown = names(|group| group.needs_rolling_update.is_none());
        let which = unknown.clone().filter(|_| unknown != covered);
        lines.extend(covered.map(|names| format!("Instance groups covered: {names}")));
        lines.extend(
            rolled.map(|names| format!("The apply marks these for a rolling update: {names}")),
        );
        if unknown.is_some() {
            let which = which.as_deref().unwrap_or("these");
            lines.push(format!(
                "On a running cluster, the apply marks {which} for a rolling update unless they have the addresses already."
            ));
        }
        for GroupReport { name, remedy, .. } in &self.groups {
            let line = |remedy| format!("Not covered: {name}. {remedy}");
            lines.extend(remedy.iter().map(line));
        }
        lines.extend(self.notes.iter().cloned());
        lines.extend(self.warnings.iter().map(|text| format!("Warning: {text}")));
        let lines = lines.iter().map(|line| inert(line));
        (lines.collect(), self.next.as_deref().map(inert))
    }

    /// What became of the files, and the warnings.
    pub(crate) fn outcome(&self) -> Vec<String> {
        [self.status_line()]
            .into_iter()
            .chain(self.warnings.clone())
            .collect()
    }

    fn status_line(&self) -> String {
        let files = self.files.join(" and ");
        match self.status {
            Status::Written => format!("Wrote {files}."),
            Status::Current => format!("{files} are up to date."),
            Status::Missing => format!("{files} are missing."),
            Status::Stale => format!("Out of date: {files}."),
            Status::NotNeeded => "Nothing to prepare.".to_owned(),
            Status::NothingCovered | Status::Refused => "Nothing was written.".to_owned(),
            Status::Removed => format!("Removed {files}."),
            Status::NothingToRemove => "Nothing to remove.".to_owned(),
        }
    }
}
