//! A kops cluster in a temporary folder, with loopback stand-ins for its load balancer, DNS and AWS.
//!
//! The tests, the lab, the benchmark and the demo share it, and each uses only a part.
#![allow(dead_code, unused_imports)]

pub mod api;
pub mod aws;
mod case;
mod cluster;
mod dns;
mod fleet;
pub mod http;
pub mod model;
pub mod pki;
mod play;
pub mod render;
mod run;
mod scenario;
mod step;
mod tls;
mod world;

pub use case::{Case, cases};
pub use cluster::{Cluster, LB, LB_NAME, OLD_LB, TOKEN};
pub use dns::DnsServer;
pub use fleet::{behind_silent_dns, faults, fleet, fleet_with};
pub use play::play;
pub use run::{Ran, Sandbox, snapshot};
pub use scenario::{Cert, Rotation, Scenario};
pub use step::Step;
pub use tls::{TlsServer, config as tls_config};
pub use world::{ACM_NAME, BROKEN, TUNNEL, World};

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn read(path: impl AsRef<Path>) -> String {
    let path = path.as_ref();
    std::fs::read_to_string(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

pub fn write(path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
    std::fs::create_dir_all(path.as_ref().parent().unwrap()).unwrap();
    std::fs::write(path, content).unwrap();
}

pub fn base64(bytes: impl AsRef<[u8]>) -> String {
    base64::Engine::encode(&base64::prelude::BASE64_STANDARD, bytes)
}

/// Polls until something has happened. The limit only keeps a failing test from hanging.
pub fn eventually(what: &str, mut has_happened: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(180);
    while !has_happened() {
        assert!(Instant::now() < deadline, "gave up waiting: {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}
