use serde_json::{Value, json};

use super::*;
use crate::observe::Source;
use crate::resolve::testing::*;

/// The output of that kops for gossip and an NLB, with a name and with or without addresses.
fn output(kops: &str, name: Option<&str>, has_addresses: bool) -> Vec<(&'static str, Value)> {
    let object = |key: &str, content: String| {
        (
            "aws_s3_object",
            json!({"bucket": "state", "key": format!("{NAME}/{key}"), "content": content}),
        )
    };
    let addresses = if has_addresses { "[172.20.0.5]" } else { "[]" };
    let boot = format!(
        "cat > conf/kube_env.yaml << '__EOF_KUBE_ENV'\nAPIServerIPs: {addresses}\nClusterName: {NAME}\n\
         InstanceGroupName: nodes\nInstanceGroupRole: Node\n\n__EOF_KUBE_ENV\n"
    );
    vec![
        object("kops-version.txt", kops.to_owned()),
        object(
            "cluster-completed.spec",
            "spec: {api: {loadBalancer: {class: Network}}}".to_owned(),
        ),
        object(
            "igconfig/control-plane/a/nodeupconfig.yaml",
            format!("ApiserverAdditionalIPs: [{}]", name.unwrap_or_default()),
        ),
        (
            "aws_launch_template",
            json!({"user_data": boot, "tags": {"KubernetesCluster": NAME}}),
        ),
    ]
}

#[test]
fn each_render_is_judged_by_the_kops_that_made_it() {
    use Addresses::{Earlier, Missing, NotNeeded, Present};
    let earlier = || Earlier(OLD_LB.parse().unwrap());
    let right = output("1.36.2", Some(LB), true);
    let first = output("1.36.2", None, false);
    let old = output("1.33.0", Some(LB), false);
    let outdated = output("1.36.2", Some(OLD_LB), true);
    // The control plane's and then the workers' addresses, each as rendered and as applied.
    let table = [
        (&right, &right, [Present, Present, Present, Present]),
        (&first, &first, [Missing, Missing, Missing, Missing]),
        (&right, &old, [Present, Present, Present, NotNeeded]),
        (&old, &old, [Present, Present, NotNeeded, NotNeeded]),
        (
            &outdated,
            &outdated,
            [earlier(), earlier(), earlier(), earlier()],
        ),
    ];
    for (row, (rendered, applied, expected)) in table.into_iter().enumerate() {
        let mut seen = observation();
        let rendered = in_state(None, rendered)
            .read()
            .unwrap()
            .applied_render()
            .unwrap()
            .clone();
        let mut terraform = in_state(Some(LB), applied).read().unwrap().clone();
        terraform.rendered = rendered;
        seen.records.terraform = Source::Read(terraform);
        let groups = resolved(&seen).groups;
        let found = groups.api_nodes().chain(groups.workers());
        let found: Vec<_> = found
            .flat_map(|group| [group.rendered.clone(), group.applied.clone()])
            .collect();
        assert_eq!(found, expected, "row {row}");
    }
}
