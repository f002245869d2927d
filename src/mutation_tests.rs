//! No parser panics on damaged input. The damage is seeded, so a failure repeats.

use std::cell::Cell;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use time::OffsetDateTime;

use crate::kops::{Render, Spec, Version};
use crate::model::{Endpoint, EntryChange, Fields, Location, NodeTarget, Origin, Proxy, San};
use crate::pki::{Certificate, Chain};
use crate::sources::kubeconfig::{Document, Kubeconfig};
use crate::support::files::Input;

const KUBECONFIG: &str = "\u{feff}x: &b {server: 'https://é', insecure-skip-tls-verify: yes}\r\nclusters:\n- name: a.k8s.local\n  cluster:\n    \
    <<: [*b]\n    ? tls-server-name\n    : >-\n      n\n    proxy-url: \"http://u:p@[::1]:1\"\n    certificate-authority-data: QUJD # c\n\
    contexts: [{name: c, context: {cluster: a.k8s.local, user: u}}]\nusers:\n- name: u\n  user: {exec: {args: [a]}}\ncurrent-context: c\n";
const SYNTAX: &[u8] = b"\n\r\t -:#&*!|>'\"{}[],?<=$\\0a\xc3\xa9";

/// Where, what to do there, and with which byte.
type Damage = [(prop::sample::Index, u8, u8)];

fn damage() -> impl Strategy<Value = Vec<(prop::sample::Index, u8, u8)>> {
    let byte = prop_oneof![3 => prop::sample::select(SYNTAX), 1 => any::<u8>()];
    prop::collection::vec((any::<prop::sample::Index>(), 0..20_u8, byte), 1..5)
}

fn damaged(original: impl AsRef<[u8]>, damage: &Damage) -> Vec<u8> {
    let mut bytes = original.as_ref().to_vec();
    for &(position, how, byte) in damage {
        let at = position.index(bytes.len() + 1);
        match how {
            0 => bytes.truncate(at),
            1..7 => drop(bytes.drain(at..bytes.len().min(at + usize::from(how)))),
            7..14 if at < bytes.len() => bytes[at] = byte,
            _ => bytes.insert(at, byte),
        }
    }
    bytes
}

/// `is_accepted` judges one damaged input. A test whose inputs are all refused, or all accepted,
/// has left half of its code untried, and fails.
#[track_caller]
fn try_mutants(cases: u32, is_accepted: impl Fn(&Damage) -> bool) {
    let config = Config {
        cases,
        rng_seed: RngSeed::Fixed(2990),
        failure_persistence: None,
        ..Config::default()
    };
    let accepted = Cell::new(0);
    let result = TestRunner::new(config).run(&damage(), |damage| {
        accepted.set(accepted.get() + u32::from(is_accepted(&damage)));
        Ok(())
    });
    result.unwrap();
    let accepted = accepted.get();
    assert!(
        (cases / 200..cases - cases / 200).contains(&accepted),
        "{accepted} of {cases} were accepted"
    );
}

#[test]
fn a_damaged_kubeconfig_is_refused_or_edited_reversibly() {
    try_mutants(3000, |damage| {
        let Ok(document) = Document::from_bytes(Origin::Stdin, damaged(KUBECONFIG, damage)) else {
            return false;
        };
        let document = std::sync::Arc::new(document);
        let kubeconfig = Kubeconfig::new(vec![document.clone()]);
        let mut is_edited = false;
        for entry in kubeconfig
            .kops_clusters()
            .iter()
            .flat_map(|name| kubeconfig.entries_of(name, None))
        {
            let after = Fields {
                server: "https://new".into(),
                ..Fields::default()
            };
            if let Ok(edited) = document.edit(&[EntryChange {
                entry: entry.name.clone(),
                before: entry.fields,
                after: after.clone(),
            }]) {
                assert_eq!(edited.document.fields(&entry.name), Some(after));
                let original = crate::support::digest::Digest::of(&document.text);
                assert!(
                    edited
                        .reversal
                        .restore(&edited.document.text, &original)
                        .is_some()
                );
                is_edited = true;
            }
        }
        is_edited
    });
}

#[test]
fn damaged_terraform_is_read_or_refused_by_name() {
    let folder = tempfile::tempdir().unwrap();
    for (name, original) in [
        (
            "kubernetes.tf",
            include_str!("../fixtures/terraform/hcl1.tf"),
        ),
        (
            "old.tf",
            include_str!("../fixtures/terraform/syntax/terraform-0.11.tf"),
        ),
        (
            "new.tf",
            include_str!("../fixtures/terraform/syntax/terraform-1.tf"),
        ),
        (
            "kubernetes.tf.json",
            include_str!("../fixtures/terraform/kubernetes.tf.json"),
        ),
        (
            "old.tfstate",
            include_str!("../fixtures/terraform/state-v3.json"),
        ),
        (
            "gce.tfstate",
            include_str!("../fixtures/terraform/clouds/gce.tfstate"),
        ),
        (
            "plan.json",
            include_str!("../fixtures/terraform/plan-swap.json"),
        ),
    ] {
        let path = folder.path().join(name);
        try_mutants(600, |damage| {
            std::fs::write(&path, damaged(original, damage)).unwrap();
            let found = crate::sources::terraform::read(&Input::file(&path));
            std::fs::remove_file(&path).unwrap();
            found
                .inspect_err(|error| assert!(error.subject.ends_with(name), "{error}"))
                .is_ok()
        });
    }
}

#[test]
fn a_damaged_certificate_never_verifies() {
    let mut params = rcgen::CertificateParams::new(["ca".to_owned()]).unwrap();
    params.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
    let issuer =
        rcgen::CertifiedIssuer::self_signed(params, rcgen::KeyPair::generate().unwrap()).unwrap();
    let leaf = rcgen::CertificateParams::new(["a.example".to_owned(), "::1".to_owned()]).unwrap();
    let leaf = leaf
        .signed_by(&rcgen::KeyPair::generate().unwrap(), &issuer)
        .unwrap();
    let (original, cas) = (
        Certificate::from_der(leaf.der()).unwrap(),
        [Certificate::from_der(issuer.der()).unwrap()],
    );
    let verifies = |leaf: Certificate| {
        Chain::from(leaf)
            .path_to(&cas, OffsetDateTime::now_utc())
            .is_ok()
    };
    assert!(verifies(original.clone()));
    try_mutants(3000, |damage| {
        Certificate::all_in(&damaged(crate::pki::pem_of([&original]), damage));
        let Ok(leaf) = Certificate::from_der(&damaged(leaf.der(), damage)) else {
            return false;
        };
        if leaf.names != original.names
            || leaf.key != original.key
            || leaf.not_after != original.not_after
        {
            assert!(!verifies(leaf));
        }
        true
    });
}

fn damaged_text(original: &str, damage: &Damage) -> String {
    String::from_utf8_lossy(&damaged(original, damage)).into_owned()
}

#[test]
fn damaged_files_of_kops_are_read_or_refused() {
    let spec = include_str!("../fixtures/templates/spec.yaml")
        .replace("@API@", "{}")
        .replace('@', "");
    try_mutants(3000, |damage| {
        Spec::parse(&damaged_text(&spec, damage)).is_ok()
    });
    let boot = "cat > conf/kube_env.yaml << '__EOF_KUBE_ENV'\nConfigBase: s3://kops-state/demo\nTags: [a]\n__EOF_KUBE_ENV";
    let script = include_str!("../fixtures/templates/user-data.sh")
        .replace("@BOOT@", boot)
        .replace('@', "");
    try_mutants(3000, |damage| {
        Render::cluster_of_user_data(&damaged_text(&script, damage)).is_some()
    });
    try_mutants(3000, |damage| {
        Version::parse(&damaged_text("v1.25.4-beta.1", damage)).is_some()
    });
}

#[test]
fn damaged_flags_are_refused_or_read_back_the_same() {
    try_mutants(3000, |damage| {
        damaged_text("socks5://u:p%40@[::1]:1", damage)
            .parse::<Proxy>()
            .is_ok()
    });
    try_mutants(3000, |damage| {
        damaged_text("s3://bucket/prefix/", damage)
            .parse::<Location>()
            .is_ok()
    });
    try_mutants(3000, |damage| {
        damaged_text("*.Example.com.", damage)
            .parse::<San>()
            .is_ok()
    });
    try_mutants(3000, |damage| {
        let endpoint = damaged_text("HTTPS://[2001:db8::1]:8443/", damage).parse::<Endpoint>();
        endpoint
            .inspect(|endpoint| assert_eq!(endpoint.to_string().parse().as_ref(), Ok(endpoint)))
            .is_ok()
    });
    try_mutants(3000, |damage| {
        let Ok(node) = damaged_text("ssh://admin@node-1.example:22", damage).parse::<NodeTarget>()
        else {
            return false;
        };
        let node = node.to_string();
        assert!(!node.starts_with('-') && !node.contains([' ', '$', '\'', '"', '|', '&', '\n']));
        true
    });
}
