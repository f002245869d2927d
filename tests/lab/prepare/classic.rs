//! Leaving a Classic load balancer: the stages and the outputs, with OpenTofu and moto.

use std::path::Path;

use serde_json::json;

use super::aws::{self, Workdir};
use crate::lab::{Lab, MOTO_LB};
use crate::support::render::{ADDRESSES, Seen};
use crate::support::{BROKEN, LB_NAME, Scenario, TOKEN, read, repository, write};

const NLB: &str = "api-demo-k8s-local-1.elb.us-east-1.amazonaws.com";

/// Writes a render whose control plane also lists the load balancer `own`, as kops would.
fn render(folder: &Path, row: &str, ca: &str) {
    let render = Scenario::row(row).changed(|render| {
        render.group("control-plane-a").config +=
            &format!("CAs:\n  kubernetes-ca: {}\n", json!(ca));
    });
    render.write(folder, Seen::Nothing);
    let source = read(folder.join("kubernetes.tf"))
        .replace("load_balancers = [", "load_balancers = [\"own\", ")
        .replace(
            "  target_group_arns",
            "  load_balancers = [\"own\"]\n  target_group_arns",
        );
    write(folder.join("kubernetes.tf"), source);
}

fn start(lab: &Lab) {
    aws::start(lab);
    lab.sh("aws s3 mb s3://kops-state; aws elb create-load-balancer --load-balancer-name own \
        --availability-zones us-east-1a --listeners Protocol=TCP,LoadBalancerPort=80,InstancePort=80");
    aws::set_addresses(lab, LB_NAME, MOTO_LB, &[]);
}

#[test]
fn a_parent_modules_provider_works_through_every_slow_stage() {
    let Some(lab) =
        Lab::enter("prepare::classic::a_parent_modules_provider_works_through_every_slow_stage")
    else {
        return;
    };
    start(&lab);
    let cluster = lab.cluster(BROKEN);
    lab.api_server(&cluster, &cluster.certificate(&cluster.scenario.stored));
    let workdir = |folder| Workdir {
        sandbox: &lab,
        folder: lab.path(folder),
        program: "tofu",
    };
    let (work, module) = (workdir("work"), workdir("work/cluster"));
    let example = read(repository("examples/providers.tf"));
    let namespace = "resource \"kubernetes_namespace_v1\" \"own\" {\n  metadata {\n    name = \"own\"\n  }\n}\n";
    let (example, _) = example.split_once("provider \"helm\"").unwrap();
    write(work.folder.join("main.tf"), format!("{example}{namespace}"));
    lab.set("TF_VAR_token", TOKEN);
    render(&module.folder, "1.36-gossip-classic", &cluster.ca.pem);
    work.kopsan("prepare").exits(0);
    module.write_moto_overrides();
    work.run("init -plugin-dir=~/mirror").exits(0);
    work.apply("");
    lab.admin("127.0.0.1", "get namespace own").exits(0);

    aws::set_addresses(&lab, LB_NAME, NLB, &ADDRESSES.map(|(ipv4, _)| ipv4));
    render(&module.folder, "1.36-gossip", &cluster.ca.pem);
    for (stage, host, is_listed, has_both_names) in [
        ("keep", MOTO_LB, true, true),
        ("switch", NLB, true, true),
        ("detach", NLB, false, true),
        ("delete", NLB, false, false),
    ] {
        // Only the name that the providers should use at this stage leads to the API server.
        for name in [MOTO_LB, NLB] {
            lab.dns
                .set(name, if name == host { &["127.0.0.1"] } else { &[] });
        }
        work.kopsan(&format!("prepare --classic {stage}")).exits(0);
        module
            .run("fmt -check kopsan.tf kopsan_override.tf")
            .exits(0);
        work.apply("")
            .says("kubernetes_namespace_v1.own: Refreshing state");

        let groups = "autoscaling describe-auto-scaling-groups --query 'sort(AutoScalingGroups[].LoadBalancerNames[])'";
        let expected = if is_listed {
            format!("{LB_NAME}\town")
        } else {
            "own".to_owned()
        };
        assert_eq!(aws::cli(&lab, groups), expected, "{stage}");
        let classic = aws::cli(
            &lab,
            "elb describe-load-balancers --query LoadBalancerDescriptions[].DNSName",
        );
        let key = "s3://kops-state/demo.k8s.local/igconfig/control-plane/control-plane-a/nodeupconfig.yaml";
        let config = lab.run("aws", &format!("s3 cp {key} -")).says(NLB).stdout;
        assert_eq!(
            [classic, config].map(|text| text.contains(MOTO_LB)),
            [has_both_names; 2],
            "{stage}"
        );
    }
    work.assert_plan_is_empty();
}
