//! Kubeconfigs, by the rules of client-go: which files count, what they say, and how to edit one.

mod argo_cd;
mod document;
mod edit;
mod entry;
mod index;
mod lock;
mod lookup;
mod minify;
mod origin;
mod set;

pub(crate) use argo_cd::ArgoCluster;
pub(crate) use document::{Document, Fields};
pub(crate) use edit::{Edited, EntryChange};
pub(crate) use entry::{Entry, PluginDefect, User};
pub(crate) use lock::Lock;
pub(crate) use origin::{Origin, SecretForm, SecretOrigin};
pub(crate) use set::{Kubeconfig, homes};
