//! The files in `examples/`, in the programs that they are for.

use crate::lab::{self, Lab, MOTO_LB};
use crate::prepare::aws::{self, Workdir};
use crate::support::render::{ADDRESSES, Seen};
use crate::support::{BROKEN, LB_NAME, Sandbox, Scenario, TOKEN, read, repository, write};

#[test]
fn the_module_repairs_during_an_apply_and_a_renaming_plan_is_stopped() {
    let Some(lab) =
        Lab::enter("tofu::the_module_repairs_during_an_apply_and_a_renaming_plan_is_stopped")
    else {
        return;
    };
    let cluster = lab.cluster(BROKEN);
    lab.moto();
    lab.upload_store(&cluster);
    lab.api_server(&cluster, &cluster.certificate(&cluster.scenario.stored));
    write(
        lab.path("work/kubernetes.tf"),
        read(repository("fixtures/templates/tofu.tf")),
    );
    write(
        lab.path("work/kopsan/main.tf"),
        read(repository("examples/terraform/main.tf")),
    );
    lab.mirror_providers();
    lab.sh("tofu init -input=false -plugin-dir=../mirror");

    lab.kubectl("get namespaces").exits(1).says("no such host");
    lab.sh("tofu apply -input=false -auto-approve");
    lab.kubectl("get namespaces").exits(0);
    lab.json("check")
        .finds(&["cert-not-served?", "san-missing?"])
        .exits(0);

    let gate = |change: &str, flags: &str| {
        let plan = lab.sh(&format!("tofu plan -input=false -out=tf.plan -var {change} >/dev/null; tofu show -json tf.plan")).stdout;
        (
            lab.piped("check --terraform - -o json", &plan),
            lab.piped(&format!("check --terraform - {flags}"), &plan),
        )
    };
    let (stopped, allowed) = gate("name=api-renamed", "--allow lb-will-change");
    stopped
        .finds(&["cert-not-served?", "lb-will-change", "san-missing?"])
        .exits(2);
    allowed.exits(0);
    gate("idle_timeout=600", "")
        .0
        .exits(0)
        .never_says("lb-will-change");

    // What `kopsan endpoint` hands to Terraform's `external` data source is enough for a client.
    let source = r#"data "external" "api" {
          program = ["kopsan", "endpoint", "demo.k8s.local", "--output", "json", "--state", "s3://kops-state"]
        }
        "#;
    write(
        lab.path("client/main.tf"),
        format!("{source}output \"api\" {{\n  value = data.external.api.result\n}}\n"),
    );
    let output = lab.sh("cd ../client; (tofu init -plugin-dir=../mirror && tofu apply -auto-approve) >&2; tofu output -json api");
    let answer: serde_json::Value = serde_json::from_str(&output.stdout).unwrap();
    let field = |name: &str| answer[name].as_str().unwrap();
    write(lab.path("given.crt"), field("cluster_ca_certificate"));
    let flags = format!(
        "--server={} --tls-server-name={} --certificate-authority=~/given.crt",
        field("host"),
        field("tls_server_name")
    );
    lab.kubectl(&format!(
        "--kubeconfig=/dev/null {flags} --token={TOKEN} get namespaces"
    ))
    .exits(0);

    for policy in ["check", "repair"] {
        let file = repository(&format!("examples/iam/{policy}.json"));
        lab.sh(&format!(
            "aws iam create-policy --policy-name {policy} --policy-document file://{}",
            file.display()
        ));
    }
}

#[test]
fn the_module_passes_the_first_apply_of_a_prepared_cluster_with_no_dns() {
    let Some(lab) =
        Lab::enter("tofu::the_module_passes_the_first_apply_of_a_prepared_cluster_with_no_dns")
    else {
        return;
    };
    let cluster = lab.cluster("kops: 1.36.2, dns: None, class: Network, server: public");
    aws::start(&lab);
    lab.upload_store(&cluster);
    // kops leaves these files of the store to Terraform.
    lab.sh("aws s3 rm --recursive s3://kops-state --exclude '*/config' --exclude '*/pki/*'");
    lab.api_server(&cluster, &cluster.certificate(&cluster.scenario.served[0]));
    let ips = ADDRESSES.map(|(ipv4, _)| ipv4);
    aws::set_addresses(&lab, LB_NAME, MOTO_LB, &ips);
    let work = Workdir {
        sandbox: &lab,
        folder: lab.path("work"),
        program: "tofu",
    };
    Scenario::row("1.36-none")
        .changed(|render| render.group("control-plane-a").name = "master-a".into())
        .write(&work.folder, Seen::Nothing);
    // The call is the one in the module's own comment.
    let module = read(repository("examples/terraform/main.tf"));
    let comment = module.lines().filter_map(|line| line.strip_prefix("#   "));
    let call: Vec<_> = comment
        .skip_while(|line| !line.starts_with("module"))
        .collect();
    write(lab.path("work/main.tf"), call.join("\n"));
    write(lab.path("work/kopsan/main.tf"), module.replace("15m", "2m"));

    work.kopsan("prepare").exits(0);
    work.init();
    lab.kubectl("get namespaces").exits(1).says("no such host");
    work.apply("").says("are up to date");
    lab.kubectl("get namespaces").exits(0);
    // moto's instances run no kubelet.
    lab.json("check")
        .finds(&["workers-not-joined"])
        .never_says("worker-bootstrap-missing")
        .never_says("render-stale");
    lab.kopsan("check --allow workers-not-joined").exits(0);
}

#[test]
fn the_workflows_and_terraform_files_are_well_formed() {
    let sandbox = Sandbox::new();
    sandbox.set("PATH", &lab::path());
    let file = |name| repository(name).display().to_string();
    sandbox
        .run(
            "actionlint",
            &format!(
                "{} {}",
                file("examples/github-actions.yml"),
                file(".github/workflows/release.yml")
            ),
        )
        .exits(0);
    sandbox
        .run(
            "tofu",
            &format!("fmt -check -diff -recursive {}", file("examples")),
        )
        .exits(0);
    let job: serde_json::Value =
        serde_saphyr::from_str(&read(repository("examples/gitlab-ci.yml"))).unwrap();
    assert_eq!(job["kopsan"]["artifacts"]["reports"]["junit"], "kopsan.xml");
}
