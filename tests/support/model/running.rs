//! A cluster with its clients, and the harm that changes do to them.

use std::collections::{BTreeMap, BTreeSet};

use super::cloud::{Cloud, Health, Role};
use super::hcl::Files;
use super::node::Node;
use super::plan::Plan;
use super::provider::Selection;
use super::reach::Client;
use crate::support::scenario::KopsRun;
use crate::support::{ACM_NAME, Cert, Cluster, Rotation, TUNNEL};

pub const KUBECTL: &str = "kubectl";
pub const BY_HOST: &str = "a client that verifies the load balancer's name";

#[derive(Clone)]
pub struct Model {
    pub cloud: Cloud,
    pub clients: BTreeMap<&'static str, Client>,
    pub harms: Vec<Harm>,
    /// The clients and workers that reached the API, or had not yet tried, when last asked.
    working: BTreeSet<String>,
    known_workers: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Harm {
    /// A client that worked fails.
    Pause(String),
    /// The control plane serves, and a worker that was Ready, or a new one, does not reach it.
    WorkerCutOff(String),
    /// No kubelet may be newer than an API server (`docs/tutorial/upgrading-kubernetes.md`).
    KubeletTooNew(String),
    /// A worker that AWS starts from now on never joins.
    NoWorkerBoots(String),
}

impl Model {
    /// The cluster that a scenario describes: what is applied exists, and its API nodes serve the
    /// scenario's certificates.
    pub fn of(cluster: &Cluster) -> Self {
        let scenario = &cluster.scenario;
        assert!(
            scenario.is_whole(),
            "to play commands, give the scenario a control_plane"
        );
        let mut cloud = if scenario.state == "absent" && scenario.aws.is_empty() {
            Cloud {
                first_host: Some(cluster.lb.clone()),
                ..Cloud::default()
            }
        } else {
            Cloud::as_applied(cluster, &scenario.as_applied(), &cluster.lb)
        };
        let first = cloud.balancers.first().cloned();
        let names = scenario
            .resolves
            .iter()
            .chain(&scenario.hosts)
            .chain(scenario.addresses.keys());
        for name in names.filter(|name| name.contains('.')) {
            let host = first.as_ref().map(|balancer| balancer.host.clone());
            cloud.records.entry(name.clone()).or_insert(host);
        }
        start_instances(cluster, &mut cloud);

        let client = |host: &str, port, cas: &[&str]| Client {
            host: host.to_owned(),
            port,
            server_name: None,
            cas: cas.iter().map(|ca| ca.to_string()).collect(),
        };
        let (public_name, cas) = (format!("api.{}", cluster.name()), ["own", "next"]);
        let mut clients = BTreeMap::from([
            (
                "a client of the DNS record",
                client(&public_name, cluster.port, &cas),
            ),
            (BY_HOST, client(&cluster.lb, cluster.port, &cas)),
        ]);
        if scenario.acm {
            let name = if scenario.has_hosted_dns() {
                &public_name
            } else {
                ACM_NAME
            };
            clients.insert(
                "a client that trusts ACM",
                client(name, cluster.acm_port, &[]),
            );
        }
        let mut model = Self {
            known_workers: cloud.workers().map(|worker| worker.id.clone()).collect(),
            cloud,
            clients,
            harms: Vec::new(),
            working: BTreeSet::new(),
        };
        model.let_time_pass(cluster);
        model
    }

    pub fn apply(
        &mut self,
        cluster: &Cluster,
        files: &Files,
        words: &[String],
    ) -> Result<(), String> {
        let selection = Selection::of(words);
        let plan = self.cloud.plan(cluster, files, &selection)?;
        self.apply_plan(cluster, plan, &selection)
    }

    pub fn fail_at_nlb(&mut self, cluster: &Cluster, mut plan: Plan) {
        plan.fail_at_nlb();
        drop(self.apply_plan(cluster, plan, &Selection::default()));
    }

    pub fn apply_plan(
        &mut self,
        cluster: &Cluster,
        plan: Plan,
        selection: &Selection,
    ) -> Result<(), String> {
        let is_new = self.cloud.groups.is_empty();
        let booted = !is_new && self.cloud.why_no_worker_boots(cluster).is_none();
        let result = self.cloud.apply(plan, selection);
        self.cloud.fill_groups(cluster);
        let why = self.cloud.why_no_worker_boots(cluster).filter(|_| booted);
        self.harms.extend(why.map(Harm::NoWorkerBoots));
        match is_new {
            true => self.let_time_pass(cluster),
            false => self.watch(cluster),
        }
        result
    }

    /// A minute goes by, in which DNS answers expire and one more target group becomes healthy.
    pub fn let_a_minute_pass(&mut self, cluster: &Cluster) {
        self.cloud.cached_records.clear();
        for balancer in &mut self.cloud.balancers {
            balancer.health = match (balancer.health, balancer.listeners.len()) {
                (Health::Starting, 2..) => Health::ApiOnly,
                _ => Health::Whole,
            };
        }
        self.watch(cluster);
    }

    /// Some minutes go by, in which new targets pass their health checks and DNS answers expire.
    pub fn let_time_pass(&mut self, cluster: &Cluster) {
        self.cloud.cached_records.clear();
        (self.cloud.balancers.iter_mut()).for_each(|balancer| balancer.health = Health::Whole);
        self.watch(cluster);
    }

    /// The other clients, and the DNS names and tunnels that their owners made for them, go to the NLB.
    pub fn move_clients(&mut self, cluster: &Cluster) -> Result<(), String> {
        let nlb = self
            .cloud
            .of_class("Network")
            .ok_or("there is no NLB")?
            .clone();
        let client = self.clients.get_mut(BY_HOST).unwrap();
        (client.host, client.port) = (nlb.host.clone(), nlb.passthrough().unwrap().port);
        for name in [ACM_NAME, TUNNEL] {
            if let Some(alias) = self.cloud.records.get_mut(name) {
                *alias = Some(nlb.host.clone());
            }
        }
        self.watch(cluster);
        Ok(())
    }

    /// `kopsan fix --via` changes the serving certificate, and no other that the node has.
    pub fn install_certificates(&mut self, cluster: &Cluster, names: &[String]) {
        let hosts = Vec::from_iter(self.cloud.balancers.iter().map(|one| one.host.clone()));
        for node in self
            .cloud
            .instances_mut()
            .filter_map(|one| one.node.as_mut().ok())
        {
            node.certificate
                .sans
                .extend(hosts.iter().chain(names).cloned());
            node.certificate.days = node.certificate.days.max(40);
        }
        self.watch(cluster);
    }

    /// Records who has lost the API since the last time.
    pub fn watch(&mut self, cluster: &Cluster) {
        let cloud = &self.cloud;
        for (name, client) in &self.clients {
            match client.reaches(cluster, cloud) {
                Ok(()) => drop(self.working.insert(name.to_string())),
                Err(cause) if self.working.remove(*name) => {
                    self.harms.push(Harm::Pause(format!("{name}: {cause}")))
                }
                Err(_) => {}
            }
        }
        let Some(oldest) = cloud.api_nodes().map(|node| node.kubernetes).min() else {
            return;
        };
        for worker in cloud.workers() {
            let id = worker.id.clone();
            if self.known_workers.insert(id.clone()) {
                self.working.insert(id.clone());
                if worker
                    .node
                    .as_ref()
                    .is_ok_and(|node| node.kubernetes > oldest)
                {
                    self.harms.push(Harm::KubeletTooNew(id.clone()));
                }
            }
            match worker.reaches(cluster, cloud) {
                Ok(()) => drop(self.working.insert(id)),
                Err(cause) if self.working.remove(&id) => self
                    .harms
                    .push(Harm::WorkerCutOff(format!("{id}: {cause}"))),
                Err(_) => {}
            }
        }
    }

    pub fn is_working(&self, client: &str) -> bool {
        self.working.contains(client)
    }

    pub fn has_ready_worker(&self, cluster: &Cluster) -> bool {
        (self.cloud.workers()).any(|worker| worker.reaches(cluster, &self.cloud).is_ok())
    }

    /// What is wrong with the groups and their nodes.
    pub fn faults(&self, cluster: &Cluster) -> Vec<String> {
        let (cloud, mut faults) = (&self.cloud, Vec::new());
        for group in &cloud.groups {
            let deleted = cloud
                .deleted_balancer(group)
                .map(|name| format!("it lists {name}, which is deleted"));
            let cordoned = group.instances.iter().find(|one| one.is_cordoned);
            let cordoned = cordoned.map(|one| format!("{} is cordoned", one.id));
            let all = [group.is_ready(cluster, cloud).err(), deleted, cordoned];
            faults.extend(
                all.iter()
                    .flatten()
                    .map(|fault| format!("{}: {fault}", group.name)),
            );
        }
        faults
    }
}

/// Each API node booted from a render that gives its certificate, and the workers with the first.
fn start_instances(cluster: &Cluster, cloud: &mut Cloud) {
    let scenario = &cluster.scenario;
    let (applied, store) = (cloud.clone(), cluster.store());
    cloud.store = store.clone();
    cloud.fill_groups(cluster);
    let mut served = scenario.served.iter().cycle();
    for group in &mut cloud.groups {
        let certificate = match group.role {
            Role::Node => scenario.served.first(),
            Role::ControlPlane | Role::ApiServer => served.next(),
        };
        let Some(certificate) = certificate else {
            continue;
        };
        let run = run_of(scenario.as_applied(), certificate);
        let then = match run == scenario.as_applied() {
            true => applied.clone(),
            false => Cloud::as_applied(cluster, &run, &cluster.lb),
        };
        let old = then
            .groups
            .iter()
            .find(|old| old.name == group.name)
            .unwrap();
        let store = store.clone().into_iter().chain(then.store).collect();
        let mut node = Node::boot(cluster, &old.user_data, &store).unwrap();
        let mut names = certificate.sans.clone();
        names.extend(certificate.lb.then(|| cluster.lb.clone()));
        names.extend(
            node.certificate
                .sans
                .into_iter()
                .filter(|name| *name == cluster.lb_address),
        );
        node.certificate = Cert {
            lb: false,
            sans: names,
            ..certificate.clone()
        };
        if node.kops >= 19 {
            node.days = certificate.days;
        }
        let is_old = old.user_data != group.user_data;
        group.version += u64::from(is_old);
        for instance in &mut group.instances {
            instance.node = Ok(node.clone());
        }
        let template = cloud
            .state
            .values_mut()
            .find(|one| one["name"] == group.name && one.get("latest_version").is_some());
        template.unwrap()["latest_version"] = group.version.into();
    }
}

fn run_of<'a>(applied: KopsRun<'a>, certificate: &'a Cert) -> KopsRun<'a> {
    KopsRun {
        load_balancer: if certificate.lb {
            applied.load_balancer
        } else {
            "absent"
        },
        sans: &certificate.sans,
        rotation: match (applied.rotation, certificate.ca.as_str()) {
            (Rotation::Promoted | Rotation::Distrusted, "own") => Rotation::Staged,
            (rotation, _) => rotation,
        },
        ..applied
    }
}
