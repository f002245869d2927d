//! The report as data. These types are the JSON output.

use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;

use crate::kops::{DnsMode, Role};
use crate::model::{Class, FindingId, Pause, Phase, Severity, StepKind, StepStatus};
use crate::observe::SourceName;
use crate::support::words::inert;

/// The result of `check`, `plan`, `fix`, `migrate` or `undo`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Report {
    /// The version of this format: 1.
    pub version: u32,
    /// The clusters, sorted by name.
    pub clusters: Vec<Cluster>,
    /// Why the run as a whole stopped, or why clusters may be missing from it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// `--all` was given, so even one cluster is shown as a row of a table.
    #[serde(skip)]
    pub(crate) is_fleet: bool,
    /// The account of the AWS credentials.
    #[serde(skip)]
    pub(crate) account: Option<String>,
    /// The sources whose clusters `--all` could not list.
    #[serde(skip)]
    pub(crate) unlisted: Vec<SourceName>,
}

/// One cluster's part of a report.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Cluster {
    /// The kops cluster name.
    pub name: String,
    /// The lower-case host of the API load balancer, or of `--endpoint`.
    pub endpoint: Option<String>,
    /// Which cluster of that name this is.
    pub identity: Identity,
    /// What was read, and what was not.
    pub sources: Vec<Source>,
    /// The five places that hold a belief about the API's address.
    pub views: Vec<View>,
    /// The gravest first. After `fix`, those that remain.
    pub findings: Vec<Finding>,
    /// The repairs, in order.
    pub steps: Vec<Step>,
    /// Repairs that are needed and that a safety rule forbids.
    pub refusals: Vec<String>,
    /// Anything else that the operator should know.
    pub notes: Vec<String>,
    /// The kops and Terraform commands that are still needed for a repair to last.
    pub owed: Option<String>,
    /// Why kopsan could not tell, if it could not.
    pub error: Option<String>,
    /// The whole way from here to a healthy cluster, in order, each step once.
    pub next_steps: Vec<NextStep>,
    /// Each certificate that a connection depends on, by role and then by date.
    pub certificates: Vec<Certificate>,
    /// Where it stands in leaving gossip and a Classic load balancer. Absent where nothing is to migrate.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub migration: Option<Migration>,
    /// What the Terraform plan does to a migration that is underway. Absent for any other input.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan: Option<PlanSummary>,
    /// The next steps, with `migrate` in the place of a migration's.
    #[serde(skip)]
    pub(crate) brief_steps: Vec<NextStep>,
    /// How to log in to AWS again, if that is needed.
    #[serde(skip)]
    pub(crate) login: Option<String>,
    #[serde(skip)]
    pub(crate) overview: Overview,
    #[serde(skip)]
    pub(crate) notes_in_parts: Vec<Note>,
    /// The sources that were tried and could not be read, each with the call that failed.
    #[serde(skip)]
    pub(crate) unread: Vec<(SourceName, Option<Box<str>>)>,
    /// Nothing that was read shows whether the workers can find the control plane.
    #[serde(skip)]
    pub(crate) workers_are_unchecked: bool,
    /// What a bare "No errors" would need, and was not seen. It is empty where `unread` says it.
    #[serde(skip)]
    pub(crate) unconfirmed: Option<String>,
    /// When the oldest node of each role was made, in seconds since 1970.
    #[serde(skip)]
    pub(crate) oldest_nodes: Vec<(Role, i64)>,
}

/// A note, and the command that it may end with.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Note {
    pub(super) text: String,
    pub(super) command: Option<String>,
}

impl Note {
    pub(super) fn new(text: &str) -> Self {
        Self {
            text: inert(text),
            command: None,
        }
    }
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.command {
            Some(command) => write!(f, "{} {command}", self.text),
            None => f.write_str(&self.text),
        }
    }
}

/// One fault in a cluster, with the way out.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Finding {
    /// The kind of fault.
    pub id: FindingId,
    /// The finding's severity, after `--strict` and `--allow`.
    pub severity: Severity,
    /// What was seen, on one line.
    pub message: String,
    /// What to do next. Indented lines are commands or YAML to copy.
    pub remedy: String,
    /// The steps of `remedy`, with `migrate` in the place of a migration's.
    #[serde(skip)]
    pub(crate) steps: Vec<NextStep>,
    /// The finding asks for nothing, or a phase of the migration will end it.
    #[serde(skip)]
    pub(crate) is_expected: bool,
}

/// A step for the user to take.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct NextStep {
    /// A stable name for its kind, such as `apply` or `roll-workers`.
    pub id: String,
    /// What it does, on one line.
    pub summary: String,
    /// A shell line that runs as it is. Null for a step that is done by hand.
    pub command: Option<String>,
    /// The step replaces or restarts a node.
    pub disruptive: bool,
    /// The pauses that it begins or warns of.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pauses: Vec<Pause>,
    /// What to change in the cluster spec.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub edits: Vec<SpecEdit>,
    /// This rolling update needs `--cloudonly`, which skips draining, if no worker is Ready, or if a
    /// worker that it replaces is not.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cloudonly_if_workers_are_out: bool,
    /// Another way to the same end. A disruptive one is left out of the JSON, where the finding's
    /// remedy has it with its conditions.
    #[serde(skip_serializing_if = "is_absent_or_disruptive")]
    pub alternative: Option<Box<Self>>,
}

/// One change to the cluster spec.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct SpecEdit {
    /// The field's path, such as `spec.api.loadBalancer.class`.
    pub field: String,
    /// The field's new value, or for a list the item to add. Null removes the field.
    pub value: Option<String>,
}

/// The table of a migration.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Migration {
    /// `gossip`, `classic` or both.
    pub leaves: Vec<String>,
    /// The latest stage of `prepare --classic` that is seen to be applied.
    pub stage: Option<String>,
    /// The first phase that is due or unknown. An unknown prerequisite is passed over.
    pub next: Option<Phase>,
    /// The pauses that are still to come.
    pub pauses: Vec<Pause>,
    /// Every phase, in order.
    pub phases: Vec<PhaseReport>,
    /// What `migrate` prints: the step to take now, after any that kopsan cannot see to be done.
    pub now: Vec<NextStep>,
    /// How many workers run an earlier launch template version, or are in no group and older than the NLB. Null where AWS did not tell.
    pub workers: Option<OldNodes>,
    /// How many of the nodes that run an API server are old.
    pub control_plane: Option<OldNodes>,
    /// On the Classic load balancer. Only `migrate` and the check of a plan read it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub traffic: Option<Traffic>,
    #[serde(skip)]
    pub(crate) is_underway: bool,
    /// Gossip is ending, and workers that depend on it may be left.
    #[serde(skip)]
    pub(crate) must_not_stop: bool,
    /// What to know before leaving it as it is.
    #[serde(skip)]
    pub(crate) warnings: Vec<String>,
}

/// How many nodes of a role wait for a rolling update.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct OldNodes {
    /// The number of nodes that run an earlier launch template version.
    pub old: usize,
    /// The number of all nodes of the role.
    pub total: usize,
}

/// The connections to a Classic load balancer, from CloudWatch. Scanners count too.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Traffic {
    /// What was seen in the last week.
    pub status: TrafficStatus,
    /// The traffic in a few words, or why it is not known.
    pub detail: String,
    /// Null unless it is `active` or `idle`.
    pub connections: Option<Connections>,
    /// `detail` without the why.
    #[serde(skip)]
    pub(crate) brief: String,
    /// The figures as sentences.
    #[serde(skip)]
    pub(crate) lines: Vec<String>,
}

/// What CloudWatch shows of a week.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum TrafficStatus {
    /// CloudWatch shows a connection, or an attempt.
    Active,
    /// CloudWatch shows the load balancer's instances, and no connection.
    Idle,
    /// CloudWatch has no point of this load balancer at all.
    NoData,
    /// CloudWatch could not be read.
    Unknown,
}

/// The figures of a Classic load balancer. The newest are some minutes old.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Connections {
    /// New connections in the last hour.
    pub last_hour: u64,
    /// In the last 24 hours.
    pub last_day: u64,
    /// In the last 7 days.
    pub last_week: u64,
    /// In each hour of those, the earliest first.
    pub by_hour: Vec<u64>,
    /// When the last one was, in RFC 3339 and UTC. Beyond an hour ago, it may have been up to an hour later.
    pub last: Option<String>,
    /// The most that were open at once in the last hour, by AWS's estimate.
    pub open: u64,
    /// At least so many have found no instance since `detach`. Null before that stage.
    pub attempts: Option<u64>,
    /// When the last of those was.
    pub last_attempt: Option<String>,
}

/// What a Terraform plan does to a migration.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct PlanSummary {
    /// The stage that it applies, whether that is a later or an earlier one. Null if it applies none.
    pub stage: Option<String>,
    /// What it does, or why it is refused, on one line.
    pub summary: String,
}

/// Where one phase of a migration stands.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct PhaseReport {
    /// Which phase.
    pub id: Phase,
    /// Where it stands.
    pub status: PhaseStatus,
    /// What shows that, or which source would.
    pub evidence: String,
    /// What completes it, once the earlier phases are done.
    pub steps: Vec<NextStep>,
    /// The evidence, unless it says no more than the status does.
    #[serde(skip)]
    pub(crate) brief: String,
}

/// Where a phase stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum PhaseStatus {
    /// This cluster does not need it.
    NotNeeded,
    /// The phase was seen to be done.
    Done,
    /// The phase was seen not to be.
    Due,
    /// The source that would tell was not read.
    Unknown,
}

fn is_absent_or_disruptive(step: &Option<Box<NextStep>>) -> bool {
    step.as_ref().is_none_or(|step| step.disruptive)
}

/// When a certificate ends.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Certificate {
    /// Whose it is.
    pub role: CertificateRole,
    /// The certificate's last moment, in RFC 3339 and UTC.
    pub not_after: String,
    #[serde(skip)]
    pub(crate) timestamp: i64,
}

/// Whose a certificate is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum CertificateRole {
    /// An API server's, or that of a load balancer in front of it.
    Server,
    /// The CA that verifies a server.
    Ca,
    /// A kubeconfig user's.
    Client,
}

/// A cluster's row in the table of a fleet. `None` is not known.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Overview {
    pub(super) dns: Option<DnsMode>,
    pub(super) class: Option<Class>,
    /// Until the first server or CA certificate expires.
    pub(super) days_left: Option<i64>,
    /// For kops 1.37.
    pub(super) is_ready: Option<bool>,
}

/// What tells a cluster from another of the same name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Identity {
    /// The AWS account.
    pub account: Option<String>,
    /// The AWS region.
    pub region: Option<String>,
    /// The state store.
    pub store: Option<String>,
    /// The SHA-256 fingerprint of the CA certificate, in hex.
    pub ca_sha256: Option<String>,
    /// The kops that last updated the cluster.
    pub kops_version: Option<String>,
}

/// One of `terraform`, `aws`, `store`, `dns`, `server`, `kubeconfig` and `api`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Source {
    /// Which source.
    pub name: String,
    /// What came of reading it.
    pub status: SourceStatus,
    /// What was read, or why it was not.
    pub detail: String,
    /// What went wrong, if kopsan tried to read it and could not read all of it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

/// What came of reading a source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum SourceStatus {
    /// The source was read.
    Read,
    /// The source was not read, so the checks that need it did not run.
    Skipped,
    /// The source had to be read and could not be.
    Failed,
}

/// One of `terraform`, `aws`, `store`, `server` and `kubeconfig`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct View {
    /// Which view.
    pub name: String,
    /// How it compares with the others.
    pub standing: Standing,
    /// What it holds.
    pub detail: String,
    /// The description without the API's host, which the text output shows once.
    #[serde(skip)]
    pub(crate) brief: String,
    /// This part is not merely out of date: it does not work.
    #[serde(skip)]
    pub(crate) fails: bool,
}

/// How one view compares with the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Standing {
    /// This part is up to date.
    Ok,
    /// This part is out of date, or does not work.
    Behind,
    /// This part was not read, or there was nothing to compare it with.
    Unknown,
}

/// One repair.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Step {
    /// Which repair.
    pub kind: StepKind,
    /// What it does, on one line.
    pub summary: String,
    /// How far it got.
    pub status: StepStatus,
    /// The file, Secret, store folder or node.
    pub target: String,
    /// A diff of fields or names. Each line starts with `+`, `-` or a space.
    pub diff: Vec<String>,
    /// How long the repair lasts.
    pub lasts: Option<String>,
    /// What to know before agreeing to it.
    pub warning: Option<String>,
    /// Why it failed or was skipped.
    pub detail: Option<String>,
}

impl Report {
    pub(crate) fn new(clusters: Vec<Cluster>) -> Self {
        Self {
            version: 1,
            clusters,
            error: None,
            is_fleet: false,
            account: None,
            unlisted: Vec::new(),
        }
    }

    /// The command's exit code: 1 if kopsan could not tell or a step failed, 2 for error findings
    /// or pending changes, and otherwise 0.
    pub fn exit_code(&self) -> u8 {
        let codes = self.clusters.iter().map(Cluster::exit_code);
        if self.error.is_some() || codes.clone().any(|code| code == 1) {
            1
        } else {
            codes.max().unwrap_or(0)
        }
    }
}

impl Cluster {
    pub(crate) fn exit_code(&self) -> u8 {
        if self.error.is_some() || self.steps(StepStatus::Failed) > 0 {
            1
        } else if self.findings(Severity::Error)
            + self.steps(StepStatus::Planned)
            + self.refusals.len()
            > 0
        {
            2
        } else {
            0
        }
    }

    pub(crate) fn findings(&self, severity: Severity) -> usize {
        self.findings
            .iter()
            .filter(|finding| finding.severity == severity)
            .count()
    }

    pub(crate) fn steps(&self, status: StepStatus) -> usize {
        self.steps
            .iter()
            .filter(|step| step.status == status)
            .count()
    }
}

impl fmt::Display for CertificateRole {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
