//! `--kubeconfig-secret` and `--in-cluster`, with the example's RBAC and no more.

use crate::lab::{Lab, MOTO_LB};
use crate::support::aws::{Balancer, FakeAws};
use crate::support::{BROKEN, TOKEN, base64, read, repository, snapshot, write};

const SECRET: &str = "--kubeconfig-secret default/demo-kubeconfig";

#[test]
fn a_pod_checks_its_own_cluster_and_repairs_a_secret() {
    let Some(lab) = Lab::enter("in_cluster::a_pod_checks_its_own_cluster_and_repairs_a_secret")
    else {
        return;
    };
    let cluster = lab.cluster(BROKEN);
    lab.api_server(&cluster, &cluster.certificate(&cluster.scenario.stored));
    let aws = FakeAws::start();
    aws.state()
        .balancers
        .push(Balancer::api("demo.k8s.local", MOTO_LB, 443));
    lab.set("AWS_ENDPOINT_URL", &aws.url);
    let original = cluster.kubeconfig();
    std::fs::rename(lab.path("home/.kube/config"), lab.path("original")).unwrap();

    let admin = |words: &str| lab.admin("127.0.0.1", words).exits(0).stdout;
    admin(&format!(
        "apply --validate=strict -f {}",
        repository("examples/cronjob.yaml").display()
    ));
    for (name, text) in [
        ("token", admin("create token kopsan")),
        ("ca.crt", cluster.ca.pem.clone()),
        ("namespace", "default".into()),
    ] {
        write(
            format!("/var/run/secrets/kubernetes.io/serviceaccount/{name}"),
            text.trim(),
        );
    }
    lab.set("KUBERNETES_SERVICE_HOST", "127.0.0.1");
    lab.set("KUBERNETES_SERVICE_PORT", "443");
    let value =
        || admin("get secret demo-kubeconfig -o 'go-template={{.data.value | base64decode}}'");

    assert_eq!(
        lab.json("check --in-cluster")
            .finds(&["san-missing?"])
            .exits(0)
            .cluster()["name"],
        "demo.k8s.local"
    );
    lab.kopsan(&format!("fix --yes {SECRET}"))
        .exits(1)
        .says("not found")
        .says("never creates");
    lab.json(&format!("fix --yes {SECRET} --in-cluster"))
        .steps(&[])
        .exits(0)
        .says("falling back to the pod's service account");
    lab.admin("127.0.0.1", "get secret demo-kubeconfig")
        .exits(1);
    lab.kopsan("check --kubeconfig-secret default/another --in-cluster")
        .exits(1)
        .says("403");

    admin(
        "create secret generic demo-kubeconfig --from-file=value=~/original --from-literal=other=kept",
    );
    admin(
        r#"patch secret demo-kubeconfig -p '{"metadata": {"ownerReferences": [{"apiVersion": "v1", "kind": "KopsControlPlane", "name": "demo", "uid": "1", "controller": true}]}}'"#,
    );
    lab.json(&format!("check {SECRET}"))
        .finds(&["san-missing", "server-unresolvable"])
        .says("KopsControlPlane demo owns Secret");

    // Someone else writes after kopsan has read the Secret, while it is asking AWS.
    let theirs = format!("{original}# theirs\n");
    let flags =
        format!("--server=https://127.0.0.1 --certificate-authority=~/ca.crt --token={TOKEN}");
    let mut interloper = Some(lab.program(
        "kubectl",
        &format!(
            r#"{flags} patch secret demo-kubeconfig -p '{{"data": {{"value": "{}"}}}}'"#,
            base64(&theirs)
        ),
    ));
    aws.script(move |_, _, _| {
        interloper
            .take()
            .iter_mut()
            .for_each(|kubectl| assert!(kubectl.output().unwrap().status.success()));
        None
    });
    lab.json(&format!("fix --yes {SECRET} --timeout 1m"))
        .steps(&["edit-kubeconfig failed"])
        .exits(1)
        .says("changed since the plan");
    assert_eq!(value(), theirs);

    let job = admin(
        "get cronjob kopsan -o 'jsonpath={.spec.jobTemplate.spec.template.spec.containers[0].args[*]}'",
    );
    lab.json(&job)
        .steps(&["edit-kubeconfig done"])
        .exits(0)
        .never_says(TOKEN);
    let on_disk = snapshot(lab.path("home"))
        .into_values()
        .chain(snapshot(lab.path("tmp")).into_values());
    assert!(
        !on_disk
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
            .any(|text| text.contains(TOKEN))
    );
    write(lab.path("repaired"), value());
    lab.kubectl("--kubeconfig ~/repaired get secret demo-kubeconfig -o yaml")
        .exits(0)
        .says(&base64("kept"));
    lab.json("undo --yes").steps(&["edit-kubeconfig done"]);
    assert_eq!(value(), theirs);

    // From outside, a kubeconfig reaches the Secret. What is in the Secret reads no file and runs nothing.
    lab.unset("KUBERNETES_SERVICE_HOST");
    let hostile = original
        .replace(
            &format!("-data: {}", base64(&cluster.ca.pem)),
            &format!(": {}", lab.text("ca.crt")),
        )
        .replace(
            &format!("token: {TOKEN}"),
            &format!(
                "exec: {{apiVersion: client.authentication.k8s.io/v1, command: touch, args: [{}]}}",
                lab.text("ran")
            ),
        );
    admin(&format!(
        r#"patch secret demo-kubeconfig -p '{{"data": {{"value": "{}"}}}}'"#,
        base64(&hostile)
    ));
    lab.json(&format!(
        "fix --yes {SECRET} --kubeconfig ~/repaired --via ssh"
    ))
    .exits(1)
    .says("never read for a Secret");
    assert!(!lab.path("ran").exists() && value() == hostile);

    write(
        lab.path("insecure"),
        read(lab.path("repaired")).replace(
            &format!("certificate-authority-data: {}", base64(&cluster.ca.pem)),
            "insecure-skip-tls-verify: true",
        ),
    );
    lab.kopsan(&format!("check {SECRET} --kubeconfig ~/insecure"))
        .exits(1)
        .says("no credentials were sent");
}

/// kops's own plugin hands out a client certificate.
#[test]
fn a_plugins_client_certificate_signs_in() {
    let Some(lab) = Lab::enter("in_cluster::a_plugins_client_certificate_signs_in") else {
        return;
    };
    let cluster = lab.cluster("kops: 1.25.4");
    let leaf = cluster.certificate(&cluster.scenario.stored);
    write(lab.path("server.crt"), &leaf.pem);
    write(lab.path("server.key"), leaf.key.serialize_pem());
    let own = "--etcd-servers=http://127.0.0.1:2379 \
        --tls-cert-file=~/server.crt --tls-private-key-file=~/server.key";
    lab.start("kube-apiserver", &format!("{} {own}", lab.etcd(&cluster)));
    lab.await_api("127.0.0.1");
    lab.kubectl("create secret generic demo-kubeconfig --from-file=value=~/home/.kube/config")
        .exits(0);

    let admin = cluster.ca.admin(9);
    let version = "client.authentication.k8s.io/v1beta1";
    let credential = serde_json::json!({
        "apiVersion": version,
        "kind": "ExecCredential",
        "status": {"clientCertificateData": admin.pem, "clientKeyData": admin.key.serialize_pem()},
    });
    write(lab.path("credential.json"), credential.to_string());
    let exec = format!(
        "exec: {{apiVersion: {version}, command: cat, args: [{}]}}",
        lab.text("credential.json")
    );
    let kubeconfig = cluster
        .kubeconfig()
        .replace(&format!("token: {TOKEN}"), &exec);
    write(lab.path("home/.kube/config"), kubeconfig);
    lab.kubectl("get secret demo-kubeconfig").exits(0);
    let ran = lab
        .json(&format!("check {SECRET} --no-aws --timeout 1m"))
        .exits(0);
    assert_eq!(ran.source("kubeconfig"), "read");
}
