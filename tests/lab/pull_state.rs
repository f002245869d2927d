//! `--pull-state` with real OpenTofu, Terraform and Terragrunt, on an S3 backend in moto.

#[path = "clouds.rs"]
mod clouds;

use serde_json::{Value, json};

use crate::lab::Lab;
use crate::support::{LB, OLD_LB, Ran, read, repository, snapshot, write};

const SECRET: &str = "password-in-the-state";
/// The rest comes from `AWS_ENDPOINT_URL` and the lab's other variables.
const SETTINGS: &str =
    "bucket = \"tfstate\"\nkey = \"demo.tfstate\"\nregion = \"us-east-1\"\nuse_path_style = true\n";

fn backend() -> String {
    format!("terraform {{\nbackend \"s3\" {{\n{SETTINGS}}}\n}}\n")
}

fn start(test: &str) -> Option<Lab> {
    let lab = Lab::enter(&format!("pull_state::{test}"))?;
    lab.moto();
    lab.sh("aws s3 mb s3://tfstate");
    lab.cluster("");
    Some(lab)
}

/// Writes `shop.tfstate`, as an apply would leave it for a cluster other than the kubeconfig's.
fn write_state(lab: &Lab, host: &str) {
    let tags = json!({"KubernetesCluster": "shop.k8s.local", "Name": "api.shop.k8s.local"});
    let balancer = json!({
        "mode": "managed", "type": "aws_elb", "name": "api",
        "provider": "provider[\"registry.terraform.io/hashicorp/aws\"]",
        "instances": [{"schema_version": 0, "attributes": {"dns_name": host, "tags": tags}}],
    });
    let outputs = json!({"password": {"value": SECRET, "type": "string", "sensitive": true}});
    let state = json!({"version": 4, "terraform_version": "1.5.0", "serial": 1, "lineage": "1", "outputs": outputs, "resources": [balancer]});
    write(lab.path("shop.tfstate"), state.to_string());
}

fn pull(lab: &Lab, flags: &str) -> Ran {
    lab.json(&format!("check --no-aws -vv {flags}"))
        .never_says(SECRET)
        .never_says("demo.k8s.local")
}

fn endpoint(ran: Ran) -> Value {
    assert_eq!(ran.cluster()["name"], "shop.k8s.local");
    ran.cluster()["endpoint"].clone()
}

#[test]
fn opentofu_and_terraform_pull_the_selected_workspace_and_change_nothing() {
    let Some(lab) = start("opentofu_and_terraform_pull_the_selected_workspace_and_change_nothing")
    else {
        return;
    };
    for (program, flag) in [("tofu", "--pull-state=tofu"), ("terraform", "--pull-state")] {
        lab.sh("find . -mindepth 1 -delete; aws s3 rm --recursive s3://tfstate");
        write(lab.path("work/backend.tf"), backend());
        pull(&lab, flag)
            .exits(1)
            .says("Backend initialization required");
        assert!(!lab.path("work/.terraform").exists());

        lab.sh(&format!(
            "{program} init -input=false; {program} workspace new prod"
        ));
        pull(&lab, flag).exits(1).says("names no kops cluster");
        for (host, key) in [(LB, "env:/prod/demo.tfstate"), (OLD_LB, "demo.tfstate")] {
            write_state(&lab, host);
            lab.sh(&format!("aws s3 cp ../shop.tfstate s3://tfstate/{key}"));
        }
        pull(&lab, "").exits(1).says("--pull-state");

        let everything = || {
            (
                snapshot(lab.path("work")),
                snapshot(lab.path("tmp")),
                lab.sh("aws s3api list-objects-v2 --bucket tfstate").stdout,
            )
        };
        let before = everything();
        lab.set("TF_LOG", "trace");
        lab.set("TF_LOG_PATH", &lab.text("work/trace.log"));
        assert_eq!(
            endpoint(pull(&lab, flag).says(&format!("`{program} state pull`"))),
            LB
        );
        lab.set("TF_WORKSPACE", "default");
        assert_eq!(endpoint(pull(&lab, flag)), OLD_LB);
        for name in ["TF_LOG", "TF_LOG_PATH", "TF_WORKSPACE"] {
            lab.unset(name);
        }
        assert_eq!(everything(), before);
    }
}

#[test]
fn opentofu_decrypts_a_state_that_kopsan_cannot_read() {
    let Some(lab) = start("opentofu_decrypts_a_state_that_kopsan_cannot_read") else {
        return;
    };
    write(
        lab.path("work/main.tofu"),
        read(repository("fixtures/terraform/encryption.tofu")),
    );
    write_state(&lab, LB);
    lab.sh("tofu init -input=false; tofu state push -force ../shop.tfstate");
    assert!(!read(lab.path("work/terraform.tfstate")).contains(LB));
    pull(&lab, "")
        .exits(1)
        .says("an encrypted state")
        .says("--pull-state=tofu");
    assert_eq!(endpoint(pull(&lab, "--pull-state=tofu")), LB);
}

#[test]
fn terragrunt_pulls_without_running_init() {
    let Some(lab) = start("terragrunt_pulls_without_running_init") else {
        return;
    };
    let generate = "generate = { path = \"backend.tf\", if_exists = \"overwrite\" }";
    write(
        lab.path("root.hcl"),
        format!("remote_state {{\nbackend = \"s3\"\n{generate}\nconfig = {{\n{SETTINGS}}}\n}}\n"),
    );
    let include = "include \"root\" {\npath = find_in_parent_folders(\"root.hcl\")\n}\n";
    write(
        lab.path("work/terragrunt.hcl"),
        format!("{include}terraform {{\nsource = \"../modules//kops\"\n}}\n"),
    );
    write(lab.path("modules/kops/main.tf"), "locals {}\n");

    pull(&lab, "").exits(1).says("--pull-state=terragrunt");
    pull(&lab, "--pull-state=terragrunt").exits(1).says("init");
    assert_eq!(lab.sh("find . -name .terraform").stdout, "");

    lab.sh("terragrunt init -input=false");
    write_state(&lab, LB);
    lab.sh("aws s3 cp ../shop.tfstate s3://tfstate/demo.tfstate");
    assert_eq!(endpoint(pull(&lab, "--pull-state=terragrunt")), LB);
    pull(&lab, "").exits(1).says("--pull-state=terragrunt");
}

#[test]
fn a_local_state_is_found_in_the_cache_that_terragrunt_makes() {
    let Some(lab) = start("a_local_state_is_found_in_the_cache_that_terragrunt_makes") else {
        return;
    };
    let unit = |source| {
        write(
            lab.path("work/terragrunt.hcl"),
            format!("terraform {{\nsource = \"{source}\"\n}}\n"),
        )
    };
    let push = |host| {
        write_state(&lab, host);
        lab.sh(&format!(
            "terragrunt init -input=false; terragrunt state push -force {}",
            lab.text("shop.tfstate")
        ));
    };
    for folder in ["v1", "v1/aws/kops", "v2/kops"] {
        write(lab.path(folder).join("main.tf"), "locals {}\n");
    }
    unit("../v1//aws/kops");
    push(OLD_LB);
    assert_eq!(endpoint(pull(&lab, "")), OLD_LB);
    unit("../v2//kops");
    push(LB);
    pull(&lab, "").exits(1).says("several copies");
    assert_eq!(endpoint(pull(&lab, "--pull-state=terragrunt")), LB);
}
