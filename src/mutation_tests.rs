//! No parser panics on damaged input. The damage is seeded, so a failure repeats.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use time::OffsetDateTime;

use crate::files::Input;
use crate::kops::{Render, Spec, Version};
use crate::kubeconfig::{Change, Document, Fields, Kubeconfig, Origin};
use crate::model::{Endpoint, San};
use crate::node::NodeTarget;
use crate::pki::{Certificate, Chain};
use crate::probe::Proxy;
use crate::store::Location;

const KUBECONFIG: &str = "\u{feff}x: &b {server: 'https://é', insecure-skip-tls-verify: yes}\r\nclusters:\n- name: a.k8s.local\n  cluster:\n    \
    <<: [*b]\n    ? tls-server-name\n    : >-\n      n\n    proxy-url: \"http://u:p@[::1]:1\"\n    certificate-authority-data: QUJD # c\n\
    contexts: [{name: c, context: {cluster: a.k8s.local, user: u}}]\nusers:\n- name: u\n  user: {exec: {args: [a]}}\ncurrent-context: c\n";
const SYNTAX: &[u8] = b"\n\r\t -:#&*!|>'\"{}[],?<=$\\0a\xc3\xa9";

/// Where, and what to do there.
fn damage() -> impl Strategy<Value = Vec<(prop::sample::Index, u8, u8)>> {
    let byte = prop_oneof![3 => prop::sample::select(SYNTAX), 1 => any::<u8>()];
    prop::collection::vec((any::<prop::sample::Index>(), 0..20_u8, byte), 1..5)
}

fn damaged(original: impl AsRef<[u8]>, damage: &[(prop::sample::Index, u8, u8)]) -> Vec<u8> {
    let mut bytes = original.as_ref().to_vec();
    for &(place, how, byte) in damage {
        let at = place.index(bytes.len() + 1);
        match how {
            0 => bytes.truncate(at),
            1..7 => drop(bytes.drain(at..bytes.len().min(at + usize::from(how)))),
            7..14 if at < bytes.len() => bytes[at] = byte,
            _ => bytes.insert(at, byte),
        }
    }
    bytes
}

proptest! {
    #![proptest_config(Config { cases: 3000, rng_seed: RngSeed::Fixed(2990), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_damaged_kubeconfig_is_refused_or_edited_reversibly(damage in damage()) {
        let Ok(document) = Document::from_bytes(Origin::Stdin, damaged(KUBECONFIG, &damage)) else { return Ok(()) };
        let document = std::sync::Arc::new(document);
        let kubeconfig = Kubeconfig::new(vec![document.clone()]);
        for entry in kubeconfig.kops_clusters().iter().flat_map(|name| kubeconfig.entries_of(name, None)) {
            let after = Fields { server: "https://new".into(), ..Fields::default() };
            if let Ok(edited) = document.edit(&[Change { entry: entry.name.clone(), before: entry.fields, after: after.clone() }]) {
                prop_assert_eq!(edited.document.fields(&entry.name), Some(after));
                let original = crate::model::Digest::of(&document.text);
                prop_assert!(edited.reversal.restore(&edited.document.text, &original).is_some());
            }
        }
    }

    #[test]
    fn damaged_terraform_is_read_or_refused_by_name(damage in damage(), which in 0..4_usize) {
        let (name, original) = [
            ("kubernetes.tf", include_str!("../fixtures/terraform/hcl1.tf")),
            ("kubernetes.tf.json", include_str!("../fixtures/terraform/kubernetes.tf.json")),
            ("old.tfstate", include_str!("../fixtures/terraform/state-v3.json")),
            ("plan.json", include_str!("../fixtures/terraform/plan-swap.json")),
        ][which];
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join(name), damaged(original, &damage)).unwrap();
        if let Err(error) = crate::terraform::read(&Input::File(folder.path().join(name))) {
            prop_assert!(error.subject.ends_with(name), "{}", error);
        }
    }

    #[test]
    fn a_damaged_certificate_never_verifies(damage in damage()) {
        static ORIGINAL: std::sync::LazyLock<(Vec<u8>, Certificate)> = std::sync::LazyLock::new(|| {
            let mut params = rcgen::CertificateParams::new(["ca".to_owned()]).unwrap();
            params.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
            let ca = rcgen::CertifiedIssuer::self_signed(params, rcgen::KeyPair::generate().unwrap()).unwrap();
            let leaf = rcgen::CertificateParams::new(["a.example".to_owned(), "::1".to_owned()]).unwrap();
            let leaf = leaf.signed_by(&rcgen::KeyPair::generate().unwrap(), &ca).unwrap();
            (leaf.der().to_vec(), Certificate::from_der(ca.der()).unwrap())
        });
        let (der, ca) = &*ORIGINAL;
        let original = Certificate::from_der(der).unwrap();
        Certificate::all_in(&damaged(crate::pki::pem_of([&original]), &damage));
        if let Ok(leaf) = Certificate::from_der(&damaged(der, &damage))
            && (leaf.names != original.names || leaf.key != original.key || leaf.not_after != original.not_after)
        {
            prop_assert!(Chain::from(leaf).path_to(std::slice::from_ref(ca), OffsetDateTime::now_utc()).is_err());
        }
    }

    #[test]
    fn damaged_values_that_are_accepted_read_back_the_same(damage in damage()) {
        let text = |original| String::from_utf8_lossy(&damaged(original, &damage)).into_owned();
        let _ = Spec::parse(&text(include_str!("../fixtures/templates/spec.yaml").replace('@', "")));
        Render::default().add_user_data(&text(include_str!("../fixtures/templates/user-data.sh").replace("@BOOT@", "Tags: [a]")));
        let _ = (Version::parse(&text("v1.25.4-beta.1".into())), text("socks5://u:p%40@[::1]:1".into()).parse::<Proxy>());
        let _ = (text("s3://bucket/prefix/".into()).parse::<Location>(), text("*.Example.com.".into()).parse::<San>());
        if let Ok(endpoint) = text("HTTPS://[2001:db8::1]:8443/".into()).parse::<Endpoint>() {
            prop_assert_eq!(endpoint.to_string().parse(), Ok(endpoint));
        }
        if let Ok(node) = text("ssh://admin@node-1.example:22".into()).parse::<NodeTarget>() {
            prop_assert!(!node.to_string().starts_with('-') && !node.to_string().contains([' ', '$', '\'', '"', '|', '&', '\n']));
        }
    }
}
