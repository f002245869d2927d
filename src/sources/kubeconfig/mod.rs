//! Kubeconfigs, by the rules of client-go: which files count, what they say, and how to edit one.

mod argo_cd;
mod document;
mod edit;
mod entry;
mod index;
mod lock;
mod lookup;
mod minify;
mod set;

pub(crate) use argo_cd::ArgoCluster;
pub(crate) use document::Document;
pub(crate) use edit::Edited;
pub(crate) use entry::{Entry, User};
pub(crate) use lock::Lock;
pub(crate) use set::{Kubeconfig, homes};
