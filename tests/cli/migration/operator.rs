//! An operator who does what kopsan prints and nothing else, and the verdict on what came of it.

use serde_json::Value;

use super::seeds::{History, Seeded};
use crate::support::aws::query_error;
use crate::support::model::kops::{TO_NLB, TO_NO_DNS};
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
    Migrate,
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
    /// The pauses that steps have announced since the last roll, which ends them.
    announced: Vec<String>,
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
            announced: Vec::new(),
            has_paused: false,
        }
    }

    pub fn migrate(&mut self, way: Way) -> Verdict<Outcome> {
        match self.seeded.history {
            History::NotBegun => {}
            History::Finished => {
                self.follow_whole_list()?;
                // A new image marks every node, long after the migration.
                self.world.take("new-image").unwrap();
            }
            History::Interrupted { percent, mid_roll } => self.begin(percent, mid_roll)?,
            History::OldGuide { steps } => {
                self.follow_old_guide(steps);
                self.world.model().harms.clear();
            }
        }
        match way {
            Way::WholeList => self.follow_whole_list()?,
            Way::CheckAfterEachStep => self.follow_step_by_step()?,
            Way::Migrate => self.follow_migrate()?,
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
            true => format!("{TO_NLB} {TO_NO_DNS}"),
            false => TO_NLB.to_owned(),
        };
        let mut commands = OLD_GUIDE[..steps].concat();
        // An export would replace the tunnel, and the model's operator cannot move into the VPC.
        commands.retain(|one| !(self.seeded.scenario.internal && one.contains("export")));
        for command in commands {
            let result = self
                .world
                .take(&command.replace("edit cluster", &format!("edit cluster {edit}")));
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
            Some(next) if mid_roll && next.is_roll() => self.take(next, 1),
            _ => Ok(()),
        }
    }

    fn follow_whole_list(&mut self) -> Verdict {
        for _ in 0..6 {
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

    fn follow_migrate(&mut self) -> Verdict {
        let mut taken = Vec::new();
        for _ in 0..MOST_STEPS {
            let ran = self.world.json("migrate");
            let report: Value = serde_json::from_str(&ran.stdout).unwrap();
            let steps = Step::now(&report["clusters"][0]);
            let findings = report["clusters"][0]["findings"].as_array().into_iter();
            let ids = Value::from_iter(findings.flatten().map(|one| one["id"].clone()));
            self.log.push(format!("migrate: exit {}, {ids}", ran.code));
            // Without the groups, kopsan goes on naming each rolling update that may be needed.
            let is_over =
                report["clusters"][0]["migration"].is_null() && ids == Value::Array(Vec::new());
            if steps.is_empty() || (is_over && steps == taken) {
                return Ok(());
            }
            taken.clone_from(&steps);
            // It leads no one past what it cannot see, so the operator has to get the permission.
            if steps.iter().any(|step| step.id == "read-source") {
                self.world.aws.script(|_, _, _| None);
            }
            steps
                .iter()
                .try_for_each(|step| self.take(step, usize::MAX))?;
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
        self.announced.extend(step.pauses.clone());
        let line = self.world.line_of(step);
        let result = if step.is_roll() {
            let mut roll = Roll::parse(&shlex::split(&line).unwrap());
            roll.limit = limit;
            self.world.roll(&roll)
        } else {
            self.world.take(&line)
        };
        for harm in std::mem::take(&mut self.world.model().harms) {
            if !self
                .announced
                .iter()
                .any(|pause| explains(pause, &harm, step))
            {
                return Err((Outcome::Harmed, format!("{harm:?}")));
            }
            self.has_paused = true;
        }
        if step.is_roll() {
            self.announced.clear();
        }
        result.map_err(|error| (Outcome::Refused, error))
    }

    fn is_on_nlb_without_gossip(&self) -> bool {
        let spec = &self.world.cluster.scenario;
        spec.class == "Network" && !spec.is_gossip()
    }

    fn judge_end(&mut self) -> Verdict {
        let cluster = self.world.cluster.clone();
        let mut left = self.check();
        // Without the groups, nothing shows that a roll has run.
        left.retain(|step| !(self.seeded.groups_are_denied && step.is_roll()));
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
                nodes.iter().any(|node| node.route == Route::Gossip),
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

/// A pause excuses only the harm that it names.
fn explains(pause: &str, harm: &Harm, step: &Step) -> bool {
    match (pause, harm) {
        ("single-control-plane" | "expired-nodes", Harm::Pause(_)) => step.is_roll(),
        // With the ACM certificate an NLB's second port goes too.
        ("acm-certificate", Harm::Pause(cause)) => {
            cause.contains("is not trusted") || cause.contains("does not listen")
        }
        ("nlb-replaced", Harm::Pause(cause)) => cause.contains("does not resolve"),
        ("internal-api-record", Harm::WorkerCutOff(_)) => true,
        _ => false,
    }
}
