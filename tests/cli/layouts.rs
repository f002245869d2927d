//! Terraform as teams lay it out. The current context is always another cluster's.

#[cfg(unix)]
mod pull;

use std::fs;

use serde_json::{Value, json};

use crate::support::{Ran, Sandbox, World, read, repository, write};

const SHOP: &str = "shop.k8s.local";
const HOST: &str = "api-shop-1.eu-west-1.elb.amazonaws.com";
const COPY: &str = ".terragrunt-cache/unit/source/kops";
const BACKEND: &str = "terraform {\n  backend \"s3\" {}\n}\n";

/// An empty working folder, and a kubeconfig for `demo.k8s.local`.
fn sandbox() -> World {
    let world = World::new("");
    fs::remove_dir_all(world.path("work")).unwrap();
    fs::create_dir(world.path("work")).unwrap();
    world.unset("KOPS_STATE_STORE");
    world
}

fn put(sandbox: &Sandbox, path: &str, text: impl AsRef<[u8]>) {
    write(sandbox.path("work").join(path), text);
}

fn fixture(name: &str) -> String {
    read(repository("fixtures/terraform").join(name))
}

fn configuration(cluster: &str) -> String {
    format!(
        "resource \"aws_elb\" \"api-{}\" {{\n  listener {{\n    lb_port = 443\n    lb_protocol = \"TCP\"\n  }}\n  \
         tags = {{\n    KubernetesCluster = \"{cluster}\"\n    Name = \"api.{cluster}\"\n  }}\n}}\n",
        cluster.replace('.', "-")
    )
}

fn state(host: &str) -> String {
    let tags = json!({"KubernetesCluster": SHOP, "Name": format!("api.{SHOP}")});
    state_of("aws_elb", json!({"dns_name": host, "tags": tags}))
}

fn state_of(kind: &str, attributes: Value) -> String {
    let resource = json!({"mode": "managed", "type": kind, "name": "api", "instances": [{"attributes": attributes}]});
    json!({"version": 4, "resources": [resource]}).to_string()
}

fn put_applied(sandbox: &Sandbox, folder: &str, host: &str) {
    put(
        sandbox,
        &format!("{folder}/kubernetes.tf"),
        configuration(SHOP),
    );
    put(sandbox, &format!("{folder}/terraform.tfstate"), state(host));
}

#[track_caller]
fn finds_shop(sandbox: &Sandbox, words: &str, host: impl Into<Value>) -> Ran {
    let ran = sandbox.json(words);
    let cluster = ran.cluster();
    assert_eq!(
        (&cluster["name"], &cluster["endpoint"]),
        (&json!(SHOP), &host.into()),
        "{ran}"
    );
    ran
}

#[test]
fn the_default_output_folder_is_found_unless_this_one_has_the_cluster() {
    let world = sandbox();
    put_applied(&world, "out/terraform", HOST);
    put(
        &world,
        "dns.tf",
        "resource \"aws_route53_zone\" \"main\" {}\n",
    );
    finds_shop(&world, "check --offline", HOST);
    finds_shop(&world, "check --offline --terraform ../work", HOST);
    put_applied(&world, ".", "here.example");
    finds_shop(&world, "check --offline", "here.example");
}

#[test]
fn a_terragrunt_unit_is_read_from_its_source_and_its_cache() {
    let world = sandbox();
    put(
        &world,
        "terragrunt.hcl",
        "include \"root\" {\n  path = find_in_parent_folders(\"root.hcl\")\n}\nterraform {\n  source = \"../modules//kops\"\n}\n",
    );
    put(&world, "../modules/kops/kubernetes.tf", configuration(SHOP));
    finds_shop(&world, "check --offline", Value::Null).never_says("nothing is applied");
    put_applied(&world, COPY, HOST);
    put(
        &world,
        ".terragrunt-cache/unit/source/aaa/main.tf",
        configuration("other.k8s.local"),
    );
    finds_shop(&world, "check --offline", HOST);
    finds_shop(&world, "check --offline --terraform terragrunt.hcl", HOST);
    fs::remove_dir_all(world.path("modules")).unwrap();
    finds_shop(&world, "check --offline", HOST);
}

#[test]
fn between_several_terragrunt_caches_the_user_chooses() {
    let world = sandbox();
    let stale = ".terragrunt-cache/unit/earlier/kops";
    put(
        &world,
        "terragrunt.hcl",
        "terraform {\n  source = \"git::https://example.invalid/m.git//kops\"\n}\n",
    );
    put_applied(&world, COPY, HOST);
    put_applied(&world, stale, "stale.example");
    world
        .kopsan("check --offline")
        .exits(1)
        .says(COPY)
        .says(stale)
        .says("--terraform")
        .never_says("demo.k8s.local");
    finds_shop(&world, &format!("check --offline --terraform {COPY}"), HOST);
}

#[test]
fn terraform_that_names_no_cluster_never_leads_to_the_current_context() {
    for (path, text, words) in [
        (
            "eks.tf",
            "output \"cluster_name\" {\n  value = \"not.kops\"\n}\n",
            "names no kops cluster",
        ),
        ("main.tofu", BACKEND, "--pull-state=tofu"),
        ("main.tf", "}", "main.tf: line 1"),
        ("terragrunt.hcl", "include {}\n", "--pull-state=terragrunt"),
        ("terragrunt.hcl", "terraform {", "terragrunt.hcl: line 1"),
        ("root.hcl", "", "names no kops cluster"),
        (
            "terraform.tfstate",
            "{\"version\": 4}",
            "names no kops cluster",
        ),
        ("terraform.tfstate", "{\"version\": 4", "is cut short"),
        (
            "out/terraform/kubernetes.tf",
            "resource {",
            "kubernetes.tf: line 1",
        ),
    ] {
        let world = sandbox();
        put(&world, path, text);
        for verb in ["check", "fix --yes"] {
            world
                .kopsan(&format!("{verb} --offline"))
                .exits(1)
                .says(words)
                .never_says("demo.k8s.local");
        }
        world
            .kopsan("check --offline --terraform .")
            .exits(1)
            .never_says("demo.k8s.local");
        for named in ["demo.k8s.local", "--context demo.k8s.local"] {
            assert_eq!(
                world.json(&format!("check --offline {named}")).cluster()["name"],
                "demo.k8s.local"
            );
        }
    }
}

#[test]
fn a_kops_cluster_resource_gives_the_cluster_and_its_store() {
    let world = sandbox();
    put(&world, "main.tf", fixture("kops-provider.tf"));
    finds_shop(&world, "check --offline", Value::Null)
        .finds(&[])
        .says("s3://from-provider");
    put(
        &world,
        "main.tf",
        fixture("kops-provider.tf").replace(&format!("\"{SHOP}\""), "var.name"),
    );
    let base = format!("s3://from-state/{SHOP}");
    for (mut attributes, store) in [
        (json!({"config_base": base}), "s3://from-state"),
        (json!({"config_store": [{"base": base}]}), "s3://from-state"),
        (json!({}), "s3://from-provider"),
    ] {
        (attributes["id"], attributes["name"]) = (SHOP.into(), SHOP.into());
        put(
            &world,
            "terraform.tfstate",
            state_of("kops_cluster", attributes),
        );
        finds_shop(&world, "check --offline", Value::Null)
            .finds(&[])
            .says(store);
    }
}

#[test]
fn what_either_terraform_accepts_is_read() {
    let world = sandbox();
    for name in ["terraform-0.11.tf", "terraform-1.tf"] {
        let text = fixture(&format!("syntax/{name}")) + &configuration(SHOP);
        for text in [format!("\u{feff}{}", text.replace('\n', "\r\n")), text] {
            put(&world, "kubernetes.tf", text);
            finds_shop(&world, "check --offline --terraform .", Value::Null);
        }
    }
}

#[test]
fn a_backend_is_known_in_every_spelling() {
    for (path, text) in [
        (
            "backend.tf",
            "terraform = {\n  required_version = \">= 0.9.3\"\n  backend \"s3\" {}\n}\n",
        ),
        (
            "backend.tf",
            "terraform {\n  backend = {\n    s3 = {}\n  }\n}\n",
        ),
        (
            "backend.tf.json",
            r#"{"terraform": [{"backend": {"s3": {}}}]}"#,
        ),
        ("a_override.tf", BACKEND),
        ("terragrunt.hcl", "remote_state {\n  backend = \"s3\"\n}\n"),
    ] {
        let world = sandbox();
        put_applied(&world, ".", "leftover.example");
        if path.contains("override") {
            put(&world, "main.tf", BACKEND.replace("s3", "local"));
        }
        put(&world, path, text);
        finds_shop(&world, "check --offline", Value::Null).says("s3 backend");
    }
}

#[test]
fn a_file_or_module_that_cannot_be_read_hides_nothing_else() {
    let world = sandbox();
    put_applied(&world, ".", HOST);
    put(&world, "extra.tf", "resource \"aws_eip\" \"a\" {}\n}\n");
    put(&world, "latin1.tf", b"# caf\xe9\n");
    put(
        &world,
        "main.tf",
        "module \"a\" {\n  source = \"./addons\"\n}\nmodule \"b\" {\n  source = \"./gone\"\n}\n",
    );
    put(&world, "addons/kubernetes.tf", "<<<<<<< HEAD\n");
    for flags in ["", "--terraform ."] {
        finds_shop(&world, &format!("check --offline {flags}"), HOST)
            .says("extra.tf: line 2")
            .says("latin1.tf")
            .says("addons/kubernetes.tf: line 1")
            .says("gone");
    }
    put(&world, "kubernetes.tf", "resource {");
    world
        .kopsan("check --offline --terraform .")
        .exits(1)
        .says("kubernetes.tf: line 1");
}

#[test]
fn a_tofu_file_hides_the_tf_file_of_its_name() {
    let world = sandbox();
    put(&world, "kubernetes.tf", configuration("hidden.k8s.local"));
    put(&world, "kubernetes.tofu", configuration(SHOP));
    put(&world, "more.tf.json", fixture("kubernetes.tf.json"));
    put(&world, "more.tofu.json", "{}");
    finds_shop(&world, "check --offline", Value::Null);
    fs::rename(
        world.path("work/more.tofu.json"),
        world.path("work/more.tofu"),
    )
    .unwrap();
    world
        .kopsan("check --offline")
        .exits(1)
        .says("it could be demo.k8s.local, shop.k8s.local");
}

#[test]
fn override_files_merge_last_and_in_order_of_name() {
    let world = sandbox();
    put_applied(&world, ".", HOST);
    let listener = |port| {
        format!(
            "resource \"aws_elb\" \"api-shop-k8s-local\" {{\n  listener {{\n    lb_port = {port}\n  }}\n}}\n"
        )
    };
    let has_port = |port| {
        world
            .kopsan("endpoint --offline")
            .exits(0)
            .says(&format!("{HOST}:{port}"));
    };
    put(&world, "a_override.tf", listener(1001));
    has_port(1001);
    let json =
        json!({"resource": {"aws_elb": {"api-shop-k8s-local": {"listener": [{"lb_port": 1002}]}}}});
    put(&world, "b_override.tf.json", json.to_string());
    has_port(1002);
    put(&world, "override.tofu", listener(1003));
    put(&world, "override.tf", listener(1));
    has_port(1003);

    put(
        &world,
        "providers.tf",
        "provider \"aws\" {\n  region = \"eu-west-1\"\n}\n",
    );
    put(
        &world,
        "c_override.tf",
        "provider \"aws\" {\n  region = \"eu-west-2\"\n}\n",
    );
    fs::remove_file(world.path("work/terraform.tfstate")).unwrap();
    assert_eq!(
        world.json("check --offline").cluster()["identity"]["region"],
        "eu-west-2"
    );
}

#[test]
fn what_kopsan_prepare_wrote_is_not_taken_for_kops_output() {
    let world = sandbox();
    put_applied(&world, ".", HOST);
    put(
        &world,
        "kopsan_override.tf",
        configuration(SHOP).replace("443", "1001"),
    );
    put(&world, "kopsan.tf", configuration("other.k8s.local"));
    world
        .kopsan("endpoint --offline")
        .exits(0)
        .says(HOST)
        .never_says("1001");
}

#[test]
fn a_cluster_lists_only_its_own_files() {
    let world = sandbox();
    put(&world, "first.tf", configuration("first.k8s.local"));
    put(&world, "shop.tf", configuration(SHOP));
    finds_shop(&world, "check --offline shop.k8s.local", Value::Null)
        .says("shop.tf")
        .never_says("first.tf");
}
