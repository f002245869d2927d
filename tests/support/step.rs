//! One of the steps that kopsan prints, as a program reads it: by its id, and never by its words.

use serde::Deserialize;
use serde_json::Value;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub struct Step {
    pub id: String,
    /// `None` for a step that is done by hand.
    pub command: Option<String>,
    pub disruptive: bool,
    pub pauses: Vec<String>,
    pub edits: Vec<Edit>,
    pub cloudonly_if_workers_are_out: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize)]
pub struct Edit {
    field: String,
    value: Option<String>,
}

impl Step {
    pub fn of(command: &str) -> Self {
        Self {
            command: Some(command.to_owned()),
            ..Self::default()
        }
    }

    /// A report's `next_steps`.
    pub fn next(cluster: &Value) -> Vec<Self> {
        Vec::deserialize(&cluster["next_steps"]).unwrap()
    }

    /// What `migrate` prints.
    pub fn now(cluster: &Value) -> Vec<Self> {
        Vec::deserialize(&cluster["migration"]["now"]).unwrap_or_else(|_| Self::next(cluster))
    }

    /// The steps of every phase that is left.
    pub fn of_phases(cluster: &Value) -> Vec<Self> {
        let phases = cluster["migration"]["phases"]
            .as_array()
            .into_iter()
            .flatten();
        Vec::from_iter(phases.flat_map(|phase| Vec::deserialize(&phase["steps"]).unwrap()))
    }

    /// The next steps, and then those of a migration that has not begun.
    pub fn to_migrate(cluster: &Value) -> Vec<Self> {
        let (mut steps, migration) = (Self::next(cluster), &cluster["migration"]);
        let mut phases = migration["phases"].as_array().into_iter().flatten();
        let is_edited = phases.any(|one| one["id"] == "edit-spec" && one["status"] == "done");
        if !is_edited
            && steps
                .iter()
                .all(|step| step.id != "edit-spec" || step.edits[0].field == "spec.additionalSans")
        {
            steps.extend(Self::of_phases(cluster));
        }
        let end = steps.iter().position(Self::is_check_again);
        steps.truncate(end.map_or(usize::MAX, |last| last + 1));
        steps
    }

    /// What the model plays. An edit has the flags that kops takes for it.
    pub fn line(&self) -> String {
        let flag = |Edit { field, value }: &Edit| match value {
            Some(value) => format!(" --set {field}={value}"),
            None => format!(" --unset {field}"),
        };
        let by_hand = || format!("by-hand {}", self.id);
        self.command.clone().unwrap_or_else(by_hand)
            + &String::from_iter(self.edits.iter().map(flag))
    }

    pub fn is_check_again(&self) -> bool {
        self.id == "check-again"
    }

    pub fn is_roll(&self) -> bool {
        self.id.starts_with("roll-")
    }
}

impl std::fmt::Display for Step {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.line())
    }
}
