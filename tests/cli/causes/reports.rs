//! Situations from public reports. Each gets its true cause, and its healthy twin stays quiet.

use rcgen::{CustomExtension, ExtendedKeyUsagePurpose, SanType};

use crate::support::pki::{Ca, ec_key};
use crate::support::{ACM_NAME, TlsServer, World, read, write};

const HOSTED: &str = "kops: 1.30.1, cluster: demo.example.com, class: Network, server: public, \
    resolves: [api.demo.example.com], targets: [healthy]";
const PUBLIC: &str = "api.demo.example.com";
const INTERNAL: &str = "api.internal.demo.example.com";
const CONTROLLER: &str = "kops-controller.internal.demo.example.com";
const NETWORK: &str = "This is the network";

fn hosted(more: &str) -> World {
    World::new(&format!("{HOSTED}, {more}"))
}

#[test]
fn a_load_balancer_with_no_target_is_not_the_network() {
    let check = |more: &str| hosted(&format!("server: lb, {more}")).json("check");
    for silent in [
        "addresses: {lb: 127.0.0.9}",
        "internal: true, addresses: {lb: 127.0.0.9}",
        "class: Classic, served: []",
    ] {
        check(&format!("targets: [], {silent}"))
            .finds(&["endpoint-unreachable"])
            .says("no registered target")
            .says("describe-scaling-activities")
            .never_says(NETWORK);
    }
    check("targets: [], class: Classic, addresses: {lb: 127.0.0.9}")
        .says("no instance behind")
        .never_says(NETWORK);
    check("addresses: {lb: 127.0.0.9}").says(NETWORK);
    check("targets: []").finds(&[]).exits(0);
}

#[test]
fn a_name_that_leads_elsewhere_is_blamed_on_dns() {
    let world = hosted("");
    world.json("check --strict").finds(&[]).exits(0);
    let parked = Ca::other().server(&["parked.example".to_owned()], 90, &ec_key());
    TlsServer::on(&format!("127.0.0.8:{}", world.server.port), &[parked]);
    for (address, finding) in [
        ("127.0.0.9", "endpoint-unreachable"),
        ("127.0.0.8", "ca-mismatch"),
    ] {
        world.dns.set(PUBLIC, &[address]);
        world
            .json("check")
            .finds(&[finding])
            .says(&format!("resolves to {address}"))
            .says("DNS is the cause")
            .advises(&["correct-dns-record", "kopsan fix"]);
    }
    // An API node's own address is no fault.
    hosted(&format!("addresses: {{{PUBLIC}: 127.0.0.2}}"))
        .json("check")
        .finds(&[]);
}

#[test]
fn an_address_that_cannot_be_compared_is_named_and_the_network_is_not_blamed() {
    hosted(&format!(
        "class: absent, aws: [], addresses: {{{PUBLIC}: 127.0.0.9}}"
    ))
    .json("check")
    .says("resolves to 127.0.0.9")
    .advises(&["check-address"]);
    hosted("class: absent, aws: [], server: 'https://127.0.0.9:1'")
        .json("check")
        .advises(&["start-tunnel"]);
}

#[test]
fn workers_that_cannot_find_the_control_plane_are_reported() {
    let address = crate::support::api::Node::new("i-0", "control-plane").address;
    let (placeholder, node, parked) = (
        &["203.0.113.123"][..],
        &[address.as_str()][..],
        &["198.51.100.7"][..],
    );
    let missing = &["worker-bootstrap-missing?"][..];
    for (more, internal, controller, findings, words) in [
        ("", node, node, &[][..], ""),
        (
            "",
            placeholder,
            placeholder,
            &["dns-placeholder"],
            "logs deployment/dns-controller",
        ),
        (
            "",
            node,
            placeholder,
            &["dns-placeholder"],
            "for kops-controller.internal",
        ),
        (
            "dns: Private",
            placeholder,
            node,
            &["dns-placeholder"],
            "for api.internal",
        ),
        ("", &[], &[], missing, "no record for api.internal"),
        (
            "",
            node,
            &[],
            missing,
            "no record for kops-controller.internal",
        ),
        ("", parked, parked, missing, "DNS has 198.51.100.7"),
        ("", node, &["10.9.9.9"], missing, "DNS has 10.9.9.9"),
        // Workers of this kops do not use kops-controller, and dns=none uses neither name.
        ("kops: 1.18.3, class: Classic", node, placeholder, &[], ""),
        ("dns: None", placeholder, placeholder, &[], ""),
        // A private zone cannot be seen from outside, where a wildcard may answer.
        (
            "dns: Private",
            &[],
            &[],
            &[],
            "could not be checked from this machine",
        ),
        (
            "dns: Private",
            parked,
            parked,
            &[],
            "could not be checked from this machine",
        ),
    ] {
        let world = hosted(more);
        world.dns.set(INTERNAL, internal);
        world.dns.set(CONTROLLER, controller);
        let ran = world.json("check").finds(findings).says(words);
        if !findings.is_empty() {
            ran.says("cannot join");
        } else if words.is_empty() {
            ran.never_says("Workers find");
        }
    }
}

#[test]
fn a_placeholder_with_no_control_plane_points_at_its_logs() {
    let world = hosted("class: absent, aws: [], served: []");
    for name in [PUBLIC, INTERNAL, CONTROLLER] {
        world.dns.set(name, &["203.0.113.123"]);
    }
    world
        .json("check")
        .finds(&["dns-placeholder"])
        .says("nodeup")
        .says("journalctl -u kops-configuration")
        .says("/var/log/kube-apiserver.log");
}

#[test]
fn a_deleted_load_balancer_is_made_again() {
    let world = hosted("aws: [], server: lb");
    world.dns.set(&world.cluster.lb, &[]);
    let steps = world.json("check").exits(2).next_steps().join("\n");
    let at = |words| {
        steps
            .find(words)
            .unwrap_or_else(|| panic!("{words} is not in {steps}"))
    };
    assert!(
        at("name-endpoint") < at("kops update cluster")
            && at("kops update cluster") < at("terraform apply")
    );
    assert!(!steps.contains("DNS record"), "{steps}");
    // It works, so the credentials are for another account.
    hosted("aws: []")
        .json("check")
        .exits(0)
        .never_says("terraform apply");
}

#[test]
fn a_current_context_without_an_entry_gets_the_export() {
    let context = |name| {
        format!(
            "contexts:\n- {{name: {name}, context: {{cluster: demo.example.com, user: u}}}}\ncurrent-context: {name}\n"
        )
    };
    let world = hosted("");
    for is_in_folder in [true, false] {
        for kubeconfig in [
            context("demo.example.com"),
            context("prod"),
            "current-context: demo.example.com\n".to_owned(),
        ] {
            write(world.kubeconfig_path(), kubeconfig);
            world
                .json("check")
                .finds(&["kubeconfig-invalid"])
                .says("localhost:8080")
                .advises(&["kops export kubecfg"]);
        }
        if is_in_folder {
            std::fs::remove_dir_all(world.path("work")).unwrap();
            std::fs::create_dir(world.path("work")).unwrap();
            world.unset("KOPS_STATE_STORE");
        }
    }
    write(world.kubeconfig_path(), "current-context: minikube\n");
    world.json("check demo.example.com").finds(&[]).advises(&[]);
}

#[test]
fn a_state_with_hosted_dns_needs_no_load_balancer() {
    for (cluster, findings) in [
        ("demo.example.com", &[][..]),
        ("demo.k8s.local", &["lb-not-found"]),
    ] {
        let world = World::new(&format!(
            "kops: 1.18.3, cluster: {cluster}, class: absent, aws: [], server: absent"
        ));
        world.unset("KOPS_STATE_STORE");
        write(
            world.path("state.json"),
            read(world.path("work/terraform.tfstate")),
        );
        world
            .json("check --terraform ~/state.json --offline")
            .finds(findings);
        // Online, a name that does not resolve is a fault of its own.
        let online = world.json("check --terraform ~/state.json").findings();
        assert_eq!(
            online.contains(&"lb-not-found".to_owned()),
            !findings.is_empty()
        );
    }
    hosted("")
        .json("check mistyped.example.com")
        .finds(&["lb-not-found"]);
}

#[test]
fn verification_is_switched_on_where_the_acm_certificate_covers_the_name() {
    let insecure = "'insecure-skip-tls-verify: true'";
    for (server, entry) in [
        ("public".to_owned(), insecure.to_owned()),
        (
            format!("'https://{ACM_NAME}:@ACM_PORT@'"),
            insecure.to_owned(),
        ),
        (
            "acm".to_owned(),
            format!("{insecure}, 'tls-server-name: {ACM_NAME}'"),
        ),
    ] {
        for class in ["Classic", "Network"] {
            let world = hosted(&format!(
                "acm: true, class: {class}, ca: absent, server: {server}, entry: [{entry}], resolves: [{PUBLIC}, {ACM_NAME}]"
            ));
            let before = world.kubeconfig();
            world
                .json("check")
                .finds(&["insecure-skip-verify"])
                .advises(&["kopsan fix"]);
            world
                .json("fix --yes")
                .steps(&["edit-kubeconfig done"])
                .exits(0);
            assert_eq!(
                world.kubeconfig(),
                before.replace("    insecure-skip-tls-verify: true\n", "")
            );
        }
    }
    let world = hosted(&format!(
        "acm: true, class: Classic, ca: absent, entry: [{insecure}]"
    ));
    write(world.path("roots.pem"), Ca::other().pem);
    world.json("fix --yes").steps(&[]).exits(2);
}

#[test]
fn a_certificate_of_the_right_ca_that_clients_refuse_is_not_of_another_cluster() {
    let world = hosted("");
    let serve = |ca: &Ca, usage: ExtendedKeyUsagePurpose, is_odd: bool| {
        let names = [PUBLIC, INTERNAL, &world.cluster.lb];
        world.server.serve(&[ca.sign(&ec_key(), |params| {
            params.subject_alt_names = names
                .map(|name| SanType::DnsName(name.try_into().unwrap()))
                .into();
            params.extended_key_usages = vec![usage];
            let mut odd = CustomExtension::from_oid_content(&[1, 2, 3, 4], vec![5, 0]);
            odd.set_criticality(is_odd);
            params.custom_extensions.push(odd);
        })]);
    };
    for (usage, is_odd, words) in [
        (
            ExtendedKeyUsagePurpose::ClientAuth,
            false,
            "key usage does not allow serverAuth",
        ),
        (
            ExtendedKeyUsagePurpose::ServerAuth,
            true,
            "unhandled critical extension",
        ),
    ] {
        serve(&world.cluster.ca, usage, is_odd);
        for command in ["check", "fix --yes"] {
            world
                .json(command)
                .finds(&["ca-mismatch"])
                .says(words)
                .never_says("share no CA")
                .never_says("another CA")
                .advises(&["reissue-server-certificate"]);
        }
    }
    serve(&Ca::other(), ExtendedKeyUsagePurpose::ClientAuth, false);
    world
        .json("check")
        .says("unknown authority")
        .never_says("key usage");
    serve(
        &world.cluster.ca,
        ExtendedKeyUsagePurpose::ServerAuth,
        false,
    );
    world.json("check").finds(&[]);
}
