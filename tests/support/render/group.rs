//! An instance group: its boot configuration, its node configuration, and the user data made of them.

use std::io::Write;

use aws_lc_rs::digest::{SHA256, digest};
use flate2::{Compression, write::GzEncoder};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::support::pki::facts;
use crate::support::scenario::KopsRun;
use crate::support::{Cluster, base64};

pub const GUNZIP: &str = "\" | base64 -d | gzip -d > conf/kube_env.yaml";

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Group {
    pub name: String,
    /// As in the path of its node configuration.
    pub role: String,
    /// `kube_env.yaml`, in which `@HASH@` stands for the hash of `config`.
    pub boot: String,
    /// `nodeupconfig.yaml`.
    pub config: String,
    pub compress: bool,
    /// `additionalUserData`.
    pub additional: String,
    /// Empty for a launch template, or `configuration`, `karpenter` or `spotinst`.
    pub launcher: String,
}

impl Group {
    pub fn is_control_plane(&self) -> bool {
        ["master", "control-plane"].contains(&self.role.as_str())
    }

    pub fn serves_api(&self) -> bool {
        self.is_control_plane() || self.role == "apiserver"
    }
}

impl Cluster {
    /// The groups that the scenario spells out, or else those that its other keys describe.
    pub(super) fn groups(&self, run: &KopsRun<'_>) -> Vec<Group> {
        let scenario = &self.scenario;
        if !scenario.groups.is_empty() {
            return Vec::from_iter(scenario.groups.iter().map(|one| self.as_seen(one, run)));
        }
        let api_servers = scenario.api_server_group.then_some("apiserver");
        let names = scenario
            .control_plane_groups()
            .into_iter()
            .chain(api_servers);
        let api_groups = names.map(|name| self.api_group(run, name));
        api_groups.chain([self.workers(run)]).collect()
    }

    pub(super) fn user_data(&self, run: &KopsRun<'_>, group: &Group) -> String {
        let hash = base64(digest(&SHA256, group.config.as_bytes()));
        let boot = group.boot.replace("@HASH@", &hash);
        let boot = if group.compress {
            let mut zip = GzEncoder::new(Vec::new(), Compression::default());
            zip.write_all(boot.as_bytes()).unwrap();
            format!("echo \"{}{GUNZIP}", base64(zip.finish().unwrap()))
        } else {
            format!("cat > conf/kube_env.yaml << '__EOF_KUBE_ENV'\n{boot}\n__EOF_KUBE_ENV")
        };
        let script = self
            .template("user-data.sh")
            .replace(
                "@ARCHITECTURE@",
                if run.minor() < 19 { "" } else { "_AMD64" },
            )
            .replace("@KOPS@", run.kops)
            .replace("@BOOT@", &boot);
        let is_bastion = group.role == "bastion";
        if group.additional.is_empty() && !is_bastion {
            return script;
        }
        let parts = [("nodeup.sh", &script), ("own.sh", &group.additional)];
        let mut text = "Content-Type: multipart/mixed; boundary=\"MIMEBOUNDARY\"\r\n".to_owned();
        for (name, content) in &parts[usize::from(is_bastion)..] {
            text += &format!(
                "\r\n--MIMEBOUNDARY\r\nContent-Disposition: attachment; filename=\"{name}\"\r\n\r\n{content}"
            );
        }
        text + "\r\n--MIMEBOUNDARY--\r\n"
    }

    fn api_group(&self, run: &KopsRun<'_>, name: &str) -> Group {
        let (folder, role) = match (name, run.minor()) {
            ("apiserver", _) => ("apiserver", "APIServer"),
            (_, 26..) => ("control-plane", "ControlPlane"),
            (_, ..26) => ("master", "Master"),
        };
        let rest =
            format!("CloudProvider: aws\nInstanceGroupRole: {role}\nNodeupConfigHash: @HASH@\n");
        let boot = match run.minor() {
            ..19 => "Tags:\n- _kubernetes_master\n".to_owned(),
            19..22 => format!(
                "{}Assets: {{}}\nInstanceGroupRole: {role}\n",
                self.names(run)
            ),
            22..36 => self.api_addresses(run) + &rest,
            36.. => rest,
        };
        Group {
            config: self.master_config(run),
            ..self.group_named(name, folder, &boot)
        }
    }

    fn workers(&self, run: &KopsRun<'_>) -> Group {
        let addresses = self.api_addresses(run);
        let server = if addresses.is_empty() {
            format!("kops-controller.internal.{}", self.name())
        } else {
            self.lb_address.clone()
        };
        let boot = match run.minor() {
            ..19 => String::new(),
            19..22 => "InstanceGroupRole: Node\n".to_owned(),
            _ => format!(
                "{addresses}CloudProvider: aws\nConfigServer:\n  servers:\n  - https://{server}:3988/\nInstanceGroupRole: Node\nNodeupConfigHash: @HASH@\n"
            ),
        };
        let workers = self.scenario.workers.as_str();
        Group {
            config: self.worker_config(run),
            compress: workers == "compressed",
            launcher: if workers == "karpenter" { workers } else { "" }.into(),
            ..self.group_named("nodes", "node", &boot)
        }
    }

    fn group_named(&self, name: &str, role: &str, boot: &str) -> Group {
        Group {
            name: name.into(),
            role: role.into(),
            boot: format!(
                "ConfigBase: s3://kops-state/{}\n{boot}InstanceGroupName: {name}\n",
                self.name()
            ),
            ..Group::default()
        }
    }

    fn master_config(&self, run: &KopsRun<'_>) -> String {
        let trusted = self.trusted(run.rotation);
        let bundle: String = trusted.iter().map(|ca| ca.pem.as_str()).collect();
        format!(
            "{}Assets: {{}}\nCAs:\n  kubernetes-ca: {}\nKeypairIDs:\n  kubernetes-ca: \"{}\"\n",
            self.names(run),
            json!(bundle),
            facts(&trusted[0].pem).serial,
        ) + &self.settings(run, true)
    }

    fn worker_config(&self, run: &KopsRun<'_>) -> String {
        format!(
            "Assets:\n  amd64:\n  - 0@https://downloads.example/kops/{}/linux/amd64/nodeup\n",
            run.kops
        ) + &self.settings(run, false)
    }

    fn names(&self, run: &KopsRun<'_>) -> String {
        let Some(host) = self.host(run.load_balancer) else {
            return String::new();
        };
        let address = if self.api_addresses(run).is_empty() {
            String::new()
        } else {
            format!("- {}\n", self.lb_address)
        };
        format!("ApiserverAdditionalIPs:\n{address}- {host}\n")
    }

    fn api_addresses(&self, run: &KopsRun<'_>) -> String {
        if ["lb", "old-lb"].contains(&run.load_balancer)
            && self.scenario.gets_addresses(run.minor())
        {
            format!("APIServerIPs:\n- {}\n", self.lb_address)
        } else {
            String::new()
        }
    }
}
