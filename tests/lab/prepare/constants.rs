//! Every row of kops's rules, evaluated with the addresses as constants, which needs no provider.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use regex::Regex;
use serde_json::{Value, json};

use crate::lab;
use crate::support::render::{ADDRESSES, GUNZIP, NAME, Seen};
use crate::support::{Sandbox, Scenario, read, write};

/// It repeats each anchor, and has text that means something in HCL.
const ADDITIONAL: &str = "CloudProvider: aws\nAssets:\n  servers:\n  - https://kops-controller.internal.demo.k8s.local:3988/\n\
    echo ${HOME} %{x} $1 \\n caf\u{e9} \u{65e5}\u{672c} \u{1f680}\r\npassword=secret-in-own-script\n";

/// A prepared folder, and what must reach AWS from it.
struct Case {
    name: String,
    first: BTreeMap<String, String>,
    expected: BTreeMap<String, String>,
}

#[test]
fn every_row_gives_the_second_render() {
    let sandbox = sandbox();
    let mut cases = Vec::new();
    for row in Scenario::rows()
        .iter()
        .filter(|row| !row.starts_with("1.18"))
    {
        for seen in [Seen::Nothing, Seen::NameOnly, Seen::Old, Seen::All] {
            for form in ["plain", "compressed", "multipart", "both"] {
                let mut render = Scenario::row(row);
                for group in &mut render.groups {
                    group.compress = ["compressed", "both"].contains(&form);
                    if ["multipart", "both"].contains(&form) {
                        group.additional = ADDITIONAL.into();
                    }
                }
                let name = format!("{row}-{seen:?}-{form}");
                cases.push(prepared(&sandbox, &name, &render, seen, 0));
            }
        }
    }
    assert!(cases.len() >= 12 * 16);
    evaluate(&sandbox, "tofu", &cases);
}

#[test]
fn rarer_shapes_give_the_second_render_in_both_programs() {
    let sandbox = sandbox();
    let case = |name, render: Scenario| prepared(&sandbox, name, &render, Seen::Nothing, 0);
    // In a VPC that kops did not make, nothing in the render shows whether the zone is private.
    let shared = |seen| {
        let mut files = Scenario::row("1.21-private").files(seen);
        let own =
            Regex::new(r#"(?s)resource "aws_(vpc|route53_zone_association)" .*?\n\}"#).unwrap();
        let source = files.get_mut("kubernetes.tf").unwrap();
        *source = own.replace_all(source, "").into_owned();
        files
    };
    let in_zone = |name, seen| of_files(&sandbox, name, shared(Seen::Nothing), shared(seen), 0);
    let outside = Scenario::row("1.36-none").changed(|render| {
        let boot = &mut render.group("nodes").boot;
        let kept = boot.lines().filter(|line| !line.contains("172.20.128.9"));
        *boot = kept.map(|line| format!("{line}\n")).collect();
    });
    let mut cases = vec![
        case(
            "launch-configuration",
            Scenario::row("1.19-gossip")
                .changed(|r| r.group("master-a").launcher = "configuration".into()),
        ),
        in_zone("private-zone", Seen::All),
        in_zone("public-zone", Seen::Nothing),
        case(
            "compressed",
            Scenario::row("1.21-private").changed(|r| r.group("master-a").compress = true),
        ),
        case("ipv6", Scenario::row("1.31-none-ipv6")),
        case("gossip", Scenario::row("1.36-gossip")),
        case(
            "newer",
            Scenario::row("1.37-none-ipv6").changed(|r| r.kops = "1.99.0".into()),
        ),
    ];

    // An address outside the cluster's network is on the certificate, and not given to workers.
    let mut files = outside.files(Seen::Nothing);
    let spec = files.get_mut("data/aws_s3_object_cluster-completed-spec_content");
    let spec = spec.unwrap();
    *spec = spec.replace("172.20.0.0/16", "172.20.0.0/17");
    cases.push(of_files(
        &sandbox,
        "outside",
        files,
        outside.files(Seen::All),
        0,
    ));

    // The groups that can be covered are, whatever becomes of the others.
    let mut unmanaged =
        Scenario::row("1.36-none").changed(|render| render.managed_files_off = true);
    unmanaged.cluster = "demo.example.com".into();
    let mut case = prepared(&sandbox, "unmanaged", &unmanaged, Seen::Nothing, 2);
    case.expected.retain(|name, _| name.contains("_nodes-"));
    cases.push(case);

    // kops's JSON output holds user data in base64.
    let as_json = |seen| {
        let mut files = Scenario::row("1.19-gossip").files(seen);
        let file = "data/aws_launch_template_master-a-demo-k8s-local_user_data";
        let source = json!({"resource": {
            "aws_elb": {"api-demo-k8s-local": {"tags": {"KubernetesCluster": "demo.k8s.local", "Name": "api.demo.k8s.local"}}},
            "aws_launch_template": {"master-a-demo-k8s-local": {"user_data": format!("${{file(\"${{path.module}}/{file}\")}}")}},
        }});
        (
            files.remove(file).unwrap(),
            file.to_owned(),
            source.to_string(),
        )
    };
    let ((first, file, source), (second, ..)) = (as_json(Seen::Nothing), as_json(Seen::All));
    let first = [
        (file.clone(), BASE64_STANDARD.encode(first)),
        ("kubernetes.tf.json".to_owned(), source),
    ];
    cases.push(of_files(
        &sandbox,
        "json",
        first.into(),
        [(file, second)].into(),
        0,
    ));

    // git may give the runner other line ends than the machine that prepared.
    cases.push(prepared(
        &sandbox,
        "crlf",
        &Scenario::row("1.36-gossip").changed(|r| r.group("nodes").compress = true),
        Seen::Nothing,
        0,
    ));
    for name in ["kubernetes.tf", "kopsan.tf", "kopsan_override.tf"] {
        let path = sandbox.path(&format!("work/crlf/{name}"));
        write(&path, read(&path).replace('\n', "\r\n"));
    }
    sandbox.kopsan("prepare --check --terraform crlf").exits(0);

    evaluate(&sandbox, "tofu", &cases);
    evaluate(&sandbox, "terraform", &cases);
}

#[test]
fn the_guard_stops_a_plan_when_any_source_or_the_override_changes() {
    let sandbox = sandbox();
    let case = prepared(
        &sandbox,
        "one",
        &Scenario::row("1.36-gossip"),
        Seen::Nothing,
        0,
    );
    evaluate(&sandbox, "tofu", std::slice::from_ref(&case));
    let (referred, mut changes): (Vec<_>, Vec<_>) = (case.first.iter())
        .map(|(name, text)| (format!("work/one/{name}"), format!("{text}\n")))
        .partition(|(name, _)| name.contains("aws_iam_") || name.contains("-addons-"));
    // Nothing that `prepare` writes is made from an IAM policy or an addon, so these need no guard.
    assert!(!referred.is_empty());
    let written = || {
        ["kopsan.tf", "kopsan_override.tf"]
            .map(|name| read(sandbox.path(&format!("work/one/{name}"))))
    };
    let before = written();
    for (name, text) in referred {
        write(sandbox.path(&name), text);
    }
    sandbox.kopsan("prepare --remove --terraform one").exits(0);
    sandbox.kopsan("prepare --terraform one").exits(0);
    assert_eq!(written(), before);
    changes.push(("tofu/one/kopsan_override.tf".to_owned(), String::new()));
    for (name, text) in changes {
        let path = sandbox.path(&name);
        let before = read(&path);
        write(&path, text);
        let plan = sandbox.run("tofu", "-chdir=../tofu plan -no-color");
        plan.exits(1).says("Run kopsan prepare again");
        write(&path, before);
    }
    sandbox
        .run("tofu", "-chdir=../tofu plan -detailed-exitcode")
        .exits(0);
}

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.set("PATH", &lab::path());
    sandbox
}

fn prepared(sandbox: &Sandbox, name: &str, render: &Scenario, seen: Seen, code: i32) -> Case {
    of_files(
        sandbox,
        name,
        render.files(seen),
        render.files(Seen::All),
        code,
    )
}

fn of_files(
    sandbox: &Sandbox,
    name: &str,
    first: BTreeMap<String, String>,
    expected: BTreeMap<String, String>,
    code: i32,
) -> Case {
    let name = name.replace('.', "_");
    for (file, text) in &first {
        write(sandbox.path(&format!("work/{name}/{file}")), text);
    }
    let ran = sandbox.kopsan(&format!("prepare --terraform {name}"));
    ran.exits(code);
    Case {
        name,
        first,
        expected,
    }
}

/// Makes each case a module whose outputs are the overridden values, and compares those.
fn evaluate(sandbox: &Sandbox, program: &str, cases: &[Case]) {
    let mut root = String::new();
    for Case { name, .. } in cases {
        let folder = sandbox.path(&format!("work/{name}"));
        if folder.join("kopsan.tf").exists() {
            with_constants(&folder, &sandbox.path(&format!("{program}/{name}")));
            root += &format!("module \"m{name}\" {{\n  source = \"./{name}\"\n}}\n");
            root += &format!("output \"m{name}\" {{\n  value = module.m{name}\n}}\n");
        }
    }
    write(sandbox.path(&format!("{program}/main.tf")), root);
    let run = |words: &str| {
        sandbox
            .run(program, &format!("-chdir=../{program} {words}"))
            .exits(0)
    };
    run("init -no-color");
    run("apply -auto-approve -no-color");
    let outputs: Value = serde_json::from_str(&run("output -json").stdout).unwrap();
    let unformatted = sandbox
        .run(program, "fmt -check -recursive -list=true")
        .stdout;
    let is_ours = |line: &&str| line.contains("/kopsan") && !line.starts_with("crlf");
    assert_eq!(unformatted.lines().find(is_ours), None);

    for case in cases {
        let outputs = &outputs[format!("m{}", case.name)]["value"];
        for (file, expected) in &case.expected {
            let Some(key) = file.strip_prefix("data/") else {
                continue;
            };
            if key.contains("completed") {
                continue;
            }
            let applied = match outputs[key].as_str() {
                Some(value) if key.starts_with("aws_launch_template") => {
                    String::from_utf8(BASE64_STANDARD.decode(value).unwrap()).unwrap()
                }
                Some(value) => value.to_owned(),
                None => case.first[file].clone(),
            };
            assert_eq!(
                unzipped(&applied),
                unzipped(expected),
                "{} {file}",
                case.name
            );
        }
    }
}

/// Copies the two files, with constants for what AWS would answer and outputs for resources.
fn with_constants(from: &Path, to: &Path) {
    let substitute = |text: &str, pattern: &str, new: &str| {
        let pattern = Regex::new(pattern).unwrap();
        pattern.replace_all(text, new).into_owned()
    };
    let load = |name: &str| {
        let text = read(from.join(name));
        assert!(!text.contains("secret-in"), "{text}");
        text.replace("${path.module}", from.to_str().unwrap())
    };
    let (main, overrides) = (load("kopsan.tf"), load("kopsan_override.tf"));
    let (resources, guard) = overrides.split_at(overrides.find("# The guard").unwrap());
    let main = substitute(&main, r"(?ms)^(data|resource) .*?^}", "");
    let outputs = substitute(
        resources,
        r#"resource "(\w+)" "([\w-]+)" \{\s+(\w+) ="#,
        "output \"${1}_${2}_${3}\" {\n  value =",
    );
    let outputs = substitute(&outputs, r"lifecycle \{.*\}", "");
    let interfaces = ADDRESSES.map(|(ipv4, ipv6)| {
        format!(r#"{{ private_ip = "{ipv4}", ipv6_addresses = toset(["{ipv6}"]) }}"#)
    });
    let constants = format!(
        "locals {{\n name = \"{NAME}\"\n interfaces = [{}]\n zone = {{ private_zone = {} }}\n}}\n",
        interfaces.join(", "),
        !from.ends_with("public-zone")
    );
    let all = [main, outputs, constants].concat();
    let all = substitute(&all, r"aws_(e?lb)\.[\w-]+\.dns_name", "local.name")
        .replace("data.aws_network_interface.kopsan", "local.interfaces")
        .replace("data.aws_route53_zone.kopsan", "local.zone");
    write(to.join("kopsan.tf"), all);
    write(to.join("kopsan_override.tf"), guard);
}

/// Go's gzip and this test's give different bytes for the same text.
fn unzipped(script: &str) -> String {
    let Some((before, after)) = script.split_once(GUNZIP) else {
        return script.to_owned();
    };
    let (before, base64) = before.rsplit_once('"').unwrap();
    let mut text = String::new();
    let bytes = BASE64_STANDARD.decode(base64).unwrap();
    let mut reader = flate2::read::GzDecoder::new(bytes.as_slice());
    reader.read_to_string(&mut text).unwrap();
    format!("{before}<zipped>{text}</zipped>{after}")
}
