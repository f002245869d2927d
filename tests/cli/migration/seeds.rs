//! The cluster of a seed, and how far someone has already taken it.

use serde_json::json;

use crate::support::{Scenario, TUNNEL};

#[derive(Debug)]
pub struct Seeded {
    pub scenario: Scenario,
    pub history: History,
    /// The spec already asks for the next Kubernetes, which nothing has been rendered for.
    pub raised_kubernetes: Option<String>,
    /// The login may not call `DescribeAutoScalingGroups`.
    pub groups_are_denied: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum History {
    NotBegun,
    Finished,
    /// This share of the steps, in percent, was taken. A roll among them may have been stopped halfway.
    Interrupted {
        percent: usize,
        mid_roll: bool,
    },
    /// So many steps of the guide that deleted the Classic load balancer at once.
    OldGuide {
        steps: usize,
    },
}

/// SplitMix64.
struct Dice(u64);

impl Dice {
    fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mut bits = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((bits ^ (bits >> 31)) % limit as u64) as usize
    }

    fn one_in(&mut self, times: usize) -> bool {
        self.below(times) == 0
    }

    fn pick<T: Copy>(&mut self, all: &[T]) -> T {
        all[self.below(all.len())]
    }
}

impl Seeded {
    pub fn new(seed: u64) -> Self {
        let mut dice = Dice(seed);
        let older = dice.pick(&["1.20.3", "1.22.6", "1.25.4", "1.28.7", "1.31.0", "1.35.2"]);
        let kops = if dice.one_in(3) { older } else { "1.36.2" };
        let (dns, class) = dice.pick(&[
            ("gossip", "Classic"),
            ("gossip", "Classic"),
            ("gossip", "Classic"),
            ("gossip", "Network"),
            ("gossip", "Network"),
            ("Public", "Classic"),
            ("Public", "Classic"),
            ("Private", "Classic"),
        ]);
        let mut scenario = Scenario::parse(&format!("kops: {kops}, class: {class}"));
        let minor = scenario.minor();
        if dns != "gossip" {
            scenario = scenario.with(&json!({
                "cluster": "demo.example.com", "dns": dns, "resolves": ["api.demo.example.com"],
                "server": dice.pick(&["public", "lb"]),
            }));
        }
        scenario.control_plane = Some(dice.pick(&[1, 3, 3, 3]));
        scenario.internal = dice.one_in(4);
        scenario.shared_vpc = dice.one_in(3);
        scenario.s3 = dice.one_in(4);
        scenario.state = dice.pick(&["lb", "lb", "lb", "remote"]).into();
        scenario.workers = dice.pick(&["plain", "plain", "plain", "compressed"]).into();
        // Only what kops accepts: it refuses the others, or they never worked.
        scenario.acm = dice.one_in(4) && minor < 36 && !scenario.internal;
        scenario.internal_api = dice.one_in(5) && class == "Classic" && !scenario.acm;
        scenario.api_server_group = dice.one_in(10) && minor >= 22;
        scenario.served[0].days = dice.pick(&[400, 400, 400, 400, 400, 200, 200, 200, 20, -3]);
        if !scenario.gets_name(minor) {
            let absent = json!({"rendered": "absent", "applied": "absent", "server": "public"});
            scenario = scenario.with(&absent);
            scenario.served[0].lb = false;
        }
        if minor > 26 && scenario.server == "lb" && !dice.one_in(4) {
            scenario.entry = vec![format!(
                "tls-server-name: api.internal.{}",
                scenario.cluster
            )];
        }
        if scenario.acm {
            scenario = scenario.with(&match (dns, class) {
                (_, "Network") => json!({"client_hours": 18, "resolves": ["k8s.example.com"]}),
                ("gossip", _) => json!({
                    "server": "https://k8s.example.com:@ACM_PORT@", "ca": "absent", "entry": [],
                    "resolves": ["k8s.example.com"],
                }),
                _ => json!({"server": "public", "ca": "absent", "entry": []}),
            });
        }
        if scenario.internal {
            scenario.server = format!("https://{TUNNEL}:@PORT@");
            scenario.entry = vec![format!(
                "tls-server-name: api.internal.{}",
                scenario.cluster
            )];
            scenario.resolves.push(TUNNEL.into());
        }
        // A render in a VPC of kops's own has no addresses, so `prepare` gave them.
        if scenario.gets_addresses(minor) && !scenario.shared_vpc {
            (scenario.rendered, scenario.prepared) = ("name-only".into(), "yes".into());
        }
        scenario.kubernetes = Some(format!("1.{}.0", minor - 1));

        // A Classic load balancer that ends TLS hides the API's certificate, and so the nodes' age.
        if scenario.acm && class == "Classic" {
            scenario.served[0].days = scenario.served[0].days.max(300);
        }
        let is_young = scenario.served[0].days > 0;
        let edit_is_accepted = !scenario.api_server_group && !scenario.internal_api;
        let had_old_guide = minor == 36 && class == "Classic" && edit_is_accepted && is_young;
        let history = match dice.below(5) {
            0 if had_old_guide => History::OldGuide {
                steps: dice.below(7) + 1,
            },
            0..3 if seed.is_multiple_of(7) => History::Finished,
            0..3 => History::NotBegun,
            _ => History::Interrupted {
                percent: dice.below(100),
                // Behind a single new control plane node, nothing shows that workers have expired.
                mid_roll: dice.one_in(2) && (is_young || scenario.control_plane != Some(1)),
            },
        };
        // There a second render gives what the `prepare` of that guide gave.
        scenario.shared_vpc |= matches!(history, History::OldGuide { .. });
        let raises = dice.one_in(10) && !matches!(history, History::OldGuide { .. });
        Self {
            scenario,
            history,
            raised_kubernetes: raises.then(|| format!("1.{minor}.0")),
            groups_are_denied: dice.one_in(8),
        }
    }

    pub fn is(&self, kinds: &[&str]) -> bool {
        let own = self.kinds();
        kinds.iter().all(|kind| own.iter().any(|one| one == kind))
    }

    /// It is of no kind but `all` and that of its DNS and load balancer.
    pub fn is_plain(&self) -> bool {
        self.kinds().len() == 2
    }

    /// The rows of the summary that it counts in.
    pub fn kinds(&self) -> Vec<String> {
        let scenario = &self.scenario;
        let dns = if scenario.is_gossip() {
            "gossip"
        } else {
            "hosted DNS"
        };
        let kinds = [
            (true, "all"),
            (true, &format!("{dns}, {}", scenario.class)),
            (scenario.minor() < 36, "kops before 1.36"),
            (scenario.control_plane == Some(1), "one control plane node"),
            (scenario.minor() < 29, "kops before 1.29"),
            (scenario.internal, "internal"),
            (scenario.acm, "ACM"),
            (scenario.internal_api, "useForInternalApi"),
            (scenario.api_server_group, "APIServer group"),
            (scenario.served[0].days == 20, "expiring nodes"),
            (scenario.served[0].days < 0, "expired nodes"),
            (scenario.state == "remote", "remote state"),
            (
                self.raised_kubernetes.is_some(),
                "Kubernetes upgrade in the spec",
            ),
            (self.history == History::Finished, "finished"),
            (self.groups_are_denied, "groups not readable"),
            (
                matches!(self.history, History::Interrupted { .. }),
                "interrupted",
            ),
            (
                matches!(self.history, History::OldGuide { .. }),
                "followed the old guide",
            ),
        ];
        let own = kinds.into_iter().filter(|kind| kind.0);
        own.map(|kind| kind.1.to_owned()).collect()
    }
}
