//! The file of `plan --out`.
//!
//! It may have been edited, so nothing is ever taken from it: `fix --plan` plans afresh and only
//! compares. It holds values and digests and no wording, so it stays valid across releases.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::model::api_node::Transport;
use crate::observe::Observation;
use crate::pki::{Reissue, Renewal};
use crate::plan::{NodeTask, Plan, Step};
use crate::support::digest::Digest;
use crate::support::error::{Error, Result};
use crate::support::files::{Input, Versioned};
use crate::support::words::{list, without_password};
use crate::support::yaml::Value;

const FORMAT: Versioned = Versioned {
    kind: "plan",
    version: 1,
    mode: 0o644,
    remedy: "Make a new one with `kopsan plan --out`.",
};

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SavedPlan {
    clusters: Vec<SavedCluster>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct SavedCluster {
    name: String,
    steps: Vec<SavedStep>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct SavedStep {
    kind: String,
    target: String,
    /// Of what the step will replace.
    expects: Option<Digest>,
    changes: BTreeMap<String, String>,
}

impl SavedPlan {
    pub(crate) fn of<'a>(plans: impl Iterator<Item = (&'a Observation, &'a Plan)>) -> Self {
        let cluster = |(seen, plan): (&Observation, &Plan)| SavedCluster {
            name: seen.name().to_string(),
            steps: plan.steps.iter().map(SavedStep::of).collect(),
        };
        Self {
            clusters: plans.map(cluster).collect(),
        }
    }

    pub(crate) fn read(input: &Input) -> Result<Self> {
        FORMAT.read(input)
    }

    /// Replaces an earlier plan and nothing else, so that a slip cannot cost the kubeconfig.
    pub(crate) fn write(&self, path: &Path) -> Result<()> {
        let is_taken = std::fs::metadata(path).is_ok_and(|found| found.len() > 0);
        if is_taken && Self::read(&Input::file(path)).is_err() {
            let remedy = "Choose another name for --out.";
            return Err(Error::new(
                path.display(),
                "this file exists and is not a kopsan plan",
                remedy,
            ));
        }
        FORMAT.write(path, self)
    }

    /// Refuses unless a `fresh` plan has the same steps.
    pub(crate) fn require(&self, fresh: &Self, input: &Input) -> Result<()> {
        if self == fresh {
            return Ok(());
        }
        let names = |plan: &Self| list(plan.clusters.iter().map(|cluster| &cluster.name));
        let steps = |plan: &'_ Self| {
            plan.clusters
                .iter()
                .flat_map(|cluster| &cluster.steps)
                .count()
        };
        let pairs = self
            .clusters
            .iter()
            .zip(&fresh.clusters)
            .flat_map(|(old, new)| old.steps.iter().zip(&new.steps));
        let cause = match pairs.into_iter().find(|(old, new)| old != new) {
            _ if names(self) != names(fresh) => {
                format!("this plan is for {}, not {}", names(self), names(fresh))
            }
            Some((_, new)) => {
                format!(
                    "this plan is stale or was edited: the {} step for {} differs",
                    new.kind, new.target
                )
            }
            None => format!(
                "this plan is stale or was edited: it has {} steps, and now there are {}",
                steps(self),
                steps(fresh)
            ),
        };
        Err(Error::new(
            input,
            cause,
            "Nothing was changed. Pass the same flags as to `plan`, or make a new plan.",
        ))
    }
}

impl SavedStep {
    fn of(step: &Step) -> Self {
        let mut changes = BTreeMap::new();
        let (kind, target, expects) = match step {
            Step::Kubeconfig(edit) => {
                changes.insert("entry".to_owned(), edit.change.entry.clone());
                changes.extend(edit.change.values().map(|(key, _, new)| {
                    let value = match new {
                        Value::Text(data) if key.ends_with("-data") => {
                            format!("sha256:{}", Digest::of(data))
                        }
                        Value::Text(text) => without_password(text),
                        Value::Bool(flag) => flag.to_string(),
                    };
                    (key.to_owned(), value)
                }));
                let old = &edit.change.before;
                let (server, name, insecure) = (
                    &old.server,
                    &old.tls_server_name,
                    old.insecure_skip_tls_verify,
                );
                let expects = Digest::of(format!("{server}\n{name}\n{insecure}\n{}", edit.trust));
                ("edit-kubeconfig", edit.origin.to_string(), Some(expects))
            }
            Step::Store(write) => {
                changes.extend(reissue_values(&write.reissue));
                (
                    "store-certificate",
                    write.keys.to_string(),
                    Some(write.reissue.original.certificate().fingerprint()),
                )
            }
            Step::Node(install) => {
                if let Transport::Pod(access) = &install.node.transport {
                    changes.insert("image".to_owned(), access.image.clone());
                }
                let expects = match &install.task {
                    NodeTask::Known(work) => {
                        changes.extend(reissue_values(&work.reissue));
                        changes.insert("path".to_owned(), work.file.path.to_string());
                        changes.insert(
                            "restart".to_owned(),
                            work.restart_beside.is_some().to_string(),
                        );
                        Some(work.file.digest())
                    }
                    NodeTask::ThroughPod(work) => {
                        changes.extend(reissue_values(&work.example));
                        None
                    }
                    NodeTask::Unreadable(_) => None,
                };
                ("install-certificate", install.node.to_string(), expects)
            }
        };
        Self {
            kind: kind.to_owned(),
            target,
            expects,
            changes,
        }
    }
}

fn reissue_values(reissue: &Reissue) -> [(String, String); 3] {
    let renew = match reissue.renewal {
        None => "no",
        Some(Renewal::OriginalLifetime) => "original-lifetime",
        Some(Renewal::ThirtyDays) => "30-days",
    };
    let signer = reissue.original.signer().fingerprint().to_string();
    [
        ("add", list(&reissue.added)),
        ("renew", renew.to_owned()),
        ("signer", signer),
    ]
    .map(|(key, value)| (key.to_owned(), value))
}
