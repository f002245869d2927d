//! The goals of the findings become one list of steps for the user. No I/O, and no
//! wording.
//!
//! `goals` turns each goal into step requests, `order` makes one step of the requests that are alike,
//! `migration` adds the steps of its phases, and [`Advice`] holds the list.
//! Whatever a report says about steps is a view of it.

mod addresses;
mod advice;
mod certificate;
mod commands;
mod entry;
mod export;
mod goals;
mod instances;
mod kopsan;
mod lead;
mod migration;
mod order;
pub(crate) mod prepare;
mod requests;
mod roll;
mod sequence;
mod stages;
mod step;

pub(crate) use advice::Advice;
pub(crate) use commands::pull_state;
pub(crate) use lead::OwnStep;
pub(crate) use step::{Action, CloudOnly, NextStep, Roll, RollPurpose};
