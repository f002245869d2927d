//! The real binary, against stand-ins on loopback. It needs nothing but Rust and a C compiler.

#[path = "../support/mod.rs"]
mod support;

mod advice;
mod api;
mod aws;
mod blind;
mod bounds;
mod causes;
mod cert;
mod clients;
mod faults;
mod findings;
mod fleet;
mod formats;
mod gate;
mod kubeconfig;
mod layers;
mod layouts;
mod limits;
mod logins;
mod migration;
mod monitoring;
mod never;
mod output;
mod prepare;
mod repair;
mod safety;
mod secrets;
mod snapshots;
mod steps;
mod store;
mod terraform;
