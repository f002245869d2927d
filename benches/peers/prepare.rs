//! `prepare` on a large cluster, and beside a large state.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::process::Command;

use crate::support::render::{Group, Seen};
use crate::support::{Sandbox, Scenario, write};

/// Lays out a render with 50 instance groups, and returns the command to time. It writes both
/// files once for each call of this.
pub fn fifty_instance_groups(sandbox: &Sandbox) -> Command {
    let mut render = Scenario::row("1.36-gossip");
    let worker = render.groups.pop().unwrap();
    render.groups.extend((1..50).map(|number| Group {
        name: format!("nodes-{number}"),
        ..worker.clone()
    }));
    // Each file is as large as kops's own, which have many tags, settings and shell functions.
    let lines = |count, line: &str| -> String {
        let numbered = |number: usize| line.replace('#', &number.to_string());
        (0..count).map(numbered).collect()
    };
    for group in &mut render.groups {
        group.config += &format!(
            "KubeletConfig:\n{}",
            lines(100, "  aSettingOfTheKubelet#: true\n")
        );
    }
    let tags = lines(
        40,
        "    \"k8s.io/cluster-autoscaler/node-template/label/#\" = \"a-value\"\n",
    );
    let blocks = lines(
        16,
        "  tag {\n    key                 = \"k8s.io/label/#\"\n    propagate_at_launch = true\n    value               = \"a-value\"\n  }\n",
    );
    let functions = lines(90, "  echo \"== Step # of downloading nodeup ==\"\n");
    let folder = sandbox.path("fifty");
    let _ = std::fs::remove_dir_all(&folder);
    for (name, text) in render.files(Seen::Nothing) {
        let text = text
            .replace("  tags = {", &format!("  tags = {{\n{tags}"))
            .replace(
                "  vpc_zone_identifier",
                &format!("{blocks}  vpc_zone_identifier"),
            )
            .replace(
                "download-release() {\n",
                &format!("download-release() {{\n{functions}"),
            );
        write(folder.join(name), text);
    }
    sandbox.command("prepare --terraform ~/fifty")
}

/// Lays out a render beside a state of 200 MB, and returns the arguments whose memory to measure.
/// The state is mostly files in S3, since their attribute is one that `prepare` reads.
pub fn beside_a_large_state(sandbox: &Sandbox) -> &'static str {
    Scenario::row("1.36-none").write(sandbox.path("large"), Seen::Nothing);
    let file = File::create(sandbox.path("large/terraform.tfstate")).unwrap();
    let mut file = BufWriter::new(file);
    let resource = |kind: &str, name: &str, attributes| serde_json::json!({"mode": "managed", "type": kind, "name": name, "instances": [{"attributes": attributes}]});
    write!(file, "{{\"version\": 4, \"resources\": [").unwrap();
    for number in 0..200_000 {
        let name = format!("page-{number}");
        let attributes = serde_json::json!({"key": name, "content": "x".repeat(900)});
        writeln!(file, "{},", resource("aws_s3_object", &name, attributes)).unwrap();
    }
    let vpc = serde_json::json!({"tags": {"KubernetesCluster": "demo.k8s.local"}});
    write!(file, "{}]}}", resource("aws_vpc", "demo", vpc)).unwrap();
    "prepare --terraform ~/large"
}
