//! kopsan against the real programs, each test in namespaces of its own. Run it with `lab/run`.

#[path = "../support/mod.rs"]
mod support;

mod agreement;
mod asking;
mod control_plane;
mod corpus;
mod dist;
mod faults;
mod guides;
mod in_cluster;
mod kubelet;
mod lab;
mod migration;
mod monitoring;
mod nodes;
mod pod;
mod prepare;
mod pull_state;
mod ssm;
mod story;
mod terminal;
mod tofu;
