//! What nodeup makes of an instance's user data and the state store. An instance keeps it for life.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io::Read;

use aws_lc_rs::digest::{SHA256, digest};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::hcl::Files;
use crate::support::pki::facts;
use crate::support::render::GUNZIP;
use crate::support::{Cert, Cluster, base64};

/// `upup/pkg/fi/nodeup/nodetasks/issue_cert.go`.
pub(super) const CERTIFICATE_DAYS: i64 = 455;

#[derive(Clone, Debug)]
pub struct Node {
    /// Minor versions.
    pub kops: u32,
    pub kubernetes: u32,
    /// What it serves, if it runs an API server.
    pub certificate: Cert,
    /// The days that its kubelet's and its etcd client's certificates have left. From kops 1.19 they
    /// end with the serving one (`cmd/kops-controller/pkg/server/server.go`).
    pub days: i64,
    /// How it finds the API, if it is a worker.
    pub route: Route,
    pub runs_gossip: bool,
    /// Its API pod has dns-controller publish `api.internal` (`nodeup/pkg/model/kube_apiserver.go`).
    pub publishes_internal_name: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Route {
    Gossip,
    HostedDns,
    /// Its hosts file leads to these addresses of the NLB (observed).
    Addresses(Vec<String>),
}

impl Node {
    pub fn boot(cluster: &Cluster, user_data: &str, store: &Files) -> Result<Self, String> {
        let stored = |path: &str| &store[&format!("{}/{path}", cluster.name())];
        let kops = minor(user_data.split_once("/kops/").unwrap().1);
        let boot = yaml(&kube_env(user_data));
        let config = match boot["NodeupConfigHash"].as_str() {
            None => boot.clone(),
            Some(hash) => {
                let text = stored(&config_path(&boot));
                // nodeup then retries without end (`cmd/nodeup/main.go`).
                if base64(digest(&SHA256, text.as_bytes())) != hash {
                    return Err(
                        "its node configuration does not have the hash in its user data".into(),
                    );
                }
                yaml(text)
            }
        };
        let spec = match kops {
            ..22 => yaml(stored("cluster.spec"))["spec"].take(),
            22.. => yaml(stored("cluster-completed.spec"))["spec"].take(),
        };
        let balancer = &spec["api"]["loadBalancer"];
        // From 1.28 nodeup does not read the spec, which matters after an apply that stopped halfway.
        let (has_no_dns, is_hybrid) = match config["usesNoneDNS"].as_bool().filter(|_| kops >= 28) {
            Some(has_no_dns) => (has_no_dns, config["gossipBehindNLB"] == true),
            None => (spec["topology"]["dns"]["type"] == "None", false),
        };
        let runs_gossip = cluster.name().ends_with(".k8s.local") && !has_no_dns;
        let route = if has_no_dns || is_hybrid {
            Route::Addresses(texts(&boot["APIServerIPs"]))
        } else if runs_gossip {
            Route::Gossip
        } else {
            Route::HostedDns
        };
        let certificate = match kops {
            ..19 => stored_certificate(store),
            19.. => {
                let is_rotated =
                    config["KeypairIDs"]["kubernetes-ca"] == facts(&cluster.next_ca.pem).serial;
                Cert {
                    lb: false,
                    sans: [&config["ApiserverAdditionalIPs"], &spec["additionalSans"]]
                        .map(texts)
                        .concat(),
                    ca: if is_rotated { "next" } else { "own" }.into(),
                    days: CERTIFICATE_DAYS,
                }
            }
        };
        Ok(Self {
            kops,
            kubernetes: minor(spec["kubernetesVersion"].as_str().unwrap()),
            certificate,
            days: CERTIFICATE_DAYS,
            publishes_internal_name: route == Route::HostedDns
                && balancer["useForInternalApi"] != true,
            route,
            runs_gossip,
        })
    }

    /// An expired etcd client certificate stops an API server (kops issue 12620).
    pub fn has_expired(&self) -> bool {
        self.days < 0
    }
}

/// Up to kops 1.18 a master serves the keypair with the largest id (`v1.18.0:nodeup/pkg/model/secrets.go`).
fn stored_certificate(store: &Files) -> Cert {
    let is_master = |path: &str| path.contains("/issued/master/") && path.ends_with(".crt");
    let stored = facts(store.iter().rfind(|file| is_master(file.0)).unwrap().1);
    Cert {
        lb: false,
        sans: stored.names,
        days: (stored.not_after - time::OffsetDateTime::now_utc()).whole_days(),
        ..Cert::default()
    }
}

fn config_path(boot: &Value) -> String {
    let role = match boot["InstanceGroupRole"].as_str().unwrap() {
        "ControlPlane" => "control-plane".to_owned(),
        role => role.to_lowercase(),
    };
    let group = boot["InstanceGroupName"].as_str().unwrap();
    format!("igconfig/{role}/{group}/nodeupconfig.yaml")
}

fn kube_env(user_data: &str) -> String {
    if let Some((_, rest)) = user_data.split_once("'__EOF_KUBE_ENV'\n") {
        return rest.split_once("__EOF_KUBE_ENV").unwrap().0.to_owned();
    }
    let (before, _) = user_data.split_once(GUNZIP).unwrap();
    let zipped = BASE64_STANDARD.decode(before.rsplit('"').next().unwrap());
    let mut text = String::new();
    (flate2::read::GzDecoder::new(&zipped.unwrap()[..]).read_to_string(&mut text)).unwrap();
    text
}

/// The same few texts are read again and again, and parsing is most of what a boot costs.
pub(super) fn yaml(text: &str) -> Value {
    thread_local!(static PARSED: RefCell<HashMap<String, Value>> = RefCell::default());
    let parse = || serde_saphyr::from_str(text).unwrap_or_else(|error| panic!("{error}\n{text}"));
    PARSED.with_borrow_mut(|all| all.entry(text.to_owned()).or_insert_with(parse).clone())
}

pub(super) fn texts(list: &Value) -> Vec<String> {
    let items = list.as_array().into_iter().flatten();
    items
        .map(|item| item.as_str().unwrap().to_owned())
        .collect()
}

fn minor(version: &str) -> u32 {
    version.split('.').nth(1).unwrap().parse().unwrap()
}
