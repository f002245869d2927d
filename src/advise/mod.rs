//! Stage five: goals become the steps that the user takes. No I/O, and no wording.

mod commands;
mod kopsan;
mod next_steps;
mod roll;
mod todo;

pub(crate) use next_steps::{Action, NextStep, Repairs, SpecEdit, next_steps};
pub(crate) use roll::{CloudOnly, Roll};

use crate::model::Command;
use crate::resolve::Cluster;

/// The same check, with Terraform's remote state.
pub(crate) fn pull_state(cluster: &Cluster<'_>) -> Option<Command> {
    commands::Commands::new(cluster).pull_state()
}
