//! A serving cluster in the lab, and an operator who takes steps on it.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::balancers::{Balancers, NLB_INSIDE};
use super::instances::Instances;
use super::moto;
use super::poller::{Poller, Tally};
use super::request::Requester;
use crate::lab::Lab;
use crate::prepare::aws::{self, Workdir};
use crate::support::model::{Model, Roll, kops};
use crate::support::{Cluster, Sandbox, Scenario, Step, eventually, write};

pub struct Site<'a> {
    pub lab: &'a Lab,
    pub cluster: Cluster,
    pub instances: Instances<'a>,
    requester: Requester,
    /// The load balancer's name that the second client connects to and verifies.
    pub other_clients_host: Arc<Mutex<String>>,
    /// It gets each apply too, and must come to the same result as OpenTofu.
    model: Model,
}

impl<'a> Site<'a> {
    /// Three API nodes and two workers behind a Classic load balancer.
    pub fn start(lab: &'a Lab, scenario: &str) -> Self {
        let scenario = Scenario::parse(&format!("kops: 1.36.2, control_plane: 3, {scenario}"));
        let mut cluster = Cluster::new(scenario, 443);
        let name = cluster.lb_name();
        cluster.lb = format!("{name}-1234.us-east-1.elb.amazonaws.com");
        aws::start(lab);
        let flags = lab.etcd(&cluster);
        lab.sh(&format!("ip address add {NLB_INSIDE}/32 dev lo"));
        moto::put("", "");
        lab.set("KOPS_STATE_STORE", "s3://kops-state");
        lab.set("TF_CLI_ARGS_apply", "-auto-approve");
        lab.set(
            "TF_CLI_ARGS_init",
            &format!("-plugin-dir={}", lab.text("mirror")),
        );
        if cluster.scenario.has_hosted_dns() {
            let create = "route53 create-hosted-zone --name example.com --caller-reference 1 --query HostedZone.Id";
            cluster.hosted_zone = aws::cli(lab, create).replace("/hostedzone/", "");
            // dns-controller publishes these. Nothing here connects by them.
            for service in ["api", "kops-controller"] {
                let name = format!("{service}.internal.{}", cluster.name());
                lab.dns.set(&name, &["127.0.1.1"]);
            }
        }
        write(lab.path("home/.kube/config"), cluster.kubeconfig());

        let requester = Requester::trusting(&cluster.ca.pem);
        let balancers = Balancers::start(lab.dns.clone(), requester.clone());
        let mut site = Self {
            lab,
            instances: Instances::new(lab, balancers.clone(), requester.clone(), flags),
            requester,
            other_clients_host: Arc::new(Mutex::new(cluster.lb.clone())),
            model: Model::of(&cluster),
            cluster,
        };
        // The render knows the load balancer's name beforehand, as a second one would.
        aws::set_addresses(lab, &name, &site.cluster.lb, &[]);
        site.render(Some((site.cluster.lb.clone(), String::new())));
        site.upload_spec();
        let work = Workdir {
            sandbox: lab,
            folder: lab.path("work"),
            program: "tofu",
        };
        work.init();
        site.take(&Step::of("tofu apply")).unwrap();
        eventually("three healthy targets", || {
            balancers.healthy_targets(false).len() == 3
        });
        let nlb = format!("{name}-5c1e8f0a93b7d241.elb.us-east-1.amazonaws.com");
        aws::set_addresses(lab, &name, &nlb, &[NLB_INSIDE]);
        site
    }

    /// What kubectl and the client that verifies the load balancer's name saw during `work`.
    pub fn polled(&mut self, work: impl FnOnce(&mut Self)) -> [Tally; 2] {
        let sandbox: &Sandbox = self.lab;
        let (requester, host) = (self.requester.clone(), Arc::clone(&self.other_clients_host));
        std::thread::scope(|scope| {
            // This request is a POST, which kubectl does not repeat as it does a GET.
            let kubectl = Poller::start(scope, Duration::from_millis(500), || {
                let ran = sandbox.run("kubectl", "auth whoami --request-timeout=60s");
                (ran.code == 0).then_some(()).ok_or(ran.stderr)
            });
            let other = Poller::start(scope, Duration::from_millis(50), move || {
                let host = host.lock().unwrap().clone();
                requester.get(&host, &host)
            });
            work(self);
            [kubectl.finish(), other.finish()]
        })
    }

    /// The next phase, and the steps on the screen. `None` once nothing is left.
    pub fn ask_migrate(&self) -> Option<(String, Vec<Step>)> {
        let (screen, cluster) = (
            self.lab.kopsan("migrate"),
            self.lab.json("migrate").cluster(),
        );
        let phase = cluster["migration"]["next"].as_str()?.to_owned();
        let steps = Step::now(&cluster);
        assert!(
            !steps.iter().any(|step| step.id.starts_with("check-")),
            "{screen}"
        );
        // The NLB may have begun to serve between the two.
        let is_shown = |command: &String| screen.stdout.contains(&format!(" {command}\n"));
        match steps.iter().flat_map(|step| &step.command).all(is_shown) {
            true => Some((phase, steps)),
            false if screen.stdout.contains("--wait") => self.ask_migrate(),
            false => panic!("{steps:?} are not in {screen}"),
        }
    }

    pub fn move_state_to_s3(&self) {
        let backend = "bucket = \"kops-state\"\nkey = \"terraform\"\nregion = \"us-east-1\"\nuse_path_style = true";
        write(
            self.lab.path("work/backend.tf"),
            format!("terraform {{\nbackend \"s3\" {{\n{backend}\n}}\n}}\n"),
        );
        self.lab.sh("tofu init -force-copy; rm terraform.tfstate*");
    }

    /// The next operator has only what is committed, and no journal.
    pub fn hand_over(&self) {
        self.lab.sh("git init --quiet; git add data *.tf .terraform.lock.hcl
            git -c user.name=first -c user.email=first@example.com commit --quiet --message halfway
            cd ..; mv work first; rm -rf home/.local; git clone --quiet first work; cd work; tofu init");
    }

    #[track_caller]
    pub fn assert_migrated(&self, tallies: [Tally; 2]) {
        println!("kubectl, and the client that verifies the load balancer's name: {tallies:?}");
        for tally in tallies {
            assert!(tally.requests > 20 && tally.failures.is_empty());
        }
        let (cloud, nlb) = (moto::cloud(), nlb_host().unwrap());
        assert_eq!(cloud.balancers.len(), 1);
        assert!(
            cloud
                .groups
                .iter()
                .all(|group| group.load_balancers.is_empty())
        );
        assert!(cloud.records.values().all(|host| *host == nlb));
        assert_eq!(*self.other_clients_host.lock().unwrap(), nlb);
        assert!(self.instances.nodes().all(|node| !node.runs_gossip));
        assert_eq!(self.instances.api_nodes_started, 6);
        let check = self.lab.json("check --strict").exits(0);
        check.advises(&[]).never_says("upgrade-blocked");
    }

    /// kopsan and OpenTofu run as printed, and kops is played.
    pub fn take(&mut self, step: &Step) -> Result<(), String> {
        let started = Instant::now();
        let command = &step.line();
        let words = shlex::split(command).unwrap();
        match Vec::from_iter(words.iter().take(2).map(String::as_str))[..] {
            ["by-hand", "move-other-clients"] => {
                *self.other_clients_host.lock().unwrap() = nlb_host().unwrap();
            }
            ["by-hand", _] => {}
            ["kops", "edit"] => {
                kops::edit(&mut self.cluster, &words)?;
                self.upload_spec();
            }
            ["kops", "update"] => self.render(nlb_host().map(|host| (host, NLB_INSIDE.into()))),
            ["kops", "rolling-update"] => {
                self.instances.roll(&self.cluster, &Roll::parse(&words))?
            }
            ["kopsan" | "aws", _] => drop(self.lab.sh(command)),
            ["tofu", "apply"] => {
                self.lab.sh(command);
                self.instances.boot(&self.cluster);
                self.compare_with_model(&words);
            }
            _ => panic!("{command} is no known step"),
        }
        println!("[{:3} s] {step}", started.elapsed().as_secs());
        self.instances.workers_reach_the_api(&self.cluster)
    }

    fn render(&mut self, found: Option<(String, String)>) {
        for (path, text) in kops::render(&mut self.cluster, found).unwrap() {
            write(self.lab.path("work").join(path), text);
        }
    }

    fn upload_spec(&self) {
        for (path, text) in kops::own_files(&self.cluster) {
            moto::put(&path, &text);
        }
    }

    fn compare_with_model(&mut self, words: &[String]) {
        let mut files = crate::support::model::read_folder(&self.lab.path("work"));
        files.retain(|name, _| !["moto_override.tf", "backend.tf"].contains(&name.as_str()));
        self.model.apply(&self.cluster, &files, words).unwrap();
        let (modelled, real, store) = (&self.model.cloud, moto::cloud(), moto::store());
        for group in &real.groups {
            let twin = modelled
                .groups
                .iter()
                .find(|one| one.name == group.name)
                .unwrap();
            assert_eq!(twin.user_data, group.user_data);
            assert_eq!(twin.version.to_string(), group.version);
            assert_eq!(twin.load_balancers, group.load_balancers);
            assert_eq!(twin.target_groups.len(), group.target_groups.len());
        }
        for (key, text) in store.iter().filter(|file| file.0.contains("/igconfig/")) {
            assert_eq!(modelled.store[key], *text);
        }
        let hosts = Vec::from_iter(real.balancers.iter().map(|one| &one.host));
        assert_eq!(
            Vec::from_iter(modelled.balancers.iter().map(|one| &one.host)),
            hosts
        );
        let records = real
            .records
            .into_iter()
            .map(|(name, host)| (name, Some(host)));
        assert_eq!(modelled.records, records.collect());
    }
}

pub fn nlb_host() -> Option<String> {
    let found = moto::cloud()
        .balancers
        .into_iter()
        .find(|one| one.is_network);
    found.map(|nlb| nlb.host)
}
