//! The Secrets of Cluster API, Flux and Argo CD, on a real API server.

use std::collections::BTreeMap;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::lab::{Lab, MOTO_LB};
use crate::support::http::Response;
use crate::support::pki::Ca;
use crate::support::{BROKEN, Cluster, Ran, TOKEN, TlsServer, base64, read, snapshot, write};

const DONE: &str = "edit-kubeconfig done";
const BROKEN_SERVER: &str = "https://api.demo.k8s.local";
const INTERNAL: &str = "api.internal.demo.k8s.local";

type Data = BTreeMap<String, String>;

/// The API server holds the Secrets, and is also the cluster that they are for.
fn management(lab: &Lab) -> Cluster {
    let cluster = lab.cluster(&format!("{BROKEN}, kops: 1.30.1"));
    lab.api_server(&cluster, &cluster.certificate(&cluster.scenario.stored));
    cluster.write_terraform(&lab.path("work"));
    write(
        lab.path("home/.kube/config"),
        cluster
            .kubeconfig()
            .replace(BROKEN_SERVER, "https://127.0.0.1"),
    );
    cluster
}

fn create(lab: &Lab, secrets: &[(&str, Value)]) {
    let secret = |(name, data): &(&str, Value)| {
        let labels = name
            .starts_with("argo")
            .then(|| json!({"argocd.argoproj.io/secret-type": "cluster"}));
        let metadata = json!({"name": name, "labels": labels});
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data, "immutable": *name == "immutable"}).to_string()
    };
    write(
        lab.path("secrets.json"),
        secrets.iter().map(secret).collect::<String>(),
    );
    lab.admin("127.0.0.1", "create -f ~/secrets.json").exits(0);
}

/// Every Secret's data, by its name.
fn stored(lab: &Lab) -> BTreeMap<String, Data> {
    let list: Value =
        serde_json::from_str(&lab.admin("127.0.0.1", "get secrets -o json").stdout).unwrap();
    let decoded = |(key, value): (&String, &Value)| {
        let bytes = BASE64_STANDARD.decode(value.as_str().unwrap()).unwrap();
        (key.clone(), String::from_utf8(bytes).unwrap())
    };
    let secret = |item: &Value| {
        let data = item["data"].as_object().unwrap().iter().map(decoded);
        (
            item["metadata"]["name"].as_str().unwrap().to_owned(),
            data.collect(),
        )
    };
    list["items"]
        .as_array()
        .unwrap()
        .iter()
        .map(secret)
        .collect()
}

fn run(lab: &Lab, command: &str, secrets: &[&str]) -> Ran {
    let flags: String = secrets
        .iter()
        .map(|name| format!(" --kubeconfig-secret default/{name}"))
        .collect();
    lab.json(&format!("{command} --no-aws --timeout 30s{flags}"))
}

/// Connects as Argo CD would. It passes these values to client-go, as kubectl does with its flags.
fn connect_as_argo_cd(lab: &Lab, data: &Data) -> Ran {
    let config: Value = serde_json::from_str(&data["config"]).unwrap();
    let text = |pointer| {
        config
            .pointer(pointer)
            .and_then(Value::as_str)
            .unwrap_or_default()
    };
    write(
        lab.path("argo.crt"),
        BASE64_STANDARD
            .decode(text("/tlsClientConfig/caData"))
            .unwrap(),
    );
    lab.kubectl(&format!(
        "--kubeconfig=/dev/null --server={} --tls-server-name={} --certificate-authority=~/argo.crt --token={} get --raw /api",
        data["server"], text("/tlsClientConfig/serverName"), text("/bearerToken")
    ))
}

#[test]
fn secrets_of_every_form_are_repaired_and_restored() {
    let Some(lab) = Lab::enter("pod::secrets::secrets_of_every_form_are_repaired_and_restored")
    else {
        return;
    };
    let cluster = management(&lab);
    let (kubeconfig, ca) = (cluster.kubeconfig(), base64(&cluster.ca.pem));
    let argo = |config: String| json!({"name": "production", "server": BROKEN_SERVER, "config": config, "project": "web"});
    let by_hand = format!(
        "{{\r\n\t\"tlsClientConfig\": {{\r\n\t\t\"caData\": \"{ca}\",\r\n\t\t\"serverName\": \"\"\r\n\t}},\r\n\t\"bearerToken\": \"{TOKEN}\"\r\n}}\r\n"
    );
    let foreign = kubeconfig.replace(&ca, &base64(Ca::other().pem));
    create(
        &lab,
        &[
            ("capi", json!({"value": kubeconfig, "other": "kept"})),
            (
                "flux",
                json!({"value.yaml": format!("# Flux\n{kubeconfig}")}),
            ),
            (
                "custom",
                json!({"admin.conf": kubeconfig, "value": "not a kubeconfig"}),
            ),
            (
                "argo",
                argo(format!(
                    r#"{{"bearerToken":"{TOKEN}","tlsClientConfig":{{"insecure":false,"caData":"{ca}"}}}}"#
                )),
            ),
            ("argo-by-hand", argo(by_hand.clone())),
            (
                "argo-insecure",
                argo(format!(
                    r#"{{"bearerToken": "{TOKEN}", "tlsClientConfig": {{"insecure": true}}}}"#
                )),
            ),
            (
                "argo-damaged",
                argo(format!(r#"{{"bearerToken": "{TOKEN}""#)),
            ),
            ("immutable", json!({"value": kubeconfig})),
            ("foreign", json!({"value": foreign})),
        ],
    );
    let before = stored(&lab);
    let all = [
        "capi",
        "flux",
        "custom",
        "argo",
        "argo-by-hand",
        "argo-insecure",
        "capi",
    ];
    let flags = "--secret-key admin.conf --ca-cert ~/ca.crt";

    let plan = run(&lab, &format!("plan {flags}"), &all)
        .steps(&["edit-kubeconfig planned"; 6])
        .exits(2);
    for step in plan.cluster()["steps"].as_array().unwrap() {
        let warns = step["warning"].to_string().contains("Applications");
        assert_eq!(warns, step["target"].to_string().contains("argo"), "{step}");
    }
    assert_eq!(stored(&lab), before);
    connect_as_argo_cd(&lab, &before["argo"]).exits(1);

    run(&lab, &format!("fix --yes {flags}"), &all)
        .steps(&[DONE; 6])
        .exits(0)
        .never_says(TOKEN);
    let (after, mut expected) = (stored(&lab), before.clone());
    let server = format!("https://{MOTO_LB}");
    let mut expect = |name: &str, key: &str, old: &str, new: &str| {
        let value = expected.get_mut(name).unwrap().get_mut(key).unwrap();
        *value = value.replace(old, new);
    };
    for (name, key) in [
        ("capi", "value"),
        ("flux", "value.yaml"),
        ("custom", "admin.conf"),
    ] {
        expect(
            name,
            key,
            BROKEN_SERVER,
            &format!("{server}\n    tls-server-name: {INTERNAL}"),
        );
        write(lab.path("repaired"), &after[name][key]);
        lab.kubectl("--kubeconfig ~/repaired get --raw /api")
            .exits(0);
    }
    for (name, old, new) in [
        (
            "argo",
            "\"}}",
            format!(r#"","serverName":"{INTERNAL}"}}}}"#),
        ),
        (
            "argo-by-hand",
            r#""serverName": """#,
            format!(r#""serverName": "{INTERNAL}""#),
        ),
        (
            "argo-insecure",
            r#""insecure": true"#,
            format!(r#""caData": "{ca}", "serverName": "{INTERNAL}""#),
        ),
    ] {
        expect(name, "server", BROKEN_SERVER, &server);
        expect(name, "config", old, &new);
        connect_as_argo_cd(&lab, &after[name]).exits(0);
    }
    assert_eq!(after, expected);
    run(&lab, &format!("fix --yes {flags}"), &all)
        .steps(&[])
        .exits(0);
    assert!(
        snapshot(lab.path("home/.local"))
            .keys()
            .all(|path| !read(path).contains(TOKEN))
    );

    // The user has moved on to another context, and one token was rotated meanwhile.
    lab.kubectl("config set current-context elsewhere").exits(0);
    let rotated = |data: &Data| data["config"].replace(TOKEN, "rotated");
    let patch = |config: String| {
        write(
            lab.path("patch.json"),
            json!({"stringData": {"config": config}}).to_string(),
        );
        lab.admin("127.0.0.1", "patch secret argo --patch-file ~/patch.json")
            .exits(0);
    };
    patch(rotated(&after["argo"]));
    lab.json("undo --yes --timeout 30s")
        .steps(&[DONE; 6])
        .exits(0);
    assert_eq!(stored(&lab)["argo"]["config"], rotated(&before["argo"]));
    patch(before["argo"]["config"].clone());
    assert_eq!(stored(&lab), before);
    lab.kubectl("config use-context demo.k8s.local").exits(0);

    // One Secret's failure does not stop those after it.
    for (failing, steps, code, message) in [
        (
            "immutable",
            &["edit-kubeconfig failed", DONE][..],
            1,
            "immutable",
        ),
        (
            "missing",
            &[DONE],
            1,
            "Secret default/missing: it was not found",
        ),
        ("argo-damaged", &[DONE], 1, "is not a JSON object"),
        ("custom", &[DONE], 1, "not a usable kubeconfig"),
        (
            "foreign",
            &[DONE],
            2,
            "Secret default/foreign is not edited",
        ),
    ] {
        run(&lab, "fix --yes", &[failing, "flux"])
            .steps(steps)
            .exits(code)
            .says(message)
            .never_says(TOKEN);
        run(&lab, "check", &["flux", failing]).exits(if failing == "immutable" { 2 } else { code });
        lab.json("undo --yes --timeout 30s").steps(&[DONE]);
    }
    run(&lab, "fix --yes --secret-key mistyped", &["capi"])
        .exits(1)
        .says("no Secret that was read has the key");
    assert_eq!(stored(&lab), before);
}

#[test]
fn every_kubeconfig_that_kubectl_loads_reaches_the_secret() {
    let Some(lab) =
        Lab::enter("pod::secrets::every_kubeconfig_that_kubectl_loads_reaches_the_secret")
    else {
        return;
    };
    let cluster = management(&lab);
    create(&lab, &[("capi", json!({"value": cluster.kubeconfig()}))]);
    let path = lab.path("home/.kube/config");
    let (clean, ca, token) = (
        read(&path),
        base64(&cluster.ca.pem),
        format!("token: {TOKEN}"),
    );
    write(lab.path("home/.kube/files/ca.crt"), &cluster.ca.pem);
    write(lab.path("home/.kube/files/token"), format!("{TOKEN}\n"));
    let credential = json!({"apiVersion": "client.authentication.k8s.io/v1beta1", "kind": "ExecCredential", "status": {"token": TOKEN}});
    write(
        lab.path("home/.kube/files/login"),
        format!("#!/bin/sh\necho '{credential}'\n"),
    );
    lab.sh("chmod +x ../home/.kube/files/login");
    let replaced = |old: &str, new: &str| {
        assert!(clean.contains(old), "{old}");
        clean.replacen(old, new, 1).into_bytes()
    };
    let unused = |list: &str, item: &str| {
        replaced(&format!("\n{list}:\n"), &format!("\n{list}:\n- {item}\n"))
    };
    let utf16 = format!("\u{feff}{clean}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let variants = [
        unused("contexts", "{name: unused, context: {}}"),
        unused(
            "contexts",
            "{name: unused, context: {namespace: a, cluster: null}}",
        ),
        unused("contexts", "{context: {cluster: a}}"),
        unused(
            "clusters",
            "{name: unused, cluster: {extensions: [{name: a}]}}",
        ),
        unused("clusters", "{cluster: {}}"),
        unused(
            "users",
            "{name: unused, user: {auth-provider: {config: null}}}",
        ),
        unused(
            "users",
            "{name: unused, user: {exec: {interactiveMode: '', provideClusterInfo: null}}}",
        ),
        replaced(
            &token,
            &format!(
                "{token}\n    tokenFile: ''\n    username: ''\n    client-key-data: ''\n    as: ''\n    exec: null"
            ),
        ),
        replaced(&token, &format!("token: old\n    {token}")),
        replaced(
            &token,
            &format!("<<: {{{token}}}\n    extensions: [{{name: a}}]"),
        ),
        replaced(&token, "tokenFile: files/token"),
        replaced(
            &token,
            "exec: {apiVersion: client.authentication.k8s.io/v1beta1, command: ./files/login, args: null, env: null, interactiveMode: ''}",
        ),
        replaced(&format!("-data: {ca}"), ": files/ca.crt"),
        replaced(&ca, &format!("|\n      {}\n      {}", &ca[..64], &ca[64..])),
        replaced(
            &ca,
            &format!(
                "{ca}\n    proxy-url: ''\n    tls-server-name: ''\n    insecure-skip-tls-verify: no"
            ),
        ),
        format!("\u{feff}{}", clean.replace('\n', "\r\n")).into_bytes(),
        format!("{clean}---\nnot: a kubeconfig\ncontexts: 1\n").into_bytes(),
        utf16,
    ];
    for (row, variant) in variants.iter().enumerate() {
        write(&path, variant);
        let kubectl = lab.kubectl("get --raw /api/v1/namespaces/default/secrets/capi");
        assert_eq!(kubectl.code, 0, "row {row}: {kubectl}");
        let ran = run(&lab, "check", &["capi"]);
        assert_eq!(ran.source("kubeconfig"), "read", "row {row}: {ran}");
    }

    write(&path, &clean);
    write(lab.path("empty"), "");
    lab.set(
        "KUBECONFIG",
        &format!("{}:{}", lab.text("empty"), path.display()),
    );
    lab.kubectl("get secret capi").exits(0);
    assert_eq!(run(&lab, "check", &["capi"]).source("kubeconfig"), "read");
}

#[test]
fn an_update_that_is_stored_and_answered_with_504_can_be_taken_back() {
    let Some(lab) = Lab::enter(
        "pod::secrets::an_update_that_is_stored_and_answered_with_504_can_be_taken_back",
    ) else {
        return;
    };
    let cluster = management(&lab);
    create(&lab, &[("flux", json!({"value": cluster.kubeconfig()}))]);
    let before = stored(&lab);

    // A gateway, which passes each request on and gives up on the first update.
    let gateway = TlsServer::start(&[cluster.certificate(&cluster.scenario.stored)]);
    let (kubectl, direct, body) = (
        lab.which("kubectl"),
        lab.path("direct"),
        lab.path("body.json"),
    );
    let kubeconfig = read(lab.path("home/.kube/config"));
    write(&direct, &kubeconfig);
    let has_given_up = AtomicBool::new(false);
    gateway.api.script(move |request| {
        let mut command = Command::new(&kubectl);
        command.env_clear().arg("--kubeconfig").arg(&direct);
        let is_update = request.method == "PUT";
        if is_update {
            write(&body, &request.body);
            command
                .args(["replace", "--validate=false", "-f"])
                .arg(&body);
        } else {
            command.arg("get");
        }
        let ran = Ran::of(command.args(["--raw", &request.path]).output().unwrap());
        let failure =
            |code| Response::new(code, json!({"kind": "Status", "code": code}).to_string());
        Some(match ran.code {
            0 if is_update && !has_given_up.swap(true, Ordering::Relaxed) => failure(504),
            0 => Response::new(200, ran.stdout),
            _ => failure(if ran.stderr.contains("Conflict") {
                409
            } else {
                500
            }),
        })
    });
    let through_gateway = format!("https://127.0.0.1:{}", gateway.port);
    write(
        lab.path("home/.kube/config"),
        kubeconfig.replace("https://127.0.0.1", &through_gateway),
    );

    run(&lab, "fix --yes", &["flux"])
        .steps(&["edit-kubeconfig failed"])
        .exits(1);
    assert!(stored(&lab)["flux"]["value"].contains(MOTO_LB));
    lab.json("undo --yes --timeout 30s").steps(&[DONE]).exits(0);
    assert_eq!(stored(&lab), before);
}
