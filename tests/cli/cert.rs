//! `cert inspect` and `cert issue`.

use crate::support::pki::{Ca, ec_key, facts};
use crate::support::{LB, World, read, snapshot, write};

const ISSUE: &str = "cert issue --ca-cert ca.crt --ca-key ca.key";

fn with_files() -> World {
    let world = World::broken("");
    let ca = &world.cluster.ca;
    for (name, text) in [
        ("ca.crt", ca.pem.clone()),
        ("ca.key", ca.key_pem()),
        ("old.crt", world.stored() + &ca.pem),
    ] {
        write(world.path("work").join(name), text);
    }
    world
}

#[test]
fn inspect_reads_a_file_stdin_or_a_server() {
    let world = with_files();
    write(
        world.path("work/old.der"),
        pem::parse(world.stored()).unwrap().contents(),
    );
    for source in ["old.crt", "old.der", "-", &world.cluster.url(LB)] {
        let ran = world
            .piped(
                &format!("cert inspect {source} --output json"),
                format!("\u{feff}{}", world.stored()),
            )
            .exits(0);
        let listing: serde_json::Value = serde_json::from_str(&ran.stdout).unwrap();
        assert_eq!(
            listing["certificates"][0]["sans"],
            serde_json::json!(world.cluster.default_names())
        );
    }
    world
        .kopsan("cert inspect ca.key")
        .exits(1)
        .says("ca.key: holds no certificate");
    world
        .kopsan("cert inspect missing.crt")
        .exits(1)
        .says("missing.crt");
}

#[test]
fn from_keeps_the_key_the_subject_and_the_chain() {
    let world = with_files();
    world.piped(&format!("cert issue --ca-cert ca.crt --ca-key - --from old.crt --san {LB},::1 --san kubernetes --out new.crt"), world.cluster.ca.key_pem()).exits(0).says(&format!("+ {LB}"));
    let (old, new) = (
        facts(&world.stored()),
        facts(&read(world.path("work/new.crt"))),
    );
    assert_eq!(
        (&new.key, &new.subject, new.not_after, new.names.len()),
        (&old.key, &old.subject, old.not_after, old.names.len() + 2)
    );
    assert!(read(world.path("work/new.crt")).ends_with(&world.cluster.ca.pem));
}

#[test]
fn renewal_never_passes_the_ca() {
    let world = with_files();
    let ca = Ca::with(ec_key(), |ca| {
        ca.not_after = time::OffsetDateTime::now_utc() + time::Duration::days(50)
    });
    for (name, text) in [
        ("ca.crt", ca.pem.clone()),
        ("ca.key", ca.key_pem()),
        (
            "old.crt",
            ca.server(&world.cluster.default_names(), -1, &ec_key()).pem,
        ),
    ] {
        write(world.path("work").join(name), text);
    }
    world
        .kopsan(&format!("{ISSUE} --from old.crt --out old.crt"))
        .exits(0);
    assert_eq!(
        facts(&read(world.path("work/old.crt"))).not_after,
        facts(&ca.pem).not_after
    );
}

#[test]
fn without_from_it_makes_a_private_key_and_warns() {
    let world = with_files();
    world
        .kopsan(&format!(
            "{ISSUE} --cluster demo.k8s.local --out new.crt --key-out new.key"
        ))
        .exits(0)
        .says("service-account tokens")
        .never_says("PRIVATE");
    let new = facts(&read(world.path("work/new.crt")));
    assert!(
        world
            .cluster
            .default_names()
            .iter()
            .all(|name| new.names.contains(name))
    );
    let key = rcgen::KeyPair::from_pem(&read(world.path("work/new.key"))).unwrap();
    assert_eq!(rcgen::PublicKeyData::subject_public_key_info(&key), new.key);
    #[cfg(unix)]
    assert_eq!(
        std::os::unix::fs::MetadataExt::mode(&world.path("work/new.key").metadata().unwrap())
            & 0o777,
        0o600
    );
}

#[test]
fn it_signs_only_for_an_api_server_and_overwrites_no_key() {
    let world = with_files();
    let (ca, names) = (&world.cluster.ca, world.cluster.default_names());
    for (name, text) in [
        ("wrong.key", Ca::other().key_pem()),
        ("foreign.crt", Ca::other().server(&names, 9, &ec_key()).pem),
        ("client.crt", ca.admin(9).pem),
        (
            "kubelet.crt",
            ca.server(&["node-1".into()], 9, &ec_key()).pem,
        ),
    ] {
        write(world.path("work").join(name), text);
    }
    let files = snapshot(world.path("work"));
    for (words, cause) in [
        (
            "cert issue --ca-cert ca.crt --ca-key wrong.key --from old.crt --out x".to_owned(),
            "does not match",
        ),
        (
            format!("{ISSUE} --from foreign.crt --out x"),
            "unknown authority",
        ),
        (
            format!("{ISSUE} --from client.crt --out x"),
            "not serverAuth alone",
        ),
        (
            format!("{ISSUE} --from kubelet.crt --out x"),
            "neither kubernetes.default.svc",
        ),
        (
            format!("{ISSUE} --from ca.crt --out x"),
            "it is a CA certificate",
        ),
        (
            format!("{ISSUE} --from old.crt --out ca.key"),
            "something other than",
        ),
        (
            format!("{ISSUE} --from old.crt --out ca.crt"),
            "something other than",
        ),
        (
            format!("{ISSUE} --from old.crt --san 'https://a b/' --out x"),
            "not a host name",
        ),
        (
            format!("{ISSUE} --cluster a.k8s.local --out x --key-out ca.key"),
            "already exists",
        ),
    ] {
        world.kopsan(&words).exits(1).says(cause);
    }
    assert_eq!(snapshot(world.path("work")), files);
}
