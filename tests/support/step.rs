//! One of the steps that kopsan prints.

use serde_json::Value;

#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub summary: String,
    /// `None` for a step that is done by hand.
    pub command: Option<String>,
    pub is_disruptive: bool,
}

impl Step {
    pub fn new(command: &str, summary: &str) -> Self {
        Self {
            summary: summary.to_owned(),
            command: (!command.is_empty()).then(|| command.to_owned()),
            is_disruptive: false,
        }
    }

    /// A report's `next_steps`.
    pub fn next(cluster: &Value) -> Vec<Self> {
        let step = |step: &Value| Self {
            summary: step["summary"].as_str().unwrap().to_owned(),
            command: step["command"].as_str().map(str::to_owned),
            is_disruptive: step["disruptive"] == true,
        };
        cluster["next_steps"]
            .as_array()
            .unwrap()
            .iter()
            .map(step)
            .collect()
    }

    /// The next steps, and where those never end, the steps of a migration that has not begun.
    pub fn to_migrate(cluster: &Value) -> Vec<Self> {
        let next = Self::next(cluster);
        let is_precaution = |step: &Self| step.summary.contains("if there are any");
        let mut findings = cluster["findings"].as_array().unwrap().iter();
        match findings.find(|finding| finding["id"] == "upgrade-blocked") {
            Some(finding) if next.last().is_none_or(is_precaution) => {
                let remedy = Self::of_remedy(finding["remedy"].as_str().unwrap_or(""));
                [next, remedy].concat()
            }
            _ => next,
        }
    }

    /// Steps are numbered if there are several. A line with no number is then another way.
    fn of_remedy(remedy: &str) -> Vec<Self> {
        let (mut steps, mut is_alternative) = (Vec::<Self>::new(), false);
        for line in remedy.lines() {
            if let Some(command) = line.strip_prefix("  ") {
                if !is_alternative {
                    steps.last_mut().unwrap().command = Some(command.to_owned());
                }
                continue;
            }
            let numbered = line.strip_prefix(&format!("{}. ", steps.len() + 1));
            is_alternative = numbered.is_none() && !steps.is_empty();
            let text = numbered.unwrap_or(line);
            let summary = text.trim_start_matches("[disruptive] ");
            if !is_alternative {
                steps.push(Self {
                    is_disruptive: summary != text,
                    ..Self::new("", summary.trim_end_matches([':', '.']))
                });
            }
        }
        steps
    }

    /// Whether it warns that clients or workers will lose the API.
    pub fn announces_pause(&self) -> bool {
        self.summary.contains("the API is down") || self.summary.contains("are cut off")
    }

    pub fn is_check_again(&self) -> bool {
        self.summary.starts_with("Run kopsan check again")
    }
}

impl std::fmt::Display for Step {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}", self.summary)?;
        self.command
            .iter()
            .try_for_each(|command| write!(f, "\n    {command}"))
    }
}
