//! The fixtures in `fixtures/findings`: for each finding, the situations that raise it.

use serde::Deserialize;
use serde_json::Value;

use super::{Scenario, read, repository};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Case {
    pub raises: Scenario,
    /// Everything above info that it leads to: `id` for an error, `id?` for a warning.
    pub with: Vec<String>,
    #[serde(default)]
    pub says: Vec<String>,
    #[serde(default)]
    pub never_advises: Vec<String>,
    /// The changes that make it a healthy twin.
    pub clean: Value,
    /// The twin still gets the finding, as info.
    #[serde(default)]
    pub twin_is_told: bool,
    /// The twin has next steps, though no finding.
    #[serde(default)]
    pub twin_has_steps: bool,
    /// The next apply gives the load balancer another name.
    #[serde(default)]
    pub replaces_load_balancer: bool,
}

pub fn cases(id: &str) -> Vec<Case> {
    serde_saphyr::from_str(&read(repository(&format!("fixtures/findings/{id}.yaml")))).unwrap()
}
