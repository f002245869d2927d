//! A cluster that will not run the pod says so soon, and keeps its files.

use super::{INSTALL, UNDO, files};
use crate::control_plane::load_balancer;
use crate::kubelet::{IMAGE, cluster_with_kubelets, pods};
use crate::lab::Lab;
use crate::support::{BROKEN, TOKEN, eventually, repository, write};

#[test]
fn each_refusal_has_its_own_message_and_changes_nothing() {
    let Some(lab) =
        Lab::enter("pod::refusals::each_refusal_has_its_own_message_and_changes_nothing")
    else {
        return;
    };
    let (cluster, nodes) = cluster_with_kubelets(&lab, 1);
    load_balancer(&nodes);
    let (node, before) = (&nodes[0], files(&lab, &nodes));
    let admin = |words: &str| lab.admin(&node.address, &format!("-n kube-system {words}"));
    let fix = |flags: &str| lab.json(&format!("fix --yes --only cert --no-aws --via pod {flags}"));
    let usual = format!("--pod-image {IMAGE} --timeout 30s");
    let messages = [
        "RBAC refused",
        "Pod Security admission refused",
        "admission control refused",
        "cannot pull the image",
        "kubelet does not answer",
        "cannot mount",
    ];
    let is_refused = |flags: &str, message: &str| {
        let ran = fix(flags)
            .steps(&["install-certificate failed"])
            .exits(1)
            .says(message);
        let said = messages.iter().filter(|one| ran.stdout.contains(*one));
        assert_eq!(said.count(), 1, "{ran}");
        assert_eq!(pods(&lab, node), "");
        lab.kopsan(UNDO).says("Nothing to undo");
        ran
    };

    // The example's rules are enough, and none of them can be left out.
    admin(&format!(
        "apply -f {}",
        repository("examples/via-pod-rbac.yaml").display()
    ))
    .exits(0);
    admin("create serviceaccount operator").exits(0);
    let who = "--serviceaccount kube-system:operator";
    admin(&format!(
        "create rolebinding operator --role kopsan-via-pod {who}"
    ))
    .exits(0);
    admin(&format!(
        "create clusterrolebinding operator --clusterrole kopsan-via-pod {who}"
    ))
    .exits(0);
    let token = admin("create token operator").stdout;
    write(
        lab.path("operator"),
        cluster.kubeconfig().replace(TOKEN, token.trim()),
    );
    let as_operator = format!("{usual} --kubeconfig ~/operator");
    fix(&as_operator).steps(&[INSTALL]);
    lab.json(UNDO).steps(&[INSTALL]);
    for (path, missing) in [
        ("0/verbs/0", "create pods"),
        ("0/verbs/3", "delete pods"),
        ("1/resources/0", "create pods --subresource exec"),
        ("1/resources/1", "create pods --subresource portforward"),
    ] {
        admin(&format!(
            "apply -f {}",
            repository("examples/via-pod-rbac.yaml").display()
        ))
        .exits(0);
        admin(&format!(r#"patch role kopsan-via-pod --type json -p '[{{"op": "remove", "path": "/rules/{path}"}}]'"#)).exits(0);
        let can_i = format!("auth can-i {missing} --as system:serviceaccount:kube-system:operator");
        eventually("the rule to go", || admin(&can_i).code == 1);
        is_refused(&as_operator, "RBAC refused").says("pods/exec and pods/portforward");
    }

    let host_pod = format!(
        r#"run probe --dry-run=server --image {IMAGE} --overrides '{{"spec": {{"hostNetwork": true}}}}'"#
    );
    let is_admitted = |wanted: bool| {
        eventually("admission to follow", || {
            (admin(&host_pod).code == 0) == wanted
        })
    };
    admin("label namespace kube-system pod-security.kubernetes.io/enforce=baseline").exits(0);
    is_admitted(false);
    is_refused(&usual, "Pod Security admission refused").says("`privileged` level");
    admin("label namespace kube-system pod-security.kubernetes.io/enforce-").exits(0);
    is_admitted(true);
    write(lab.path("policy.yaml"), POLICY);
    admin("create -f ~/policy.yaml").exits(0);
    is_admitted(false);
    is_refused(&usual, "admission control refused").says("no pod may use the host");
    admin("delete -f ~/policy.yaml").exits(0);
    is_admitted(true);

    is_refused(
        "--pod-image 127.0.0.1:1/missing:1 --timeout 30s",
        "cannot pull the image 127.0.0.1:1/missing:1",
    );

    let short = format!("--pod-image {IMAGE} --timeout 3s");
    node.sh(&lab, "mv /etc/kubernetes/manifests /etc/kubernetes/away");
    is_refused(&short, "cannot mount");
    node.sh(
        &lab,
        "mv /etc/kubernetes/away /etc/kubernetes/manifests; kill -STOP $(cat /run/kubelet.pid)",
    );
    is_refused(&short, "kubelet does not answer").says("within 6s");

    fix(&format!("{usual} --node 10.77.1.2"))
        .exits(1)
        .says("it takes one of these names: node-1");
    let older = lab.cluster(&format!("{BROKEN}, kops: 1.21.5"));
    for folder in ["work", "store"] {
        lab.sh(&format!("find ../{folder} -mindepth 1 -delete"));
    }
    older.write_terraform(&lab.path("work"));
    older.write_store(&lab.path("store"));
    fix(&usual)
        .steps(&[])
        .exits(2)
        .says("before kops 1.22 it lies beside the CA key");
    assert!(files(&lab, &nodes) == before && pods(&lab, node).is_empty());
}

const POLICY: &str = "
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: no-host}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
  validations: [{expression: '!has(object.spec.hostNetwork)', message: no pod may use the host}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: no-host}
spec: {policyName: no-host, validationActions: [Deny]}
";
