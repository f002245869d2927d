//! A forwarder for each load balancer, and the names that lead to them. They follow moto.

use std::collections::{BTreeMap, BTreeSet};
use std::net::TcpStream;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::moto::{self, Balancer};
use super::request::Requester;
use crate::support::{DnsServer, eventually, http};

const CLASSIC: &str = "127.0.2.1";
const NLB: &str = "127.0.3.1";
/// The NLB's address in the VPC, which is the one that the model gives it.
pub const NLB_INSIDE: &str = "172.20.1.5";
/// A new NLB takes minutes. This is long enough to outlast the apply that makes it.
const FIRST_REGISTRATION: Duration = Duration::from_secs(20);
const REGISTRATION: Duration = Duration::from_secs(1);

#[derive(Clone, Default)]
pub struct Balancers(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    /// The address of each API node that runs, by instance.
    addresses: BTreeMap<String, String>,
    /// By whether it is the NLB's, and by instance.
    targets: BTreeMap<(bool, String), Target>,
    /// The number of open connections, by instance.
    connections: BTreeMap<String, usize>,
    turn: usize,
}

#[derive(Clone, Copy)]
struct Target {
    registered_at: Instant,
    is_healthy: bool,
}

impl Balancers {
    pub fn start(dns: DnsServer, requester: Requester) -> Self {
        let balancers = Self::default();
        for (address, is_network) in [(CLASSIC, false), (NLB, true), (NLB_INSIDE, true)] {
            let own = balancers.clone();
            http::listen(&format!("{address}:443"), move |client| {
                own.forward(&client, is_network)
            });
        }
        let own = balancers.clone();
        std::thread::spawn(move || own.follow(&dns, &requester));
        balancers
    }

    pub fn add_node(&self, id: &str, address: &str) {
        self.0
            .lock()
            .unwrap()
            .addresses
            .insert(id.into(), address.into());
    }

    /// Waits until no load balancer has the instance, and its connections have ended.
    pub fn drain(&self, id: &str) {
        eventually("draining", || {
            let state = self.0.lock().unwrap();
            state.targets.keys().all(|key| key.1 != id)
                && state.connections.get(id).is_none_or(|open| *open == 0)
        });
    }

    pub fn healthy_targets(&self, is_network: bool) -> Vec<String> {
        self.0.lock().unwrap().healthy(is_network)
    }

    /// With no healthy target, the connection is dropped.
    fn forward(&self, client: &TcpStream, is_network: bool) -> std::io::Result<()> {
        let (id, address) = {
            let mut state = self.0.lock().unwrap();
            state.turn += 1;
            let healthy = state.healthy(is_network);
            let Some(index) = state.turn.checked_rem(healthy.len()) else {
                return Ok(());
            };
            let id = healthy[index].clone();
            *state.connections.entry(id.clone()).or_default() += 1;
            (id.clone(), state.addresses[&id].clone())
        };
        let result =
            TcpStream::connect((address, 443)).and_then(|server| http::relay(client, &server));
        *self.0.lock().unwrap().connections.get_mut(&id).unwrap() -= 1;
        result
    }

    fn follow(&self, dns: &DnsServer, requester: &Requester) {
        let (mut names, mut first_seen) = (BTreeSet::<String>::new(), BTreeMap::new());
        let mut health = BTreeMap::new();
        loop {
            let cloud = moto::report_health(&health);
            let mut targets = BTreeMap::new();
            for balancer in &cloud.balancers {
                for id in &balancer.targets {
                    let first = *first_seen
                        .entry(balancer.host.clone())
                        .or_insert_with(Instant::now);
                    let is_up = !balancer.is_network || first.elapsed() > FIRST_REGISTRATION;
                    let target = self.check_health(balancer, id, is_up, requester);
                    targets.insert((balancer.is_network, id.clone()), target);
                }
            }
            self.0.lock().unwrap().targets = targets;
            let healthy = |one: &Balancer| (one.host.clone(), self.healthy_targets(one.is_network));
            health = cloud.balancers.iter().map(healthy).collect();

            let hosts = cloud.balancers.iter().map(|one| (&one.host, &one.host));
            let leads_to: BTreeMap<_, _> = hosts.chain(&cloud.records).collect();
            names.extend(leads_to.keys().map(|name| name.to_string()));
            for name in &names {
                let found = cloud
                    .balancers
                    .iter()
                    .find(|one| leads_to.get(name) == Some(&&one.host));
                let address = found.map(|one| if one.is_network { NLB } else { CLASSIC });
                dns.set(name, address.as_slice());
            }
            std::thread::sleep(Duration::from_millis(200));
        }
    }

    /// A target comes into service once it answers, and stays while its port is open.
    fn check_health(
        &self,
        balancer: &Balancer,
        id: &str,
        is_up: bool,
        requester: &Requester,
    ) -> Target {
        let (known, address) = {
            let state = self.0.lock().unwrap();
            let known = state.targets.get(&(balancer.is_network, id.to_owned()));
            (known.copied(), state.addresses.get(id).cloned())
        };
        let mut target = known.unwrap_or(Target {
            registered_at: Instant::now(),
            is_healthy: false,
        });
        let is_registered = is_up && target.registered_at.elapsed() > REGISTRATION;
        target.is_healthy = address.is_some_and(|address| match target.is_healthy {
            true => TcpStream::connect((address, 443)).is_ok(),
            false => is_registered && requester.get(&address, "kubernetes").is_ok(),
        });
        target
    }
}

impl State {
    fn healthy(&self, is_network: bool) -> Vec<String> {
        let own = self
            .targets
            .iter()
            .filter(|(key, target)| key.0 == is_network && target.is_healthy);
        own.map(|(key, _)| key.1.clone()).collect()
    }
}
