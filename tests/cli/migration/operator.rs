//! An operator who does what `check` prints and nothing else, and the verdict on what came of it.

use serde_json::Value;

use super::seeds::{History, Seeded};
use crate::support::aws::query_error;
use crate::support::model::{Harm, KUBECTL, Roll, Route};
use crate::support::{Step, World};

/// No migration takes so many steps.
const MOST_STEPS: usize = 80;

/// The guide of the first release. Its `prepare` is played by a second render.
pub const OLD_GUIDE: [&[&str]; 7] = [
    &["kops edit cluster"],
    &["kops update cluster"],
    &[
        "terraform apply",
        "kops update cluster",
        "terraform apply",
        "wait",
    ],
    &["kops export kubecfg"],
    &["kops rolling-update cluster --instance-group-roles=node --yes"],
    &["kops rolling-update cluster --yes"],
    &["wait"],
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Way {
    WholeList,
    CheckAfterEachStep,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    Completed,
    /// It completed with a pause that no order of steps avoids, and that a step announced.
    Paused,
    /// The steps ran out, or a program refused one.
    Refused,
    Harmed,
}

type Verdict<T = ()> = Result<T, (Outcome, String)>;

pub struct Operator<'a> {
    seeded: &'a Seeded,
    pub world: World,
    pub log: Vec<String>,
    /// A step has announced a pause, and the roll that ends it has not run yet.
    is_warned: bool,
    has_paused: bool,
}

impl<'a> Operator<'a> {
    pub fn new(seeded: &'a Seeded) -> Self {
        let mut world = World::of(seeded.scenario.clone());
        world.model();
        if let Some(version) = &seeded.raised_kubernetes {
            world.cluster.scenario.kubernetes = Some(version.clone());
            let config = format!("{}/config", world.cluster.name());
            world.put(&config, &world.cluster.store()[&config]);
        }
        if seeded.groups_are_denied {
            world.aws.script(|action, _, _| {
                (action == "DescribeAutoScalingGroups").then(|| query_error(403, "AccessDenied"))
            });
        }
        Self {
            seeded,
            world,
            log: Vec::new(),
            is_warned: false,
            has_paused: false,
        }
    }

    pub fn migrate(&mut self, way: Way) -> Verdict<Outcome> {
        match self.seeded.history {
            History::NotBegun => {}
            History::Interrupted { percent, mid_roll } => self.begin(percent, mid_roll)?,
            History::OldGuide { steps } => {
                self.follow_old_guide(steps);
                self.world.model().harms.clear();
            }
        }
        match way {
            Way::WholeList => self.follow_whole_list()?,
            Way::CheckAfterEachStep => self.follow_step_by_step()?,
        }
        self.judge_end()?;
        Ok(if self.has_paused {
            Outcome::Paused
        } else {
            Outcome::Completed
        })
    }

    /// Its last roll stalls, which is part of the history.
    pub fn follow_old_guide(&mut self, steps: usize) {
        let edit = match self.seeded.scenario.is_gossip() {
            true => "class to Network, dns.type to None",
            false => "class to Network",
        };
        for command in OLD_GUIDE[..steps].concat() {
            let result = self.world.take(command, edit);
            self.log.push(format!("(old guide) {command}: {result:?}"));
        }
    }

    fn begin(&mut self, percent: usize, mid_roll: bool) -> Verdict {
        let steps = self.check();
        let (taken, rest) = steps.split_at(steps.len() * percent / 100);
        taken
            .iter()
            .try_for_each(|step| self.take(step, usize::MAX))?;
        match rest.first() {
            Some(next) if mid_roll && is_roll(next) => self.take(next, 1),
            _ => Ok(()),
        }
    }

    fn follow_whole_list(&mut self) -> Verdict {
        for _ in 0..4 {
            let steps = self.check();
            steps
                .iter()
                .try_for_each(|step| self.take(step, usize::MAX))?;
            // What else is wrong comes first, and the migration's own steps after it.
            let has_begun = self.is_on_nlb_without_gossip();
            if has_begun && !steps.last().is_some_and(Step::is_check_again) {
                break;
            }
        }
        Ok(())
    }

    /// A step that kopsan cannot see, such as one by hand, leaves the list as it was.
    fn follow_step_by_step(&mut self) -> Verdict {
        let (mut steps, mut next) = (self.check(), 0);
        for _ in 0..MOST_STEPS {
            let Some(step) = steps.get(next) else {
                return Ok(());
            };
            self.take(step, usize::MAX)?;
            let left = self.check();
            next = if left == steps { next + 1 } else { 0 };
            steps = left;
        }
        Err((Outcome::Refused, "the steps go round in a circle".into()))
    }

    /// Other tests hold reports against the schema, which would take much of this one's time.
    fn check(&mut self) -> Vec<Step> {
        let report: Value = serde_json::from_str(&self.world.json("check").stdout).unwrap();
        let cluster = &report["clusters"][0];
        let (steps, findings) = (Step::to_migrate(cluster), cluster["findings"].as_array());
        let ids = Value::from_iter(findings.unwrap().iter().map(|one| one["id"].clone()));
        self.log
            .push(format!("check: {ids}, {} steps", steps.len()));
        steps
    }

    /// A roll is stopped once it has replaced `limit` instances.
    fn take(&mut self, step: &Step, limit: usize) -> Verdict {
        self.log.push(format!("  {step}"));
        self.is_warned |= step.announces_pause();
        let command = step.command.as_deref().unwrap_or("");
        let result = if is_roll(step) {
            let mut roll = Roll::parse(&shlex::split(command).unwrap());
            roll.limit = limit;
            self.world.roll(roll, &step.summary)
        } else {
            self.world.take(command, &step.summary)
        };
        for harm in std::mem::take(&mut self.world.model().harms) {
            if !self.is_unavoidable(&harm, step) {
                return Err((Outcome::Harmed, format!("{harm:?}")));
            } else if !self.is_warned {
                return Err((Outcome::Harmed, format!("no step warned of {harm:?}")));
            }
            self.has_paused = true;
        }
        self.is_warned &= !is_roll(step);
        result.map_err(|error| (Outcome::Refused, error))
    }

    /// A warning excuses only these.
    fn is_unavoidable(&self, harm: &Harm, step: &Step) -> bool {
        let (before, now) = (&self.seeded.scenario, &self.world.cluster.scenario);
        match harm {
            // A control plane node ends before its replacement starts.
            Harm::Pause(_) if is_roll(step) => before.control_plane == Some(1),
            // The ACM certificate goes, and with it an NLB's second port.
            Harm::Pause(cause) => {
                before.acm
                    && !now.acm
                    && (cause.contains("is not trusted") || cause.contains("does not listen"))
            }
            // The record `api.internal` goes before the new API pods publish it.
            Harm::WorkerCutOff(_) => before.internal_api && before.internal && !now.internal_api,
            Harm::KubeletTooNew(_) | Harm::NoWorkerBoots(_) => false,
        }
    }

    fn is_on_nlb_without_gossip(&self) -> bool {
        let spec = &self.world.cluster.scenario;
        spec.class == "Network" && !spec.is_gossip()
    }

    fn judge_end(&mut self) -> Verdict {
        let cluster = self.world.cluster.clone();
        let mut left = self.check();
        // Without the groups, nothing shows that a roll has run.
        left.retain(|step| !(self.seeded.groups_are_denied && is_roll(step)));
        let is_edited = self.is_on_nlb_without_gossip();
        let model = self.world.model();
        let nodes = model
            .cloud
            .instances()
            .filter_map(|(_, one)| one.node.as_ref().ok());
        let nodes: Vec<_> = nodes.collect();
        let wrongs = [
            (
                !is_edited,
                "the spec still has gossip or a Classic load balancer",
            ),
            (
                model.cloud.of_class("Classic").is_some(),
                "the Classic load balancer is still there",
            ),
            (
                nodes
                    .iter()
                    .any(|node| node.runs_gossip || node.route == Route::Gossip),
                "a node still uses gossip",
            ),
            (
                nodes
                    .iter()
                    .any(|node| node.kops < cluster.scenario.minor()),
                "a node is from an earlier kops",
            ),
            (
                nodes.iter().any(|node| node.days < 30),
                "a node's certificates are about to expire",
            ),
            (!model.is_working(KUBECTL), "kubectl does not work"),
            (!left.is_empty(), "check still prints steps"),
        ];
        let mut faults = model.faults(&cluster);
        faults.extend(
            wrongs
                .iter()
                .filter(|wrong| wrong.0)
                .map(|wrong| wrong.1.to_owned()),
        );
        if faults.is_empty() {
            return Ok(());
        }
        self.log
            .extend(left.iter().map(|step| format!("  (left) {step}")));
        Err((Outcome::Refused, faults.join("; ")))
    }
}

fn is_roll(step: &Step) -> bool {
    (step.command.as_ref()).is_some_and(|command| command.contains("kops rolling-update"))
}
