//! Builds observations for the table tests of this layer.

use std::sync::{Arc, LazyLock};

use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair};
use serde_json::{Value, json};
use time::OffsetDateTime;

use super::{Cluster, resolve};
use crate::model::{
    Address, Class, HTTPS_PORT, Listener, LoadBalancer, LoadBalancerId, Origin, Target,
};
use crate::observe::prepare::of_terraform;
use crate::observe::{Listing, Observation, ProbedEntry, Source, Trust};
use crate::pki::Certificate;
use crate::sources::kubeconfig::{Entry, User};
use crate::sources::probe::{Probe, ProbeOutcome};
use crate::sources::terraform;
use crate::support::files::Input;

pub(super) const NAME: &str = "demo.k8s.local";
pub(super) const LB: &str = "api-demo-1.us-east-1.elb.amazonaws.com";
pub(super) const OLD_LB: &str = "api-demo-0.us-east-1.elb.amazonaws.com";

pub(super) static OWN: LazyLock<Ca> = LazyLock::new(Ca::new);
pub(super) static OTHER: LazyLock<Ca> = LazyLock::new(Ca::new);

pub(super) struct Ca {
    pub(super) certificate: Certificate,
    issuer: Issuer<'static, KeyPair>,
}

impl Ca {
    fn new() -> Self {
        let (mut params, key) = (CertificateParams::default(), KeyPair::generate().unwrap());
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params
            .distinguished_name
            .push(DnType::CommonName, "kubernetes-ca");
        Self {
            certificate: Certificate::from_der(params.self_signed(&key).unwrap().der()).unwrap(),
            issuer: Issuer::new(params, key),
        }
    }

    /// An API server's certificate with one more name, which ends in `year`.
    pub(super) fn signs(&self, name: &str, year: i32) -> Certificate {
        let mut params =
            CertificateParams::new(["kubernetes.default.svc", name].map(str::to_owned)).unwrap();
        params.not_after = rcgen::date_time_ymd(year, 1, 1);
        let signed = params
            .signed_by(&KeyPair::generate().unwrap(), &self.issuer)
            .unwrap();
        Certificate::from_der(signed.der()).unwrap()
    }
}

/// Nothing was read.
pub(super) fn observation() -> Observation {
    let terraform = Source::Skipped(String::new());
    of_terraform(Default::default(), NAME.parse().unwrap(), terraform)
}

/// In 2030.
pub(super) fn resolved(seen: &Observation) -> Cluster<'_> {
    resolve(
        seen,
        OffsetDateTime::from_unix_timestamp(1_900_000_000).unwrap(),
    )
}

pub(super) fn in_aws(hosts: &[&str]) -> Source<Listing> {
    let balancer = |host: &&str| LoadBalancer {
        id: LoadBalancerId::Arn(String::new()),
        host: host.parse().unwrap(),
        class: Class::Network,
        tags: serde_json::from_value(api_tags()).unwrap(),
        listeners: vec![Listener {
            port: HTTPS_PORT,
            terminates_tls: false,
        }],
        vpc: None,
        is_internal: false,
        created: None,
        failed: false,
        instances: Vec::new(),
    };
    Source::Read(Listing {
        region: "us-east-1".to_owned(),
        account: None,
        groups: Ok(Vec::new()),
        gaps: Vec::new(),
        deleted_target_groups: Ok(Vec::new()),
        in_region: Arc::default(),
        load_balancers: hosts.iter().map(balancer).collect(),
    })
}

/// A state with an NLB of that host, if any, and with more resources, by type and attributes.
pub(super) fn in_state(
    host: Option<&str>,
    more: &[(&str, Value)],
) -> Source<terraform::TerraformCluster> {
    let vpc = ("aws_vpc", json!({"tags": {"KubernetesCluster": NAME}}));
    let balancer = host.map(|host| ("aws_lb", json!({"dns_name": host, "tags": api_tags()})));
    let all = [vpc]
        .into_iter()
        .chain(balancer)
        .chain(more.iter().cloned());
    let resource = |(number, (kind, attributes)): (usize, (&str, Value))| json!({"mode": "managed", "type": kind, "name": format!("r{number}"), "instances": [{"attributes": attributes}]});
    let resources: Vec<_> = all.enumerate().map(resource).collect();
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(
        &file,
        json!({"version": 4, "resources": resources}).to_string(),
    )
    .unwrap();
    Source::Read(
        terraform::read(&Input::file(file.path()))
            .unwrap()
            .clusters
            .remove(0),
    )
}

pub(super) fn answered(leaves: &[Certificate]) -> ProbeOutcome {
    ProbeOutcome::Answered {
        chains: leaves.iter().cloned().map(Into::into).collect(),
        sockets: Vec::new(),
        silent: Vec::new(),
    }
}

/// Adds an entry for `host` that pins `ca` and has a token, and what it met there.
pub(super) fn add_client(
    seen: &mut Observation,
    host: &str,
    ca: &Ca,
    outcome: Option<ProbeOutcome>,
) {
    let address = Address {
        host: host.parse().unwrap(),
        port: HTTPS_PORT,
    };
    let cas = vec![ca.certificate.clone()];
    let target = Target {
        address: address.clone(),
        server_name: address.host.clone(),
        proxy: None,
    };
    let probe = outcome.map(|outcome| {
        Arc::new(Probe {
            target,
            ips: Vec::new(),
            hosts_line: None,
            outcome,
        })
    });
    let at_api = if host == LB {
        Vec::from_iter(probe.clone())
    } else {
        Vec::new()
    };
    seen.api_probes.extend(at_api.clone());
    seen.clients.push(ProbedEntry {
        entry: Entry {
            origin: Some(Origin::Stdin),
            users: vec![User {
                has_token: true,
                ..User::default()
            }],
            ..Entry::assumed(NAME, address, cas.clone())
        },
        trust: Trust::Roots(cas),
        probe,
        at_api,
        asked: Source::Skipped(String::new()),
    });
}

fn api_tags() -> Value {
    json!({"KubernetesCluster": NAME, "Name": format!("api.{NAME}")})
}
