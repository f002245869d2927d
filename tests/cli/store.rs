//! The state store: its three key store formats, and S3 as kops uses it.

use crate::support::aws::{FakeAws, etag, s3_error, signature};
use crate::support::http::Response;
use crate::support::pki::{Ca, ec_key, facts};
use crate::support::{LB, World, base64, write};

const MASTER: &str = "demo.k8s.local/pki/issued/master";
const STORED: [&str; 1] = ["store-certificate done"];

#[test]
fn the_reissued_certificate_has_a_kops_style_id_and_joins_the_bundle() {
    let world = World::broken("");
    let before = world.store();
    world.json("fix --yes --only cert").steps(&STORED);
    let (id, bundle) = (
        facts(&world.stored()).serial,
        format!("{MASTER}/keyset.yaml"),
    );
    let made =
        time::OffsetDateTime::from_unix_timestamp_nanos(id.parse::<i128>().unwrap() >> 32).unwrap();
    assert_eq!(made.year(), time::OffsetDateTime::now_utc().year());
    let mut expected = before.clone();
    let item = format!(
        "  - id: \"{id}\"\n    publicMaterial: {}\n  type:",
        base64(world.stored())
    );
    expected.extend([
        (format!("{MASTER}/{id}.crt"), world.stored()),
        (bundle.clone(), before[&bundle].replace("  type:", &item)),
    ]);
    assert_eq!(world.store(), expected);
}

#[test]
fn ids_compare_as_big_numbers_and_a_loose_file_alone_does_not_count() {
    let world = World::broken("kops: 1.6.2");
    let good = world.cluster.certificate(&Default::default()).pem;
    world.put(&format!("{MASTER}/9.crt"), &good);
    world.put(
        &format!("{MASTER}/{}.crt", "9".repeat(36)),
        &world.store()[&format!("{MASTER}/6500000000000000000000000001.crt")],
    );
    world.json("fix --yes --only cert").steps(&STORED);
    assert!(
        world
            .store()
            .contains_key(&format!("{MASTER}/1{}.crt", "0".repeat(36)))
    );

    let world = World::broken("kops: 1.10.1");
    world.put(&format!("{MASTER}/6600000000000000000000000001.crt"), &good);
    world
        .json("check --offline")
        .finds(&["san-missing", "server-unresolvable"]);
}

#[test]
fn a_primary_that_is_not_for_the_newest_key_is_refused() {
    let world = World::broken("kops: 1.6.2");
    world.put(
        "demo.k8s.local/pki/private/master/6600000000000000000000000001.key",
        "",
    );
    let store = world.store();
    world
        .json("fix --yes")
        .steps(&["edit-kubeconfig done"])
        .finds(&["san-missing"])
        .exits(2)
        .says("has no certificate");
    assert_eq!(world.store(), store);
}

#[test]
fn the_reissued_certificate_follows_the_store_and_not_the_server() {
    let world = World::broken("");
    let old = facts(&world.stored());
    world.server.serve(&[world
        .cluster
        .ca
        .server(&world.cluster.default_names(), 99, &ec_key())]);
    world.json("fix --yes --only cert").steps(&STORED);
    assert_eq!(facts(&world.stored()).key, old.key);
}

#[test]
fn a_stored_certificate_of_another_ca_is_refused() {
    World::broken("stored: {lb: false, ca: other}")
        .json("fix --yes --only cert")
        .steps(&[])
        .exits(2)
        .says("no CA that the cluster trusts signed it");
}

#[test]
fn s3_writes_are_conditional_encrypted_and_sent_to_the_buckets_region() {
    let world = World::broken("s3: true");
    world.aws.state().bucket_region = "eu-north-1".into();
    world.aws.state().page_size = 1;
    world.set("KOPS_STATE_S3_ACL", " bucket-owner-full-control\n");
    world.json("fix --yes --only cert").steps(&STORED);
    let [loose, bundle] = world.aws.calls("PutObject").try_into().unwrap();
    assert!(
        loose.path.ends_with(".crt")
            && loose.headers["if-none-match"] == "*"
            && bundle.headers.contains_key("if-match")
    );
    for put in [loose, bundle] {
        let sent = [
            &*signature(&put).1,
            &put.headers["x-amz-server-side-encryption"],
            &put.headers["x-amz-acl"],
        ]
        .map(str::to_owned);
        assert_eq!(sent, ["eu-north-1", "AES256", "bucket-owner-full-control"]);
    }
}

#[test]
fn another_accounts_bucket_with_default_encryption_is_written_without_the_header() {
    let world = World::broken("s3: true");
    world.aws.state().bucket_region = "eu-north-1".into();
    world.aws.state().has_default_encryption = true;
    world.aws.script(|action, _, _| {
        (action == "GetBucketLocation").then(|| s3_error(403, "AccessDenied"))
    });
    world.json("fix --yes --only cert").steps(&STORED);
    let has = |header| {
        world
            .aws
            .calls("PutObject")
            .iter()
            .any(|put| put.headers.contains_key(header))
    };
    assert!(!has("x-amz-server-side-encryption") && !has("x-amz-acl"));
}

#[test]
fn s3_endpoint_gets_its_own_credentials() {
    let (world, other) = (World::broken("s3: true"), FakeAws::start());
    other.state().objects = std::mem::take(&mut world.aws.state().objects);
    world.set("S3_ENDPOINT", &other.url);
    world
        .kopsan("check --state s3://kops-state")
        .exits(1)
        .says("S3_ACCESS_KEY_ID");
    world.set("S3_ACCESS_KEY_ID", "minio");
    world.set("S3_SECRET_ACCESS_KEY", "secret");
    world.json("fix --yes --only cert").steps(&STORED);
    assert!(
        other
            .state()
            .calls
            .iter()
            .all(|(_, request)| signature(request).0 == "minio")
    );
}

#[test]
fn a_key_store_outside_the_config_base_is_followed() {
    let world = World::broken("s3: true");
    for (path, text) in world.store() {
        world.aws.state().objects.remove(&path);
        world.put(
            &path.replace("demo.k8s.local/pki/", "keys/"),
            &text.replace("kops-state/demo.k8s.local/pki", "kops-state/keys"),
        );
    }
    world.json("fix --yes --only cert").steps(&STORED);
    assert!(
        world
            .aws
            .calls("PutObject")
            .iter()
            .all(|put| put.path.starts_with("/kops-state/keys/issued/master/"))
    );
}

#[test]
fn check_and_plan_need_no_access_to_private_keys() {
    for kops in ["1.6.2", "1.10.1", "1.20.3", "1.25.4"] {
        let world = World::broken(&format!("s3: true, kops: {kops}"));
        let is_private = |request: &crate::support::http::Request| {
            format!("{} {:?}", request.path, request.form).contains("private")
        };
        world.aws.script(move |_, request, _| {
            is_private(request).then(|| s3_error(403, "AccessDenied"))
        });
        assert!(
            world
                .json("check --state s3://kops-state")
                .exits(2)
                .cluster()["identity"]["ca_sha256"]
                .is_string()
        );
        assert!(
            !world
                .aws
                .state()
                .calls
                .iter()
                .any(|(_, request)| is_private(request))
        );
        world
            .json("plan --state s3://kops-state")
            .exits(2)
            .says("edit-kubeconfig");
    }
}

#[test]
fn a_keyset_in_mid_rotation_gives_its_trusted_cas_with_the_primary_first() {
    let world = World::new("kops: 1.25.4, ca: absent, entry: ['insecure-skip-tls-verify: true']");
    std::fs::remove_dir_all(world.path("store/demo.k8s.local/igconfig")).unwrap();
    let (own, next, distrusted) = (&world.cluster.ca.pem, Ca::other().pem, Ca::other().pem);
    let item = |id, pem: &str, more| {
        format!(
            "  - {{id: '{id}', publicMaterial: {}{more}}}\n",
            base64(pem)
        )
    };
    let items = [
        item(1, own, ""),
        item(2, &next, ""),
        item(
            3,
            &distrusted,
            ", distrustTimestamp: '2024-01-01T00:00:00Z'",
        ),
    ];
    world.put(
        "demo.k8s.local/pki/private/kubernetes-ca/keyset.yaml",
        &format!("spec:\n  primaryId: '1'\n  keys:\n{}", items.concat()),
    );
    world.json("fix --yes").exits(0);
    assert!(world.kubeconfig().contains(&base64(format!("{own}{next}"))));
}

#[test]
fn the_store_is_found_as_kops_finds_it_or_through_terraform() {
    let world = World::broken("s3: true, kops: 1.25.4");
    world.unset("KOPS_STATE_STORE");
    assert_eq!(
        world.json("check").cluster()["identity"]["store"],
        "s3://kops-state"
    );
    assert_eq!(world.json("check --no-aws").source("store"), "skipped");

    let world = World::broken("");
    world.unset("KOPS_STATE_STORE");
    write(
        world.path("home/.kops.yaml"),
        format!("kops_state_store: file://{}/\n", world.text("store")),
    );
    assert_eq!(
        world.json("check").cluster()["identity"]["store"],
        world.text("store")
    );
    world
        .kopsan("check --state ../store/demo.k8s.local")
        .exits(1)
        .says("top folder");
}

#[test]
fn leftover_node_configurations_are_no_alarm() {
    let world = World::new("kops: 1.30.1");
    for stale in ["master/master-a", "control-plane/deleted"] {
        world.put(
            &format!("demo.k8s.local/igconfig/{stale}/nodeupconfig.yaml"),
            "ClusterName: demo.k8s.local\n",
        );
    }
    world.put("demo.k8s.local/instancegroup/master-a", "");
    world.json("check --strict").finds(&[]);
}

#[test]
fn a_damaged_store_file_is_named() {
    let world = World::new("");
    world.put(&format!("{MASTER}/keyset.yaml"), "spec: [");
    world
        .kopsan(&format!("check --state ~/store --endpoint {LB} --offline"))
        .exits(1)
        .says("issued/master/keyset.yaml: this file is not as kops writes it");
}

#[test]
fn other_clouds_schemes_are_s3_at_s3_endpoint_and_keep_their_names() {
    for scheme in ["do", "hos", "scw", "linode"] {
        let (world, other) = (World::broken("s3: true"), FakeAws::start());
        other.state().objects = std::mem::take(&mut world.aws.state().objects);
        let (before, url) = (
            other.state().objects.clone(),
            format!("{scheme}://kops-state"),
        );
        world
            .kopsan(&format!("check --state {url}"))
            .exits(1)
            .says("needs S3_ENDPOINT");
        assert!(world.aws.calls("GetBucketLocation").is_empty());

        world.set("KOPS_STATE_STORE", &url);
        world.set("S3_ENDPOINT", &other.url);
        world.set("S3_ACCESS_KEY_ID", "theirs");
        world.set("S3_SECRET_ACCESS_KEY", "secret");
        let ran = world.json("fix --yes --only cert").steps(&STORED);
        assert_eq!(ran.cluster()["identity"]["store"], url);
        for put in other.calls("PutObject") {
            assert_eq!(signature(&put), ("theirs".into(), "us-east-1".into()));
            let is_aws_only =
                |name: &String| name.contains("encryption") || name.contains("checksum");
            assert!(!put.headers.keys().any(is_aws_only), "{:?}", put.headers);
        }
        world
            .json("undo --yes")
            .steps(&STORED)
            .says(&format!("{url}/{MASTER}"));
        assert_eq!(other.state().objects, before);
    }
}

#[test]
fn a_store_on_gce_or_azure_is_refused_with_the_way_round() {
    let world = World::broken("");
    for url in ["gs://kops-state", "azureblob://account/kops-state"] {
        world
            .kopsan(&format!("check --state {url}"))
            .exits(1)
            .says("pass --ca-cert, --ca-key and --via ssh");
        world.set("KOPS_STATE_STORE", url);
        let ran = world
            .json("plan")
            .says("pass --ca-cert, --ca-key and --via ssh");
        assert_eq!(
            ran.steps(&["edit-kubeconfig planned"]).source("store"),
            "skipped"
        );
    }
}

#[test]
fn a_store_that_matches_only_a_bare_etag_is_still_written_conditionally() {
    for is_overtaken in [false, true] {
        let world = World::broken("s3: true");
        world.aws.script(move |action, request, state| {
            let wanted = request
                .headers
                .get("if-match")
                .filter(|_| action == "PutObject")?;
            let key = request.path.splitn(3, '/').last()?;
            let stored = state.objects.get_mut(key)?;
            if is_overtaken {
                stored.extend(b"# written by kops\n");
            }
            if wanted != etag(stored).trim_matches('"') {
                return Some(s3_error(412, "PreconditionFailed"));
            }
            stored.clone_from(&request.body);
            Some(Response::new(200, ""))
        });
        let before = world.store();
        let status = if is_overtaken { "failed" } else { "done" };
        world.json("fix --yes").steps(&[
            "edit-kubeconfig done",
            &format!("store-certificate {status}"),
        ]);
        let bundle = "demo.k8s.local/pki/issued/master/keyset.yaml";
        assert_eq!(
            world.store()[bundle].starts_with(&before[bundle]),
            is_overtaken
        );
        let is_conditional = |name: &String| name == "if-match" || name == "if-none-match";
        let puts = world.aws.calls("PutObject");
        assert!(
            puts.iter()
                .all(|put| put.headers.keys().any(is_conditional))
        );
        if !is_overtaken {
            world.kopsan("undo --yes").exits(0);
            assert_eq!(world.store(), before);
        }
    }
}
