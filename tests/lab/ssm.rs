//! `fix --via ssm` through the real SDK, against a stand-in that really runs the commands; and
//! with it, the rules for reissuing a node's certificate.

use std::collections::HashMap;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::lab::{self, Lab};
use crate::support::aws::s3_error;
use crate::support::http::Response;
use crate::support::pki::{Ca, Leaf, ec_key, facts, leaks};
use crate::support::{LB, Ran, TlsServer, World, base64, read, write};

const FIX: &str = "fix --yes --only cert --via ssm";
const DONE: &str = "install-certificate done";
const FAILED: &str = "install-certificate failed";
const SKIPPED: &str = "install-certificate skipped";
const KEY_DENIED: &str = "the CA key is denied";

/// Two instances, `i-1` and `i-2`, each a folder and a TLS server that rereads its file.
struct Fleet {
    world: World,
    servers: Vec<TlsServer>,
    /// How the next write on `i-1` goes: `Failed`, or `InProgress` for ever. Or [`KEY_DENIED`].
    trouble: Arc<Mutex<Option<&'static str>>>,
}

impl Fleet {
    fn new(scenario: &str) -> Self {
        let world = World::broken(&format!(
            "kops: 1.30.1, server: lb, entry: ['tls-server-name: kubernetes'], {scenario}"
        ));
        world.aws.state().balancers[0].instances = vec!["i-2".into(), "i-1".into()];
        let fleet = Self {
            servers: vec![TlsServer::start(&[]), TlsServer::start(&[])],
            trouble: Arc::default(),
            world,
        };
        for number in [1, 2] {
            fleet.boot(number, &fleet.world.cluster.ca, 400);
            fleet.manifest(number, &fleet.file(number).display().to_string());
        }
        fleet.world.server.serve_file(fleet.file(2), &fleet.leaf());

        let (root, trouble) = (fleet.world.path(""), Arc::clone(&fleet.trouble));
        let mut runs: HashMap<String, (bool, Value)> = HashMap::new();
        fleet.world.aws.script(move |action, request, _| {
            if *trouble.lock().unwrap() == Some(KEY_DENIED) && request.path.contains("/private/") {
                return Some(s3_error(403, "AccessDenied"));
            }
            let call: Value = serde_json::from_slice(&request.body).ok()?;
            let answer = match action {
                "SendCommand" => {
                    let (instance, script) = (call["InstanceIds"][0].as_str()?, call["Parameters"]["commands"][0].as_str()?);
                    let own = script.replace("/etc/kubernetes/manifests", root.join(instance).to_str()?);
                    let result = match trouble.lock().unwrap().take_if(|_| instance == "i-1" && script.contains("mv -f")) {
                        Some(status) => json!({"Status": status, "StandardErrorContent": "the disk is on fire"}),
                        None => {
                            let ran = Ran::of(Command::new("sh").args(["-c", &own]).env("PATH", lab::path()).current_dir(&root).output().unwrap());
                            let status = if ran.code == 0 { "Success" } else { "Failed" };
                            json!({"Status": status, "StandardOutputContent": ran.stdout, "StandardErrorContent": ran.stderr})
                        }
                    };
                    let id = format!("{:036}", runs.len());
                    runs.insert(id.clone(), (false, result));
                    json!({"Command": {"CommandId": id}})
                }
                "GetCommandInvocation" => {
                    // Every invocation is late: the first look does not find it.
                    let (is_visible, result) = runs.get_mut(call["CommandId"].as_str()?)?;
                    if !std::mem::replace(is_visible, true) {
                        return Some(Response::new(400, json!({"__type": "InvocationDoesNotExist"}).to_string()));
                    }
                    result.clone()
                }
                _ => json!({}),
            };
            Some(Response::new(200, answer.to_string()))
        });
        fleet
    }

    fn leaf(&self) -> Leaf {
        Leaf {
            pem: String::new(),
            key: self.world.cluster.server_key.clone(),
        }
    }

    fn file(&self, number: usize) -> PathBuf {
        self.world.path(&format!("i-{number}/server.crt"))
    }

    fn files(&self) -> [String; 2] {
        [1, 2].map(|number| read(self.file(number)))
    }

    /// The node makes itself a new certificate.
    fn boot(&self, number: usize, ca: &Ca, days: i64) {
        write(
            self.file(number),
            ca.server(&self.world.cluster.default_names(), days, &self.leaf().key)
                .pem
                + &ca.pem,
        );
        self.servers[number - 1].serve_file(self.file(number), &self.leaf());
    }

    fn manifest(&self, number: usize, file: &str) {
        let port = self.servers[number - 1].port;
        write(
            self.world
                .path(&format!("i-{number}/kube-apiserver.manifest")),
            format!("- --secure-port={port}\n- --tls-cert-file={file}\n"),
        );
    }
}

#[test]
fn the_targets_are_repaired_and_undo_skips_one_that_has_rebooted() {
    let Some(_lab) =
        Lab::enter("ssm::the_targets_are_repaired_and_undo_skips_one_that_has_rebooted")
    else {
        return;
    };
    for class in ["Classic", "Network"] {
        let fleet = Fleet::new(&format!("class: {class}"));
        let (world, before) = (&fleet.world, fleet.files());
        world
            .kopsan("plan --only cert --via ssm --out saved.json")
            .exits(2);
        world
            .json(&format!("{FIX} --plan saved.json"))
            .steps(&[DONE, DONE])
            .finds(&["render-stale?"])
            .exits(0);
        assert!(
            fleet
                .files()
                .iter()
                .all(|file| facts(file).names.contains(&LB.to_owned()))
        );
        assert!(
            !world
                .aws
                .state()
                .calls
                .iter()
                .any(|(_, request)| leaks(&world.cluster.ca, &request.body))
        );

        fleet.boot(2, &world.cluster.ca, 400);
        let rebooted = read(fleet.file(2));
        world
            .json("undo --yes")
            .steps(&[SKIPPED, DONE])
            .exits(0)
            .says("as after a reboot");
        assert_eq!(fleet.files(), [before[0].clone(), rebooted]);
    }
}

#[test]
fn a_failure_a_timeout_and_a_server_that_does_not_reload_each_stop_the_repair() {
    let Some(_lab) = Lab::enter(
        "ssm::a_failure_a_timeout_and_a_server_that_does_not_reload_each_stop_the_repair",
    ) else {
        return;
    };
    let fleet = Fleet::new("");
    let (world, before) = (&fleet.world, fleet.files());
    *fleet.trouble.lock().unwrap() = Some("Failed");
    world
        .json(FIX)
        .steps(&[FAILED, SKIPPED])
        .exits(1)
        .says("the disk is on fire");
    *fleet.trouble.lock().unwrap() = Some("InProgress");
    world
        .json(&format!("{FIX} --timeout 1s"))
        .steps(&[FAILED, SKIPPED])
        .exits(1)
        .says("timed out after 12s");
    assert_eq!(world.aws.calls("CancelCommand").len(), 1);

    fleet.servers[0].serve(&[Leaf {
        pem: before[0].clone(),
        ..fleet.leaf()
    }]);
    world
        .json(&format!("{FIX} --reload-timeout 1s"))
        .steps(&[FAILED, SKIPPED])
        .exits(1)
        .says("Its old certificate was put back");
    assert_eq!(fleet.files(), before);
    world.kopsan("undo --yes").says("Nothing to undo");
}

#[test]
fn in_mid_rotation_each_node_keeps_its_own_signer_unless_that_is_distrusted() {
    let Some(_lab) =
        Lab::enter("ssm::in_mid_rotation_each_node_keeps_its_own_signer_unless_that_is_distrusted")
    else {
        return;
    };
    let (fleet, previous) = (Fleet::new(""), Ca::with(ec_key(), |_| {}));
    let world = &fleet.world;
    fleet.boot(1, &previous, -2);
    let keyset = |of_previous: String| {
        let own = &world.cluster.ca;
        let items = format!(
            "  - {{id: '9', publicMaterial: {}, {of_previous}}}\n  - {{id: '2', publicMaterial: {}, privateMaterial: {}}}\n",
            base64(&previous.pem),
            base64(&own.pem),
            base64(own.key_pem()),
        );
        world.put(
            "demo.k8s.local/pki/private/kubernetes-ca/keyset.yaml",
            &format!("spec:\n  primaryId: '2'\n  keys:\n{items}"),
        );
    };
    let key = format!("privateMaterial: {}", base64(previous.key_pem()));
    let plan = || {
        world
            .json("plan --only cert --via ssm --node i-1")
            .steps(&[])
            .exits(2)
    };
    keyset(format!("{key}, distrustTimestamp: '2024-01-01T00:00:00Z'"));
    plan().says("no CA that the cluster trusts signed it");
    keyset("privateMaterial: ''".into());
    plan().says("has no key in the state store");

    keyset(key);
    world
        .json(FIX)
        .steps(&[DONE, DONE])
        .says("replace this node soon");
    for (number, ca) in [(1, &previous), (2, &world.cluster.ca)] {
        write(world.path("signer.crt"), &ca.pem);
        world
            .run(
                "openssl",
                &format!(
                    "verify -CAfile ~/signer.crt -verify_hostname {LB} ~/i-{number}/server.crt"
                ),
            )
            .exits(0);
    }
    assert_eq!(
        (facts(&fleet.files()[0]).not_after - time::OffsetDateTime::now_utc()).whole_days(),
        29
    );
}

#[test]
fn a_node_gets_nothing_signed_or_run_by_what_it_says() {
    let Some(_lab) = Lab::enter("ssm::a_node_gets_nothing_signed_or_run_by_what_it_says") else {
        return;
    };
    let fleet = Fleet::new("");
    let (world, ca) = (&fleet.world, &fleet.world.cluster.ca);
    let (own, fix) = (read(fleet.file(1)), || {
        world.json(&format!("{FIX} --node i-1"))
    });

    fleet.servers[0].serve(&[ca.server(&world.cluster.default_names(), 9, &ec_key())]);
    fix().steps(&[]).exits(2).says("for another key");
    fleet.servers[0].serve_file(fleet.file(1), &fleet.leaf());
    write(
        fleet.file(1),
        ca.server(&["kubelet".into()], 9, &fleet.leaf().key).pem,
    );
    fix()
        .steps(&[])
        .exits(2)
        .says("neither kubernetes.default.svc");

    let key = fleet.leaf().key.serialize_pem();
    write(fleet.file(1), format!("{own}{key}"));
    fix()
        .steps(&[FAILED])
        .exits(1)
        .says("not a file of certificates alone");

    let odd = world.text("i-1/$(>ran);x");
    write(&odd, &own);
    fleet.manifest(1, &odd);
    fix()
        .steps(&[FAILED])
        .exits(1)
        .says("not a plain absolute path");
    assert!(!world.path("ran").exists() && read(&odd) == own);
}

#[test]
fn the_plan_refuses_what_needs_a_ca_key_that_may_not_be_read() {
    let Some(_lab) = Lab::enter("ssm::the_plan_refuses_what_needs_a_ca_key_that_may_not_be_read")
    else {
        return;
    };
    for kops in ["1.20.3", "1.30.1"] {
        let fleet = Fleet::new(&format!("s3: true, kops: {kops}"));
        let plan = || fleet.world.json("plan --only cert --via ssm").exits(2);
        plan().steps(&["install-certificate planned"; 2]);
        *fleet.trouble.lock().unwrap() = Some(KEY_DENIED);
        plan().steps(&[]).says("may not read the CA key");
    }
}
