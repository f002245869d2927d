//! moto as a whole kops cluster needs it, and Terraform with the AWS provider against it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::lab::Lab;
use crate::support::{Ran, Sandbox, read, repository, write};

/// What moto cannot store or does not report back, by resource type.
const MOTO_OVERRIDES: [(&str, &str); 4] = [
    (
        "aws_vpc_dhcp_options",
        "lifecycle { ignore_changes = [tags, tags_all] }",
    ),
    (
        "aws_subnet",
        "enable_resource_name_dns_a_record_on_launch = null\nprivate_dns_hostname_type_on_launch = null",
    ),
    (
        "aws_launch_template",
        "lifecycle { ignore_changes = [tag_specifications] }",
    ),
    (
        "aws_autoscaling_lifecycle_hook",
        "lifecycle { ignore_changes = [notification_target_arn, role_arn] }",
    ),
];

pub fn start(lab: &Lab) {
    write(lab.path("addresses.json"), "{}");
    let script = repository("lab/moto-for-kops.py");
    let python = lab.which("moto_server").with_file_name("python3");
    lab.start(
        python.to_str().unwrap(),
        &format!("{} ~/addresses.json -H 127.0.0.1 -p 5000", script.display()),
    );
    lab.use_moto();
    lab.mirror_providers();
}

/// Decides what the next load balancer of this name gets.
pub fn set_addresses(sandbox: &Sandbox, name: &str, dns_name: &str, ips: &[&str]) {
    let path = sandbox.path("addresses.json");
    let mut all: Value = serde_json::from_str(&read(&path)).unwrap();
    all[name] = json!({"dns_name": dns_name, "ips": ips});
    write(path, all.to_string());
}

pub fn cli(sandbox: &Sandbox, words: &str) -> String {
    let ran = sandbox.run("aws", &format!("{words} --output text"));
    ran.exits(0).stdout.trim_end().to_owned()
}

/// One working folder, and the program that applies it.
pub struct Workdir<'a> {
    pub sandbox: &'a Sandbox,
    pub folder: PathBuf,
    pub program: &'a str,
}

impl Workdir<'_> {
    fn here(&self, mut command: Command) -> Ran {
        Ran::of(command.current_dir(&self.folder).output().unwrap())
    }

    pub fn kopsan(&self, words: &str) -> Ran {
        self.here(self.sandbox.command(words))
    }

    pub fn run(&self, words: &str) -> Ran {
        self.here(self.sandbox.program(self.program, words))
    }

    pub fn init(&self) {
        self.write_moto_overrides();
        self.run("init -plugin-dir=~/mirror").exits(0);
    }

    /// Adds an override file of the user's own, which ours must get along with.
    pub fn write_moto_overrides(&self) {
        let source = read(self.folder.join("kubernetes.tf"));
        let mut overrides = "provider \"aws\" {\ns3_use_path_style = true\n}\n".to_owned();
        if source.contains("\"files\"") {
            overrides += "provider \"aws\" {\nalias = \"files\"\ns3_use_path_style = true\n}\n";
        }
        for line in source.lines() {
            for (kind, body) in MOTO_OVERRIDES {
                if line.starts_with(&format!("resource \"{kind}\" ")) {
                    overrides += &format!("{line}\n{body}\n}}\n");
                }
            }
        }
        write(self.folder.join("moto_override.tf"), overrides);
    }

    pub fn apply(&self, flags: &str) -> Ran {
        self.run(&format!("apply -auto-approve {flags}")).exits(0)
    }

    #[track_caller]
    pub fn assert_plan_is_empty(&self) {
        self.run("plan -detailed-exitcode").exits(0);
    }

    /// Asks AWS, not the state, for each launch template and node configuration, and compares it
    /// with the file in `expected` that `kubernetes.tf` reads it from. `versions` are those of
    /// the control plane's launch templates and of the workers'.
    #[track_caller]
    pub fn assert_applied(&self, expected: &BTreeMap<String, String>, versions: [u32; 2]) {
        let source = read(self.folder.join("kubernetes.tf"));
        let mut compared = 0;
        for block in source.split("\nresource ") {
            let field = |key: &str| {
                let pattern = regex::Regex::new(&format!(r#"(?m)^  {key} +=.*?"(.*)""#)).unwrap();
                Some(pattern.captures(block)?[1].replace("${path.module}/", ""))
            };
            let (file, found) = if block.starts_with("\"aws_launch_template\"") {
                let answer = cli(
                    self.sandbox,
                    &format!(
                        "ec2 describe-launch-template-versions --launch-template-name {} \
                        --query 'max_by(LaunchTemplateVersions, &VersionNumber).[VersionNumber, LaunchTemplateData.UserData]'",
                        field("name").unwrap()
                    ),
                );
                let (latest, user_data) = answer.split_once('\t').unwrap();
                let is_worker = field("name").unwrap().starts_with("nodes");
                let version = versions[usize::from(is_worker)];
                assert_eq!(latest, version.to_string(), "{:?}", field("name"));
                let script = BASE64_STANDARD.decode(user_data).unwrap();
                (field("user_data"), String::from_utf8(script).unwrap())
            } else if let Some(key) = field("key").filter(|key| key.ends_with("nodeupconfig.yaml"))
            {
                let words = format!("s3 cp s3://{}/{key} -", field("bucket").unwrap());
                (
                    field("content"),
                    self.sandbox.run("aws", &words).exits(0).stdout,
                )
            } else {
                continue;
            };
            let file = file.unwrap();
            assert_eq!(found, expected[&file], "{file}");
            compared += 1;
        }
        let groups = source.matches("\nresource \"aws_launch_template\"").count();
        assert!(
            groups >= 2 && compared == 2 * groups,
            "each group has two values"
        );
    }
}
