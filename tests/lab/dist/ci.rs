//! The scripts of `action.yml` and the CI examples, run by bash as their services would run them.

use serde_json::Value;

use super::{VERSION, archive, dist};
use crate::lab::Lab;
use crate::prepare::aws::{self, Workdir};
use crate::support::http::{self, Response};
use crate::support::render::{NAME, Seen};
use crate::support::{Cluster, LB_NAME, Ran, Scenario, read, repository, write};

fn yaml(file: &str) -> Value {
    serde_saphyr::from_str(&read(repository(file))).unwrap()
}

fn bash(lab: &Lab, script: &str) -> Ran {
    let mut bash = lab.program("bash", "--noprofile --norc -eo pipefail -c");
    Ran::of(bash.arg(script).output().unwrap())
}

/// Serves the archive as a release, behind a redirect. Returns the releases' URL and the checksum.
fn release(lab: &Lab) -> (String, String) {
    let bytes = std::fs::read(dist(&archive())).unwrap();
    let path = format!("/v{VERSION}/{}", archive());
    let port = http::serve(move |request| match request.path.as_str() {
        "/asset" => Response::new(200, bytes.clone()),
        asked if asked == path => Response::new(302, "").with("Location", "/asset"),
        _ => Response::new(404, ""),
    });
    let sum = lab.sh(&format!("sha256sum {}", dist(&archive()).display()));
    // From here on, only what a script installs is found.
    lab.set("PATH", &crate::lab::path());
    (
        format!("http://127.0.0.1:{port}"),
        sum.stdout[..64].to_owned(),
    )
}

/// Runs the action, and returns the folder that it put on `PATH`, if any.
fn action(lab: &Lab, [version, sha256, releases]: [&str; 3]) -> (Ran, String) {
    let arch = if cfg!(target_arch = "x86_64") {
        "X64"
    } else {
        "ARM64"
    };
    write(lab.path("added"), "");
    for (name, value) in [
        ("VERSION", version),
        ("SHA256", sha256),
        ("RELEASES", releases),
        ("RUNNER_OS", "Linux"),
        ("RUNNER_ARCH", arch),
        ("RUNNER_TEMP", &lab.text("tmp")),
        ("GITHUB_PATH", &lab.text("added")),
    ] {
        lab.set(name, value);
    }
    let ran = bash(
        lab,
        yaml("action.yml")["runs"]["steps"][0]["run"]
            .as_str()
            .unwrap(),
    );
    (ran, read(lab.path("added")).trim().to_owned())
}

#[test]
fn the_action_installs_only_the_archive_that_has_the_checksum() {
    let Some(lab) =
        Lab::enter("dist::ci::the_action_installs_only_the_archive_that_has_the_checksum")
    else {
        return;
    };
    let (url, sum) = release(&lab);
    for (version, sum, cause) in [
        (VERSION, &*"0".repeat(64), "does not have the given sha256"),
        (VERSION, "", "Set the input sha256"),
        ("99.0.0", &sum, "could not be downloaded"),
        ("latest", &sum, "Set the input version"),
        ("0.1.0\n::warning::x", &sum, "Set the input version"),
    ] {
        let (ran, folder) = action(&lab, [version, sum, &url]);
        ran.exits(1).says(cause).never_says("::warning");
        assert_eq!(folder, "");
        lab.sh("test -z \"$(find ../tmp -name kopsan)\"");
    }
    let pasted = format!("sha256:{}\n", sum.to_uppercase());
    for inputs in [
        [VERSION, &sum, &url],
        [&format!("v{VERSION}"), &pasted, &format!("{url}/")],
    ] {
        let (ran, folder) = action(&lab, inputs);
        ran.exits(0);
        lab.run(&format!("{folder}/kopsan"), "--version")
            .exits(0)
            .says(VERSION);
    }
}

#[test]
fn the_examples_pass_on_a_first_apply_and_stop_at_a_stale_render() {
    let Some(lab) =
        Lab::enter("dist::ci::the_examples_pass_on_a_first_apply_and_stop_at_a_stale_render")
    else {
        return;
    };
    aws::start(&lab);
    aws::set_addresses(&lab, LB_NAME, NAME, &[]);
    lab.set(
        "TF_CLI_ARGS_init",
        &format!("-plugin-dir={}", lab.text("mirror")),
    );
    let work = Workdir {
        sandbox: &lab,
        folder: lab.path("work"),
        program: "terraform",
    };

    // What `kops update cluster` and `kopsan prepare` leave behind. A runner has no kubeconfig.
    let cluster = Cluster {
        lb: NAME.into(),
        ..lab.cluster("kops: 1.36.2, dns: Private")
    };
    lab.sh("rm ../home/.kube/config");
    for (path, text) in cluster.store() {
        if path.ends_with("/config") || path.contains("/pki/") {
            write(lab.path("store").join(path), text);
        }
    }
    lab.sh("aws s3 mb s3://kops-state; aws s3 sync --quiet ../store s3://kops-state");
    lab.set("KOPS_STATE_STORE", "s3://kops-state");
    let mut render = Scenario::row("1.36-gossip-classic");
    render.groups[0].config += &format!("CAs:\n  kubernetes-ca: {:?}\n", cluster.ca.pem);
    render.write(&work.folder, Seen::Nothing);
    work.kopsan("prepare").exits(0);
    work.init();

    let (url, sum) = release(&lab);
    let job = &yaml("examples/gitlab-ci.yml")["kopsan"];
    let lines = |key| serde_json::from_value::<Vec<String>>(Value::clone(&job[key])).unwrap();
    let gitlab = [lines("before_script"), lines("script")]
        .concat()
        .join("\n");
    lab.set(
        "KOPSAN_VERSION",
        job["variables"]["KOPSAN_VERSION"].as_str().unwrap(),
    );
    lab.set("KOPSAN_RELEASES", &url);
    lab.set("KOPSAN_SHA256", &"0".repeat(64));
    bash(&lab, &gitlab).exits(1).says("FAILED");
    lab.set("KOPSAN_SHA256", &sum);
    bash(&lab, &gitlab).exits(0);
    let report = read(
        work.folder
            .join(job["artifacts"]["reports"]["junit"].as_str().unwrap()),
    );
    let report = roxmltree::Document::parse(&report).unwrap();
    assert_eq!(report.root_element().attribute("failures"), Some("0"));

    let workflow = yaml("examples/github-actions.yml");
    let steps = workflow["jobs"]["terraform"]["steps"].as_array().unwrap();
    let version = steps
        .iter()
        .find_map(|step| step["with"]["version"].as_str());
    let (installed, folder) = action(&lab, [version.unwrap(), &sum, &url]);
    installed.exits(0);
    lab.set("PATH", &format!("{folder}:{}", crate::lab::path()));
    let github: Vec<_> = steps
        .iter()
        .filter_map(|step| step["run"].as_str())
        .collect();
    let github = github.join("\n").replace("--wait 15m", "--wait 30s");
    // The name resolves only once the apply has made the load balancer.
    let (before, last) = github.trim_end().rsplit_once('\n').unwrap();
    bash(&lab, before).exits(0);
    lab.api_server(&cluster, &cluster.certificate(&cluster.scenario.stored));
    lab.dns.set(NAME, &["127.0.0.1"]);
    bash(&lab, last).exits(0);

    render.groups[0].config += "Hooks: []\n";
    render.write(&work.folder, Seen::Nothing);
    for script in [&gitlab, &github] {
        bash(&lab, script).exits(2).says("kopsan prepare");
    }
}
