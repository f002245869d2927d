//! Clients other than the user's own kubectl, and the flags and credentials that reach them.

mod flags;
#[cfg(unix)]
mod kuberc;
mod ownership;
mod undo;
