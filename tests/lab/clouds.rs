//! Clusters on other clouds, found by their Terraform state alone, with no `--endpoint`.

use crate::control_plane::control_plane;
use crate::lab::Lab;
use crate::support::aws::FakeAws;
use crate::support::pki::facts;
use crate::support::{BROKEN, Cluster, http, read, repository, write};

/// The load balancer's address. 127.0.0.1 is in every API server's certificate already.
const ADDRESS: &str = "127.0.0.2";
const CLOUDS: [&str; 4] = ["gce", "hetzner", "scaleway", "azure"];

/// The folder and the kubeconfig that one apply leaves behind.
fn apply(lab: &Lab, cluster: &Cluster, cloud: &str, in_fixture: &str) {
    let state = read(repository(&format!(
        "fixtures/terraform/clouds/{cloud}.tfstate"
    )));
    write(
        lab.path("work/terraform.tfstate"),
        state.replace(in_fixture, ADDRESS),
    );
    write(lab.path("home/.kube/config"), cluster.kubeconfig());
    lab.kubectl("get namespaces").exits(1).says("no such host");
}

#[test]
fn the_kubeconfig_and_then_the_nodes_are_repaired() {
    let Some(lab) =
        Lab::enter("pull_state::clouds::the_kubeconfig_and_then_the_nodes_are_repaired")
    else {
        return;
    };
    let cluster = lab.cluster(&format!("{BROKEN}, kops: 1.34.1"));
    let nodes = control_plane(&lab, &cluster, 1, "1.34.3");
    http::listen(&format!("{ADDRESS}:443"), |client| {
        http::relay(&client, &std::net::TcpStream::connect("127.0.0.1:443")?)
    });
    write(lab.path("ca.key"), cluster.ca.key_pem());
    let aws = FakeAws::start();
    lab.set("AWS_ENDPOINT_URL", &aws.url);
    let via_ssh = format!(
        "fix --yes --no-tls-server-name --via ssh --ssh-config ~/ssh_config --node {} --ca-cert ~/ca.crt --ca-key ~/ca.key",
        nodes[0].address
    );
    let public = CLOUDS.map(|cloud| (cloud, "198.51.100.10"));
    for (cloud, in_fixture) in public.into_iter().chain([("azure-internal", "10.0.16.10")]) {
        apply(&lab, &cluster, cloud, in_fixture);
        let ran = lab
            .json("check")
            .exits(2)
            .never_says("Classic")
            .never_says("nothing is applied");
        assert_eq!(ran.cluster()["endpoint"], ADDRESS, "{ran}");

        lab.json("fix --yes").steps(&["edit-kubeconfig done"]);
        lab.kubectl("get namespaces").exits(0);

        lab.json(&via_ssh)
            .steps(&["install-certificate done", "edit-kubeconfig done"]);
        assert!(
            facts(&nodes[0].certificate())
                .names
                .contains(&ADDRESS.to_owned())
        );
        let kubeconfig = read(lab.path("home/.kube/config"));
        assert!(
            kubeconfig.contains(&format!("https://{ADDRESS}"))
                && !kubeconfig.contains("tls-server-name")
        );
        lab.kubectl("get namespaces").exits(0);
        lab.kopsan("undo --yes").exits(0);
    }
    assert!(aws.state().calls.is_empty());
}
