//! The real binary, against stand-ins on loopback. It needs nothing but Rust and a C compiler.

#[path = "../support/mod.rs"]
mod support;

mod aws;
mod cert;
mod findings;
mod fleet;
mod formats;
mod kubeconfig;
mod limits;
mod never;
mod output;
mod repair;
mod safety;
mod store;
mod terraform;
