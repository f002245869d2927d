//! The line of `endpoint --kubectl`, run by a teammate who has only kubectl.

use crate::lab::Lab;
use crate::support::pki::{Ca, leaks};
use crate::support::{BROKEN, TOKEN, base64, read, write};

#[test]
fn the_line_mends_an_entry_whatever_ca_it_had() {
    let Some(lab) = Lab::enter("pod::teammates::the_line_mends_an_entry_whatever_ca_it_had") else {
        return;
    };
    let cluster = lab.cluster(BROKEN);
    lab.api_server(&cluster, &cluster.certificate(&cluster.scenario.stored));
    let endpoint = format!("endpoint --kubectl --no-aws --endpoint {}", cluster.lb);
    let line = lab.kopsan(&endpoint).exits(0).never_says(TOKEN).stdout;
    assert!(line.lines().count() == 1 && !leaks(&cluster.ca, line.as_bytes()));

    let (path, old) = (lab.path("home/.kube/config"), Ca::other().pem);
    write(lab.path("home/.kube/old.crt"), &old);
    let pinned = format!("certificate-authority-data: {}", base64(&cluster.ca.pem));
    for theirs in [
        &pinned,
        "",
        &format!("certificate-authority-data: {}", base64(&old)),
        "certificate-authority: old.crt",
        "certificate-authority: missing.crt",
        "insecure-skip-tls-verify: true",
        "tls-server-name: old.example.com",
    ] {
        write(&path, cluster.kubeconfig().replace(&pinned, theirs));
        lab.kubectl("get --raw /api").exits(1);
        lab.sh(&line);
        lab.kubectl("get namespaces").exits(0).says("default");
        let mended = read(&path);
        assert!(
            mended.contains(&pinned) && !mended.contains("insecure"),
            "{mended}"
        );
    }

    let renamed = "clusters: [{name: prod, cluster: {server: 'https://api.demo.k8s.local'}}]
contexts: [{name: prod, context: {cluster: prod}}]\n";
    write(&path, renamed);
    lab.run("sh", &format!("-c {}", shlex::try_quote(&line).unwrap()))
        .exits(1)
        .says("No context uses");
    assert_eq!(read(&path), renamed);
}
