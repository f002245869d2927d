//! The files that `lab/dist` wrote to the folder that `KOPSAN_DIST` names. `lab/check-install`
//! builds them and runs these tests.

mod ci;

use std::path::PathBuf;

use serde_json::Value;

use crate::lab::{Lab, MOTO_LB};
use crate::support::aws::{Balancer, FakeAws};
use crate::support::{BROKEN, Ran, base64, read, repository, write};

const VERSION: &str = env!("CARGO_PKG_VERSION");

fn dist(file: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("KOPSAN_DIST").expect("KOPSAN_DIST is not set")).join(file)
}

fn archive() -> String {
    format!(
        "kopsan-{VERSION}-{}-unknown-linux-gnu.tar.gz",
        std::env::consts::ARCH
    )
}

/// AWS with the cluster's load balancer, under a name that must be resolved.
fn aws(lab: &Lab) -> FakeAws {
    let aws = FakeAws::start();
    let balancer = Balancer::api("demo.k8s.local", MOTO_LB, 443);
    aws.state().balancers.push(balancer);
    lab.dns.set("aws.test", &["127.0.0.1"]);
    lab.set(
        "AWS_ENDPOINT_URL",
        &aws.url.replace("127.0.0.1", "aws.test"),
    );
    aws
}

#[test]
fn the_binary_is_small_and_needs_nothing_but_resolv_conf() {
    let Some(lab) = Lab::enter("dist::the_binary_is_small_and_needs_nothing_but_resolv_conf")
    else {
        return;
    };
    lab.sh(&format!(
        "tar -xzf {} --strip-components=1; test -f LICENSE -a -f man/kopsan.1 -a -f completions/kopsan.bash
         mkdir -p ../root/etc; cp kopsan ../root; cp /etc/resolv.conf ../root/etc",
        dist(&archive()).display()
    ));
    let size = lab.path("root/kopsan").metadata().unwrap().len();
    println!("the binary has {size} bytes");
    assert!(size <= 30_000_000);

    let cluster = lab.cluster("");
    lab.api_server(&cluster, &cluster.certificate(&cluster.scenario.stored));
    aws(&lab);
    lab.unset("SSL_CERT_FILE");
    let check = || {
        let words = "~/root /kopsan check --kubeconfig - --output json";
        let mut chroot = lab.program("chroot", words);
        chroot.stdin(std::fs::File::open(lab.path("home/.kube/config")).unwrap());
        Ran::of(chroot.output().unwrap())
    };
    let ran = check().exits(0).finds(&[]);
    assert_eq!(
        ["aws", "dns", "server"].map(|name| ran.source(name)),
        ["read"; 3]
    );

    // It would find no name here if it tried to load the module.
    write(
        lab.path("root/etc/nsswitch.conf"),
        "hosts: mdns4 [UNAVAIL=return] dns\n",
    );
    check().exits(0).finds(&[]);
    lab.dns.set(MOTO_LB, &[]);
    check().exits(2).says("NXDOMAIN");
}

#[test]
fn the_image_runs_the_cronjob_as_its_own_user() {
    let Some(lab) = Lab::enter("dist::the_image_runs_the_cronjob_as_its_own_user") else {
        return;
    };
    let cluster = lab.cluster(BROKEN);
    lab.api_server(&cluster, &cluster.certificate(&cluster.scenario.stored));
    let aws = aws(&lab);
    let admin = |words: &str| lab.admin("127.0.0.1", words).exits(0).stdout;
    admin(&format!(
        "apply -f {}",
        repository("examples/cronjob.yaml").display()
    ));
    admin("create secret generic demo-kubeconfig --from-file=value=~/home/.kube/config");
    let job: Value = serde_json::from_str(&admin("get cronjob kopsan -o json")).unwrap();
    let pod = &job["spec"]["jobTemplate"]["spec"]["template"]["spec"];
    let container = &pod["containers"][0];

    let tag = container["image"]
        .as_str()
        .unwrap()
        .rsplit(':')
        .next()
        .unwrap();
    let image = dist(&format!("kopsan-{VERSION}-image.tar"));
    lab.sh(&format!(
        "skopeo copy --quiet oci-archive:{}:{tag} oci:image:pulled; umoci unpack --image image:pulled ../bundle",
        image.display()
    ));
    let process =
        &serde_json::from_str::<Value>(&read(lab.path("bundle/config.json"))).unwrap()["process"];
    let (user, group) = (&process["user"]["uid"], &process["user"]["gid"]);
    assert_ne!(user, 0);
    assert_eq!(user, &pod["securityContext"]["runAsUser"]);

    // What the kubelet adds.
    let root = lab.path("bundle/rootfs");
    let account = root.join("var/run/secrets/kubernetes.io/serviceaccount");
    write(account.join("token"), admin("create token kopsan").trim());
    write(account.join("ca.crt"), &cluster.ca.pem);
    write(account.join("namespace"), "default");
    write(root.join("etc/resolv.conf"), read("/etc/resolv.conf"));
    let roots = root.join("etc/ssl/certs/ca-certificates.crt");
    assert!(read(&roots).matches("BEGIN CERTIFICATE").count() > 100);
    lab.sh("cd ../bundle; mkdir rootfs/state; cp rootfs/etc/ssl/certs/ca-certificates.crt roots.crt
            mount --bind roots.crt rootfs/etc/ssl/certs/ca-certificates.crt
            mount --rbind rootfs rootfs; mount -o remount,bind,ro rootfs; mount -t tmpfs state rootfs/state");

    let texts = |list: &Value| -> Vec<String> { serde_json::from_value(list.clone()).unwrap() };
    let run = |arguments: Vec<String>| {
        let words = format!("--userspec={user}:{group} ~/bundle/rootfs");
        let mut chroot = lab.program(lab.which("chroot"), &words);
        chroot
            .args(texts(&process["args"]))
            .args(arguments)
            .env_clear();
        for variable in texts(&process["env"]) {
            chroot.envs(variable.split_once('='));
        }
        for variable in container["env"].as_array().unwrap() {
            chroot.env(
                variable["name"].as_str().unwrap(),
                variable["value"].as_str().unwrap(),
            );
        }
        chroot.envs([
            ("KUBERNETES_SERVICE_HOST", "127.0.0.1"),
            ("KUBERNETES_SERVICE_PORT", "443"),
            ("AWS_ENDPOINT_URL", &aws.url),
            ("AWS_ACCESS_KEY_ID", "test"),
            ("AWS_SECRET_ACCESS_KEY", "test"),
            ("AWS_EC2_METADATA_DISABLED", "true"),
        ]);
        Ran::of(chroot.output().unwrap())
    };
    run(texts(&container["args"])).exits(0);
    let repaired =
        admin("get secret demo-kubeconfig -o 'go-template={{.data.value | base64decode}}'");
    write(lab.path("home/.kube/config"), &repaired);
    lab.kubectl("get namespaces").exits(0);

    // An entry that names no CA is judged by the image's roots.
    let unpinned = repaired.replace(&base64(&cluster.ca.pem), "''");
    write(root.join("state/config"), unpinned);
    let check = || run(shlex::split("check --no-aws --kubeconfig /state/config").unwrap());
    check().exits(2);
    write(lab.path("bundle/roots.crt"), read(&roots) + &cluster.ca.pem);
    check().exits(0);
}
