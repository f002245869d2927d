//! Kubeconfigs, by the rules of client-go: which files count, what they say, and how to edit one.

mod document;
mod edit;
mod entry;
mod index;
mod lock;
mod lookup;
mod set;

pub(crate) use document::{Document, Fields, Origin};
pub(crate) use edit::{Edited, EntryChange};
pub(crate) use entry::{Entry, User};
pub(crate) use lock::Lock;
pub(crate) use set::Kubeconfig;
