//! Whole applies, with the AWS provider against moto. An NLB takes about a minute to create.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use regex::Regex;
use serde_json::{Value, json};

use super::aws::{self, Workdir};
use crate::lab::{Lab, MOTO_LB};
use crate::support::render::{ADDRESSES, NAME, Seen};
use crate::support::{BROKEN, LB_NAME, Sandbox, Scenario, read, snapshot, write};

#[test]
#[ignore = "needs KOPSAN_CORPUS"]
fn one_apply_equals_the_second_render_of_real_kops() {
    let pairs = ["kops-1.36.2-pairs/dns-none", "kops-1.36.2-pairs/gossip-nlb"];
    apply_pairs(
        "prepare::apply::one_apply_equals_the_second_render_of_real_kops",
        &pairs,
    );
}

#[test]
#[ignore = "needs KOPSAN_CORPUS"]
fn one_slow_apply_equals_the_second_render_of_older_kops() {
    let pairs = [
        "kops-1.25.4",
        "older-pairs/1.26.6-dns-none",
        "older-pairs/1.28.7-gossip",
        "older-pairs/1.35.2-dns-none",
    ];
    apply_pairs(
        "prepare::apply::one_slow_apply_equals_the_second_render_of_older_kops",
        &pairs,
    );
}

fn apply_pairs(test: &str, pairs: &[&str]) {
    let Some(lab) = Lab::enter(test) else {
        return;
    };
    aws::start(&lab);
    lab.sh("aws s3 mb s3://state; aws s3 mb s3://kops-state");
    let corpus =
        PathBuf::from(std::env::var_os("KOPSAN_CORPUS").expect("KOPSAN_CORPUS is not set"));
    let sandbox: &Sandbox = &lab;
    let lay_out = |pair: &&str| {
        let (first, second) = match *pair {
            "kops-1.25.4" => ("broken/terraform", "rendered-again/terraform"),
            _ => ("first", "second"),
        };
        let pair = corpus.join(pair);
        (lay_out(sandbox, &pair, first), files_in(&pair.join(second)))
    };
    let folders: Vec<_> = pairs.iter().map(lay_out).collect();
    // Most of an apply is waiting, so they run side by side.
    std::thread::scope(|scope| {
        for (folder, second) in folders {
            scope.spawn(move || {
                let work = Workdir {
                    sandbox,
                    folder,
                    program: "tofu",
                };
                work.kopsan("prepare").exits(0);
                let lines = |name| read(work.folder.join(name)).lines().count();
                assert!(lines("kopsan.tf") + lines("kopsan_override.tf") <= 200);
                work.init();
                work.kopsan("prepare --check").exits(0);
                work.apply("");
                work.assert_applied(&second, [1, 1]);
                work.assert_plan_is_empty();
            });
        }
    });
}

fn files_in(folder: &Path) -> BTreeMap<String, String> {
    let entry = |(path, bytes): (PathBuf, Vec<u8>)| {
        let name = path.strip_prefix(folder).unwrap().to_str().unwrap();
        (name.to_owned(), String::from_utf8(bytes).unwrap())
    };
    snapshot(folder).into_iter().map(entry).collect()
}

/// Copies a first render, and supplies what the corpus leaves out: the shared VPC, and the files
/// that have nothing to do with addresses.
fn lay_out(sandbox: &Sandbox, pair: &Path, first: &str) -> PathBuf {
    let folder = sandbox.path("work").join(pair.file_name().unwrap());
    let mut files = files_in(&pair.join(first));
    files.retain(|name, _| name.starts_with("data/") || name == "kubernetes.tf");
    let mut source = files["kubernetes.tf"].clone();
    let pattern = |text| Regex::new(text).unwrap();
    if let Ok(text) = std::fs::read_to_string(pair.join("addresses.json")) {
        let addresses: Value = serde_json::from_str(&text).unwrap();
        let ips: Vec<_> = (addresses["ips"].as_array().unwrap().iter())
            .map(|ip| ip.as_str().unwrap())
            .collect();
        let name = &pattern(r#"(?s)resource "aws_lb" "api.*?\n  name += "(.*?)""#)
            .captures(&source)
            .unwrap()[1];
        aws::set_addresses(sandbox, name, addresses["dns_name"].as_str().unwrap(), &ips);
        let create = "ec2 create-vpc --cidr-block 172.20.0.0/16 --query Vpc.VpcId";
        let vpc = aws::cli(sandbox, create);
        let create = "ec2 create-internet-gateway --query InternetGateway.InternetGatewayId";
        let gateway = aws::cli(sandbox, create);
        source = pattern("vpc-[0-9a-f]{17}").replace_all(&source, vpc).into();
        source = pattern("igw-[0-9a-f]{17}")
            .replace_all(&source, gateway)
            .into();
    }
    let policy = json!({"Version": "2012-10-17", "Statement": [
        {"Effect": "Allow", "Action": "s3:GetObject", "Resource": "*"}]});
    for name in pattern(r#"data/[^"]+"#).find_iter(&source) {
        let name = name.as_str();
        let filler = match name.rsplit('_').next() {
            Some("policy") => policy.to_string(),
            Some("pattern") => json!({"source": ["aws.ec2"]}).to_string(),
            Some("key") => {
                let key = sandbox.path("key");
                sandbox
                    .run("ssh-keygen", "-q -t rsa -N '' -f ~/key")
                    .exits(0);
                read(key.with_extension("pub"))
            }
            _ => "filler".to_owned(),
        };
        files.entry(name.to_owned()).or_insert(filler);
    }
    files.insert("kubernetes.tf".into(), source);
    for (name, text) in files {
        write(folder.join(name), text);
    }
    folder
}

/// With HashiCorp's Terraform, where the other tests have OpenTofu.
#[test]
fn slow_applies_cure_a_cluster_move_it_to_an_nlb_and_replace_that() {
    let Some(lab) = Lab::enter(
        "prepare::apply::slow_applies_cure_a_cluster_move_it_to_an_nlb_and_replace_that",
    ) else {
        return;
    };
    aws::start(&lab);
    lab.sh("aws s3 mb s3://kops-state");
    let work = Workdir {
        sandbox: &lab,
        folder: lab.path("work"),
        program: "terraform",
    };
    let rolls = |words: &str| -> Vec<Value> {
        let ran = work.kopsan(&format!("{words} --output json")).exits(0);
        let outcome: Value = serde_json::from_str(&ran.stdout).unwrap();
        let groups = outcome["groups"].as_array().unwrap().iter();
        groups
            .map(|group| group["needs_rolling_update"].clone())
            .collect()
    };

    // A running cluster whose render has its Classic load balancer's name: nothing to change.
    let classic = Scenario::row("1.36-gossip-classic");
    aws::set_addresses(&lab, LB_NAME, NAME, &[]);
    classic.write(&work.folder, Seen::All);
    work.init();
    work.apply("");
    assert_eq!(rolls("prepare"), [false]);
    work.apply("").says("0 added, 0 changed, 0 destroyed");

    // kops renders an NLB, which it cannot see yet. The guard holds until `prepare` has run.
    let network = Scenario::row("1.36-gossip");
    let ips = ADDRESSES.map(|(ipv4, _)| ipv4);
    aws::set_addresses(&lab, LB_NAME, NAME, &ips);
    network.write(&work.folder, Seen::Nothing);
    let stopped = work.run("plan").exits(1);
    stopped.says("kops's output has changed. Run kopsan prepare again.");
    work.kopsan("prepare --check").exits(2);
    assert_eq!(rolls("prepare"), [true, true]);
    work.apply("").says(", 0 destroyed");
    for stage in ["detach", "delete"] {
        work.kopsan(&format!("prepare --classic {stage}")).exits(0);
        work.apply("");
    }
    // The control plane had both names in between.
    work.assert_applied(&network.files(Seen::All), [3, 2]);
    assert_eq!(rolls("prepare --check"), [false, false]);

    // kops renders again and finds only the name, as it does in a VPC that it made.
    network.write(&work.folder, Seen::NameOnly);
    work.kopsan("prepare").exits(0).says("Wrote");
    work.assert_plan_is_empty();

    // The NLB is replaced, with neither kops nor kopsan running in between.
    aws::set_addresses(
        &lab,
        LB_NAME,
        "new.elb.example",
        &["172.20.0.99", ips[1], ips[2]],
    );
    work.apply("-replace=aws_lb.api-demo-k8s-local");
    let replaced = network.changed(|render| {
        for group in &mut render.groups {
            for text in [&mut group.boot, &mut group.config] {
                *text = text.replace(NAME, "new.elb.example").replace(".57", ".99");
            }
        }
    });
    work.assert_applied(&replaced.files(Seen::All), [4, 3]);
    work.assert_plan_is_empty();
}

#[test]
fn slow_a_zone_that_is_not_applied_yet_stops_only_an_apply_with_a_partial_list() {
    let Some(lab) = Lab::enter(
        "prepare::apply::slow_a_zone_that_is_not_applied_yet_stops_only_an_apply_with_a_partial_list",
    ) else {
        return;
    };
    aws::start(&lab);
    lab.sh("aws s3 mb s3://kops-state; aws logs create-log-group --log-group-name own");
    aws::set_addresses(&lab, LB_NAME, NAME, &ADDRESSES.map(|(ipv4, _)| ipv4));
    let work = Workdir {
        sandbox: &lab,
        folder: lab.path("work"),
        program: "tofu",
    };
    let render = Scenario::row("1.36-none");
    render.write(&work.folder, Seen::Nothing);
    let path = work.folder.join("kubernetes.tf");
    let three_zones = read(&path);
    let third = "  subnet_mapping {\n    subnet_id = aws_subnet.c-demo-k8s-local.id\n  }\n";
    write(&path, three_zones.replace(third, ""));
    work.kopsan("prepare").exits(0);
    work.init();
    work.apply("");

    write(&path, three_zones);
    work.kopsan("prepare").exits(0).says("Wrote");
    write(
        work.folder.join("own.tf"),
        "resource \"aws_cloudwatch_log_group\" \"own\" {\n  name = \"own\"\n}\n",
    );
    work.run("plan -refresh-only").exits(0);
    work.run("import aws_cloudwatch_log_group.own own").exits(0);
    work.run("plan -destroy").exits(0);

    // Here the NLB keeps its two zones, as if AWS were late with the third interface.
    let late =
        "resource \"aws_lb\" \"api-demo-k8s-local\" {\n  lifecycle { ignore_changes = all }\n}\n";
    write(work.folder.join("late_override.tf"), late);
    work.run("apply -auto-approve")
        .exits(1)
        .says("one network interface in each subnet");
    let versions = "ec2 describe-launch-templates --query 'LaunchTemplates[].LatestVersionNumber'";
    assert_eq!(aws::cli(&lab, versions), "1\t1");
}

#[test]
fn slow_for_kops_1_18_the_certificate_is_stored_before_the_masters_exist() {
    let Some(lab) = Lab::enter(
        "prepare::apply::slow_for_kops_1_18_the_certificate_is_stored_before_the_masters_exist",
    ) else {
        return;
    };
    aws::start(&lab);
    let cluster = lab.cluster(&format!("{BROKEN}, kops: 1.18.3"));
    lab.upload_store(&cluster);
    lab.unset("KOPS_STATE_STORE");
    aws::set_addresses(&lab, LB_NAME, MOTO_LB, &[]);
    let work = Workdir {
        sandbox: &lab,
        folder: lab.path("work"),
        program: "tofu",
    };
    Scenario::row("1.18-gossip").write(&work.folder, Seen::Nothing);
    work.kopsan("prepare")
        .exits(0)
        .says("kopsan fix --only cert");
    work.run("fmt -check kopsan.tf kopsan_override.tf").exits(0);
    work.init();
    let kubeconfig = read(lab.path("home/.kube/config"));
    let log = work.apply("").stdout;
    let at = |event: &str| log.find(event).unwrap_or_else(|| panic!("{event}\n{log}"));
    let stored = at("terraform_data.kopsan: Creation complete");
    assert!(at("aws_elb.api-demo-k8s-local: Creation complete") < stored);
    assert!(stored < at("aws_autoscaling_group.master-a-demo-k8s-local: Creating"));
    lab.sh(r"aws s3 cp s3://kops-state/demo.k8s.local/pki/issued/master/keyset.yaml - |
        sed -n 's/.*publicMaterial: //p' | tail -1 | base64 -d | openssl x509 -noout -ext subjectAltName")
        .says(MOTO_LB);
    assert_eq!(read(lab.path("home/.kube/config")), kubeconfig);
    work.assert_plan_is_empty();
}
