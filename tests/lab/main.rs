//! kopsan against the real programs, each test in namespaces of its own. Run it with `lab/run`.

#[path = "../support/mod.rs"]
mod support;

mod agreement;
mod control_plane;
mod corpus;
mod in_cluster;
mod lab;
mod nodes;
mod ssm;
mod story;
mod terminal;
mod tofu;
