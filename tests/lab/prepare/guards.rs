//! Each guard in the files of `prepare` stops its plan and passes the right one, on moto.

use std::cell::Cell;

use super::aws::{self, Workdir};
use crate::lab::Lab;
use crate::support::model::kops::{self, TO_NLB, TO_NO_DNS};
use crate::support::{Cluster, Ran, Scenario, write};

const NO_STAGE: &str = "Run kopsan prepare --classic keep, or the stage";
const NOT_KEPT: &str = "Apply kopsan prepare --classic keep first";
const NOT_DETACHED: &str = "Apply kopsan prepare --classic detach first";
const PROVIDER: &str = "provider \"aws\" {\n  region = \"us-east-1\"\n}\n";
/// Each run gives the dependency another input, so Terraform puts off every read in the module.
const PARENT: &str = r#"
provider "aws" {
  region            = "us-east-1"
  s3_use_path_style = true
}
variable "run" {}
resource "terraform_data" "dependency" { input = var.run }
module "cluster" {
  source     = "./cluster"
  depends_on = [terraform_data.dependency]
}
"#;

/// A cluster with a Classic load balancer, whose spec is edited and rendered.
struct Edited<'a> {
    lab: &'a Lab,
    cluster: Cluster,
    root: Workdir<'a>,
    is_module: bool,
    runs: Cell<usize>,
}

impl<'a> Edited<'a> {
    fn start(lab: &'a Lab, program: &'a str, scenario: &str, is_module: bool) -> Self {
        let mut cluster = Cluster::new(
            Scenario::parse(&format!("kops: 1.36.2, control_plane: 1, {scenario}")),
            443,
        );
        aws::start(lab);
        lab.sh("aws s3 mb s3://kops-state");
        if cluster.scenario.has_hosted_dns() {
            let create = "route53 create-hosted-zone --name example.com --caller-reference 1 --query HostedZone.Id";
            cluster.hosted_zone = aws::cli(lab, create).replace("/hostedzone/", "");
        }
        let root = Workdir {
            sandbox: lab,
            folder: lab.path("work"),
            program,
        };
        let mut edited = Self {
            lab,
            cluster,
            root,
            is_module,
            runs: Cell::new(0),
        };
        let name = edited.cluster.lb_name();
        aws::set_addresses(
            lab,
            &name,
            &format!("{name}-1.us-east-1.elb.amazonaws.com"),
            &[],
        );
        edited.render();
        match is_module {
            true => write(lab.path("work/main.tf"), PARENT),
            false => edited.root.write_moto_overrides(),
        }
        edited.run("init -plugin-dir=~/mirror").exits(0);
        edited.apply();

        aws::set_addresses(
            lab,
            &name,
            &format!("{name}-2.elb.us-east-1.amazonaws.com"),
            &["172.20.0.5"],
        );
        let dns = if edited.cluster.scenario.is_gossip() {
            TO_NO_DNS
        } else {
            ""
        };
        kops::edit(
            &mut edited.cluster,
            &shlex::split(&format!("{TO_NLB} {dns}")).unwrap(),
        )
        .unwrap();
        edited.render();
        edited
    }

    fn folder(&self) -> &str {
        if self.is_module {
            "work/cluster"
        } else {
            "work"
        }
    }

    fn render(&mut self) {
        for (path, mut text) in kops::render(&mut self.cluster, None).unwrap() {
            // A module with `depends_on` may not configure a provider.
            if self.is_module {
                text = text.replace(PROVIDER, "");
            }
            for folder in [self.folder(), "fresh"] {
                write(self.lab.path(folder).join(&path), &text);
            }
        }
    }

    /// As in CI, where the files are made anew and the state is remote.
    fn prepare(&self, stage: &str) -> &Self {
        let flag = if stage.is_empty() { "" } else { "--classic" };
        self.lab
            .kopsan(&format!("prepare --terraform ../fresh {flag} {stage}"))
            .exits(0);
        self.run("fmt -check ~/fresh/kopsan.tf ~/fresh/kopsan_override.tf")
            .exits(0);
        for name in ["kopsan.tf", "kopsan_override.tf"] {
            std::fs::rename(
                self.lab.path("fresh").join(name),
                self.lab.path(self.folder()).join(name),
            )
            .unwrap();
        }
        self
    }

    fn run(&self, words: &str) -> Ran {
        self.runs.set(self.runs.get() + 1);
        self.lab.set("TF_VAR_run", &self.runs.get().to_string());
        let prefix = if self.is_module {
            "module.cluster."
        } else {
            ""
        };
        self.root
            .run(&words.replace("-target=", &format!("-target={prefix}")))
    }

    fn apply(&self) -> Ran {
        self.run("apply -auto-approve").exits(0)
    }

    /// Both whole, and with `-target` for the resource that the stage changes.
    #[track_caller]
    fn stops(&self, command: &str, kind_and_prefix: &str, message: &str) {
        let target = format!(
            "-target={kind_and_prefix}-{}",
            self.cluster.name().replace('.', "-")
        );
        for flag in ["", &target] {
            let ran = self.run(&format!("{command} {flag}")).exits(1);
            let words = Vec::from_iter(ran.stderr.split_whitespace()).join(" ");
            assert!(words.contains(message), "{ran}");
        }
    }

    /// Applies the plan, once the gate has told its stage. Offline, it can verify none after `keep`.
    fn applies_as(&self, says: &str) {
        self.run("plan -out=tf.plan").exits(0);
        let plan = self.root.run("show -json tf.plan").exits(0).stdout;
        let gate = self
            .lab
            .piped("check --terraform - --offline --output json", plan);
        gate.says(says)
            .never_says("lb-will-")
            .never_says("stage-too-early");
        self.root.run("apply tf.plan").exits(0);
    }

    fn listed(&self) -> String {
        aws::cli(
            self.lab,
            "autoscaling describe-auto-scaling-groups --query AutoScalingGroups[].LoadBalancerNames[]",
        )
    }

    fn destroy(&self) {
        self.run("destroy -auto-approve").exits(0);
        for list in [
            "elb describe-load-balancers",
            "elbv2 describe-load-balancers",
            "autoscaling describe-auto-scaling-groups",
        ] {
            assert_eq!(aws::cli(self.lab, list), "");
        }
    }
}

fn each_guard(test: &str, program: &str, is_module: bool) {
    let Some(lab) = Lab::enter(test) else {
        return;
    };
    let work = Edited::start(&lab, program, "", is_module);
    let (classic, group) = ("aws_elb.api", "aws_autoscaling_group.master-a");
    // Where a read is put off, it can stop only the apply.
    let reads = if is_module {
        "apply -auto-approve"
    } else {
        "plan"
    };
    work.prepare("").stops("plan", classic, NO_STAGE);
    work.prepare("switch").stops(reads, group, NOT_KEPT);
    work.prepare("detach").stops(reads, group, NOT_KEPT);
    work.prepare("delete").stops("plan", classic, NOT_DETACHED);
    assert_eq!(work.listed(), work.cluster.lb_name());
    assert_eq!(aws::cli(&lab, "elbv2 describe-load-balancers"), "");

    work.prepare("keep")
        .applies_as("keeps the Classic load balancer beside it");
    work.prepare("delete").stops("plan", classic, NOT_DETACHED);
    work.prepare("switch")
        .run("plan -target=aws_lb.api-demo-k8s-local")
        .exits(0);
    work.prepare("detach")
        .applies_as("the plan applies the stage detach");
    assert_eq!(work.listed(), "");
    work.prepare("").stops("plan", classic, NO_STAGE);
    if !is_module {
        work.prepare("delete")
            .run("plan -target=aws_elb.api-demo-k8s-local")
            .exits(0)
            .says("1 to destroy");
        return work.destroy();
    }
    work.prepare("delete")
        .applies_as("the plan applies the stage delete");
    assert_eq!(aws::cli(&lab, "elb describe-load-balancers"), "");
    work.destroy();
    // A new cluster has no groups yet.
    work.run("plan").exits(0);
    work.prepare("").apply();
}

#[test]
fn each_guard_holds() {
    each_guard("prepare::guards::each_guard_holds", "tofu", false);
}

#[test]
fn each_guard_holds_in_a_module_with_depends_on() {
    each_guard(
        "prepare::guards::each_guard_holds_in_a_module_with_depends_on",
        "tofu",
        true,
    );
}

#[test]
fn slow_each_guard_holds_with_terraform() {
    each_guard(
        "prepare::guards::slow_each_guard_holds_with_terraform",
        "terraform",
        false,
    );
}

#[test]
fn slow_each_guard_holds_with_terraform_in_a_module() {
    each_guard(
        "prepare::guards::slow_each_guard_holds_with_terraform_in_a_module",
        "terraform",
        true,
    );
}

#[test]
fn an_older_kops_keeps_its_rules_and_destroy_works_at_keep() {
    let Some(lab) =
        Lab::enter("prepare::guards::an_older_kops_keeps_its_rules_and_destroy_works_at_keep")
    else {
        return;
    };
    let work = Edited::start(
        &lab,
        "tofu",
        "cluster: demo.example.com, kops: 1.28.7",
        false,
    );
    let plan = work.run("plan -out=tf.plan").exits(0);
    plan.says("443to443-api-elb-demo-example-com will be destroyed");
    work.prepare("keep")
        .applies_as("keeps the Classic load balancer beside it");
    let rules = "ec2 describe-security-groups --filters Name=group-name,Values=api-elb.demo.example.com \
        --query SecurityGroups[].[IpPermissions[].FromPort,IpPermissionsEgress[].IpRanges[].CidrIp][][]";
    assert_eq!(aws::cli(&lab, rules), "443\t0.0.0.0/0");
    work.destroy();
}

#[test]
fn destroy_works_at_switch() {
    let Some(lab) = Lab::enter("prepare::guards::destroy_works_at_switch") else {
        return;
    };
    let work = Edited::start(&lab, "tofu", "cluster: demo.example.com", true);
    work.prepare("keep")
        .applies_as("keeps the Classic load balancer beside it");
    work.prepare("switch")
        .applies_as("the plan applies the stage switch");
    work.destroy();
}

#[test]
fn destroy_works_at_detach() {
    let Some(lab) = Lab::enter("prepare::guards::destroy_works_at_detach") else {
        return;
    };
    let work = Edited::start(&lab, "tofu", "", false);
    work.prepare("keep").apply();
    work.prepare("detach").apply();
    work.destroy();
}
