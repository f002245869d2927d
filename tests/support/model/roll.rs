//! `kops rolling-update cluster` (`pkg/instancegroups`).

use super::cloud::Role;
use super::reach::Client;
use super::running::{KUBECTL, Model};
use crate::support::Cluster;

/// The command's flags.
#[derive(Debug)]
pub struct Roll {
    roles: Vec<Role>,
    groups: Vec<String>,
    force: bool,
    pub cloud_only: bool,
    /// Someone interrupts it once this many instances are replaced.
    pub limit: usize,
}

impl Roll {
    pub fn parse(words: &[String]) -> Self {
        let has = |flag: &str| words.iter().any(|word| word == flag);
        assert!(has("--yes"), "{words:?} would change nothing");
        let roles = words
            .iter()
            .filter_map(|word| word.strip_prefix("--instance-group-roles="));
        let role = |name: &str| match name {
            "control-plane" | "master" => Some(Role::ControlPlane),
            "apiserver" => Some(Role::ApiServer),
            "node" => Some(Role::Node),
            "bastion" => None,
            _ => panic!("kops has no role {name}"),
        };
        let named = words
            .windows(2)
            .filter(|pair| pair[0] == "--instance-group");
        Self {
            roles: roles
                .flat_map(|list| list.split(','))
                .filter_map(role)
                .collect(),
            groups: named.map(|pair| pair[1].clone()).collect(),
            force: has("--force"),
            cloud_only: has("--cloudonly"),
            limit: usize::MAX,
        }
    }

    /// It takes the instances that are not on their group's launch template version.
    pub fn takes(&self, role: Role, group: &str, is_old: bool) -> bool {
        (self.roles.is_empty() || self.roles.contains(&role))
            && (self.groups.is_empty() || self.groups.iter().any(|name| name == group))
            && (is_old || self.force)
    }
}

impl Model {
    /// An error says why the roll stopped.
    pub fn roll(&mut self, cluster: &Cluster, roll: &Roll) -> Result<(), String> {
        let mut taken = Vec::new();
        for (index, group) in self.cloud.groups.iter().enumerate() {
            for one in &group.instances {
                if roll.takes(
                    group.role,
                    &group.instance_group,
                    one.version != group.version,
                ) {
                    taken.push((index, one.id.clone()));
                }
            }
        }
        let taken = &taken[..taken.len().min(roll.limit)];
        // It does not validate, and its 15 seconds between instances are less than a boot takes.
        if roll.cloud_only {
            self.replace(cluster, taken);
            return Ok(());
        }
        self.connect(cluster)?;
        for (index, id) in taken {
            self.validate(cluster, *index)?;
            // kops cordons the node, fails to deregister it, and stops.
            if let Some(name) = self.cloud.deleted_balancer(&self.cloud.groups[*index]) {
                let error = format!("kops cannot deregister {id} from {name}");
                let instance = self.cloud.instances_mut().find(|one| one.id == *id);
                instance.unwrap().is_cordoned = true;
                return Err(error);
            }
            self.replace(cluster, &[(*index, id.clone())]);
            // kops gives a new node 15 minutes to validate.
            self.let_time_pass(cluster);
            self.validate(cluster, *index)?;
        }
        Ok(())
    }

    /// A control plane node ends before its replacement starts.
    fn replace(&mut self, cluster: &Cluster, instances: &[(usize, String)]) {
        for (group, id) in instances {
            self.cloud.groups[*group]
                .instances
                .retain(|one| one.id != *id);
        }
        self.watch(cluster);
        // A worker's replacement starts first, and meets the load balancer as it is.
        if instances
            .iter()
            .any(|one| self.cloud.groups[one.0].role != Role::Node)
        {
            self.let_time_pass(cluster);
        }
        self.cloud.fill_groups(cluster);
        self.watch(cluster);
    }

    /// From 1.31 kops makes credentials of its own, as for an export. Before, it uses the kubeconfig,
    /// and up to 1.17 it ignores `tls-server-name`.
    fn connect(&self, cluster: &Cluster) -> Result<(), String> {
        let (scenario, kubectl) = (&cluster.scenario, self.clients.get(KUBECTL).cloned());
        let client = match scenario.minor() {
            ..18 => kubectl.map(|client| Client {
                server_name: None,
                ..client
            }),
            18..31 => kubectl,
            31.. => self
                .cloud
                .of_class(&scenario.class)
                .map_or(kubectl, |balancer| {
                    Some(Client {
                        host: balancer.host.clone(),
                        port: balancer.passthrough().or(balancer.https())?.port,
                        server_name: Some(format!("api.internal.{}", cluster.name())),
                        cas: vec!["own".into(), "next".into()],
                    })
                }),
        };
        let reached = client
            .ok_or("there is no kubeconfig")?
            .reaches(cluster, &self.cloud);
        reached.map_err(|cause| format!("kops cannot reach the API: {cause}"))
    }

    /// A failure counts if it is in the control plane, in the group that is rolled, or in no group,
    /// as the pending system pods of a cluster with no Ready worker are.
    fn validate(&self, cluster: &Cluster, rolled: usize) -> Result<(), String> {
        self.connect(cluster)?;
        for (index, group) in self.cloud.groups.iter().enumerate() {
            if index == rolled || group.role == Role::ControlPlane {
                let ready = group.is_ready(cluster, &self.cloud);
                ready.map_err(|cause| format!("validation fails for {}: {cause}", group.name))?;
            }
        }
        match self.cloud.workers().count() == 0 || self.has_ready_worker(cluster) {
            true => Ok(()),
            false => Err("validation fails, since no worker is Ready".into()),
        }
    }
}
