//! What each move does. The real binary runs once for each input that it can tell from another.

use std::collections::HashMap;
use std::rc::Rc;

use serde_json::Value;

use super::runner::{Folder, Lost, PREPARED, Runner, prepared_in};
use super::site::{Shape, Site, hash};
use crate::support::model::{Client, Files, Harm, KUBECTL, Model, Plan, Selection};
use crate::support::{Cluster, Ran, Step, World, write};

/// Each is a place in its list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct State {
    site: usize,
    folder: usize,
}

/// A fault that is put in on purpose, to show that the search can fail.
#[derive(Clone, Copy, PartialEq)]
pub enum Sabotage {
    None,
    GateAllowsEarlyStages,
    GuardIsMissing,
    WorkersAreNeverRolled,
}

/// The site after a move, the harm that it did, and why its program stopped.
type Outcome = (usize, Vec<Harm>, Option<String>);

pub struct Runs {
    runner: Runner,
    sabotage: Sabotage,
    sites: Vec<(Rc<Site>, Shape)>,
    known_sites: HashMap<Shape, usize>,
    folders: Vec<Folder>,
    outcomes: HashMap<(usize, usize, String), Outcome>,
    plans: HashMap<(u64, usize), Result<Plan, String>>,
    /// By the words, and by all that the run can see.
    answers: HashMap<String, Answer>,
    /// Whether states differ by where the other clients point, and by what resolvers have cached.
    has_clients: bool,
}

#[derive(Clone, Default)]
struct Answer {
    code: i32,
    prepared: Files,
    steps: Vec<Step>,
    /// The kubeconfig, if the run has changed it, as [`Site::without_hosts`] gives it.
    kubeconfig: Option<String>,
}

impl Runs {
    /// It starts with a cluster that serves, in a folder that is prepared for its Classic load balancer.
    pub fn start(scenario: &str, sabotage: Sabotage) -> (Self, State) {
        let mut runner = Runner::new(scenario);
        let world = &mut runner.world;
        let site = Site {
            model: world.model().clone(),
            kubeconfig: world.kubeconfig(),
        };
        let folder = Folder {
            has_nlb: false,
            prepared: prepared_in(world),
            is_at_delete: false,
        };
        let mut runs = Self {
            runner,
            sabotage,
            sites: Vec::new(),
            known_sites: HashMap::new(),
            folders: Vec::new(),
            outcomes: HashMap::new(),
            plans: HashMap::new(),
            answers: HashMap::new(),
            has_clients: true,
        };
        let state = State {
            site: runs.site_id(site),
            folder: runs.folder_id(folder),
        };
        (runs, state)
    }

    /// From now on, states that differ only in the other clients are one. Returns what `state` becomes.
    pub fn forget_clients(&mut self, state: State) -> State {
        self.has_clients = false;
        self.known_sites.clear();
        self.outcomes.clear();
        let site = self.site_id(Site::clone(&self.sites[state.site].0));
        State { site, ..state }
    }

    pub fn count(&self) -> usize {
        self.answers.len()
    }

    pub fn model(&self, state: State) -> &Model {
        &self.sites[state.site].0.model
    }

    pub fn cluster(&self, state: State) -> &Cluster {
        &self.runner.renders[usize::from(self.folders[state.folder].has_nlb)].0
    }

    pub fn is_at_delete(&self, state: State) -> bool {
        self.folders[state.folder].is_at_delete
    }

    /// Whether the files are at `detach` or `delete`.
    pub fn leaves_classic(&self, state: State) -> bool {
        let text = self.folders[state.folder].prepared.get(PREPARED[0]);
        let is_at = |stage| {
            text.is_some_and(|text| text.contains(&format!("# Classic load balancer: {stage}")))
        };
        is_at("detach") || is_at("delete")
    }

    /// `kops edit cluster` and `kops update cluster`.
    pub fn render(&mut self, state: State, has_nlb: bool) -> State {
        let folder = self.folder_id(Folder {
            has_nlb,
            ..self.folders[state.folder].clone()
        });
        State { folder, ..state }
    }

    /// `None` where it refuses.
    pub fn prepare(
        &mut self,
        state: State,
        flags: &str,
        is_fresh: bool,
        lost: Lost,
    ) -> Option<State> {
        let mut folder = self.folders[state.folder].clone();
        if is_fresh {
            (folder.prepared, folder.is_at_delete) = (Files::new(), false);
        }
        let before = State {
            folder: self.folder_id(folder.clone()),
            ..state
        };
        let applied = if lost == Lost::State {
            ""
        } else {
            &self.sites[state.site].1.applied
        };
        let sees = format!("{} {applied}", before.folder);
        let answer = self.answer(
            before,
            &format!("prepare {flags}"),
            lost,
            sees,
            |world, ran| Answer {
                code: ran.code,
                prepared: prepared_in(world),
                ..Answer::default()
            },
        );
        folder.prepared = answer.prepared;
        folder.is_at_delete =
            flags.ends_with("delete") || (flags.is_empty() && folder.is_at_delete);
        let folder = self.folder_id(folder);
        (answer.code == 0).then_some(State { folder, ..state })
    }

    pub fn fix(&mut self, state: State, lost: Lost) -> (State, Vec<Harm>) {
        let (site, shape) = self.sites[state.site].clone();
        // It reads the folder too, but only the spec bears on where it moves an entry.
        let sees = format!(
            "{} {} {}",
            self.folders[state.folder].has_nlb, shape.running, shape.kubectl
        );
        let read = |world: &World, _: Ran| Answer {
            kubeconfig: site.without_hosts(world.kubeconfig()),
            ..Answer::default()
        };
        match self.answer(state, "fix --yes", lost, sees, read).kubeconfig {
            Some(text) => self.move_kubeconfig(state, text),
            None => (state, Vec::new()),
        }
    }

    pub fn migrate(&mut self, state: State, flags: &str, lost: Lost) -> (State, Vec<Harm>) {
        let (site, shape) = self.sites[state.site].clone();
        // With `--to`, the kubeconfig and the Nodes bear on the exit code alone.
        let by_kubectl = (flags == "--yes").then_some((&shape.kubectl, &shape.nodes));
        let sees = format!("{} {} {by_kubectl:?}", state.folder, shape.running);
        let words = format!("migrate {flags}");
        let answer = self.answer(state, &words, lost, sees, |world, _| Answer {
            prepared: prepared_in(world),
            kubeconfig: site.without_hosts(world.kubeconfig()),
            ..Answer::default()
        });
        if let Some(text) = answer.kubeconfig {
            return self.move_kubeconfig(state, text);
        }
        let mut folder = self.folders[state.folder].clone();
        if answer.prepared != folder.prepared {
            (folder.prepared, folder.is_at_delete) = (answer.prepared, flags.ends_with("delete"));
        }
        (
            State {
                folder: self.folder_id(folder),
                ..state
            },
            Vec::new(),
        )
    }

    fn move_kubeconfig(&mut self, state: State, text: String) -> (State, Vec<Harm>) {
        let key = (
            state.site,
            usize::from(self.folders[state.folder].has_nlb),
            text,
        );
        if !self.outcomes.contains_key(&key) {
            let (cluster, mut site) = (
                self.cluster(state).clone(),
                Site::clone(&self.sites[state.site].0),
            );
            site.kubeconfig = site.with_hosts(&key.2);
            site.model.clients.insert(
                KUBECTL,
                Client::of_kubeconfig(&cluster, &site.kubeconfig).unwrap(),
            );
            site.model.watch(&cluster);
            let harms = site.model.harms.clone();
            let site = self.site_id(site);
            self.outcomes.insert(key.clone(), (site, harms, None));
        }
        let (site, harms, _) = self.outcomes[&key].clone();
        (State { site, ..state }, harms)
    }

    /// Whether the gate passes the folder's plan, on a runner that has no kubeconfig.
    pub fn gate_passes(&mut self, state: State, lost: Lost) -> bool {
        let plan = self.plan(state).unwrap();
        write(self.runner.world.path("plan.json"), plan.json().to_string());
        let allow = if self.sabotage == Sabotage::GateAllowsEarlyStages {
            "--allow stage-too-early"
        } else {
            ""
        };
        let sees = format!("{} {}", state.folder, self.sites[state.site].1.running);
        self.runner.world.set("KUBECONFIG", "none");
        let words = format!("check --terraform ~/plan.json {allow}");
        let answer = self.answer(state, &words, lost, sees, |_, ran| Answer {
            code: ran.code,
            ..Answer::default()
        });
        self.runner.world.unset("KUBECONFIG");
        answer.code == 0
    }

    /// What the command `guide` prints, with every source there.
    pub fn steps(&mut self, state: State, guide: &str) -> Vec<Step> {
        let shape = &self.sites[state.site].1;
        let sees = format!(
            "{} {} {} {}",
            state.folder, shape.running, shape.kubectl, shape.nodes
        );
        let answer = self.answer(
            state,
            &format!("{guide} --output json"),
            Lost::Nothing,
            sees,
            |_, ran| {
                let report: Value = serde_json::from_str(&ran.stdout).unwrap();
                let read = if guide == "check" {
                    Step::to_migrate
                } else {
                    Step::now
                };
                Answer {
                    steps: read(&report["clusters"][0]),
                    ..Answer::default()
                }
            },
        );
        let is_dropped = |step: &Step| {
            self.sabotage == Sabotage::WorkersAreNeverRolled && step.id == "roll-workers"
        };
        answer
            .steps
            .into_iter()
            .filter(|step| !is_dropped(step))
            .collect()
    }

    pub fn plan(&mut self, state: State) -> Result<Plan, String> {
        let (site, folder) = (
            Rc::clone(&self.sites[state.site].0),
            &self.folders[state.folder],
        );
        let cloud = &site.model.cloud;
        let lists = Vec::from_iter(
            cloud
                .groups
                .iter()
                .map(|one| (&one.load_balancers, &one.target_groups)),
        );
        let key = (
            hash(&(&cloud.state, lists, cloud.balancers_made)),
            state.folder,
        );
        let (cluster, render, _) = &self.runner.renders[usize::from(folder.has_nlb)];
        let plan = self.plans.entry(key).or_insert_with(|| {
            let mut files: Files = render
                .clone()
                .into_iter()
                .chain(folder.prepared.clone())
                .collect();
            if self.sabotage == Sabotage::GuardIsMissing {
                files
                    .values_mut()
                    .for_each(|text| *text = text.replace("prevent_destroy = true", ""));
            }
            cloud.plan(cluster, &files, &Selection::default())
        });
        plan.clone()
    }

    /// A command of the model's, `apply`, `fail-at-nlb` or `a-minute`.
    pub fn take(&mut self, state: State, line: &str) -> (State, Vec<Harm>, Option<String>) {
        let reads = match line {
            "apply" | "fail-at-nlb" => state.folder,
            _ => usize::from(
                self.folders[state.folder].has_nlb
                    && !line.starts_with("a-minute")
                    && !line.starts_with("new-"),
            ),
        };
        let key = (state.site, reads, line.to_owned());
        if !self.outcomes.contains_key(&key) {
            let outcome = self.outcome(state, line);
            self.outcomes.insert(key.clone(), outcome);
        }
        let (site, harms, error) = self.outcomes[&key].clone();
        (State { site, ..state }, harms, error)
    }

    fn outcome(&mut self, state: State, line: &str) -> Outcome {
        let plan = match ["apply", "fail-at-nlb"]
            .contains(&line)
            .then(|| self.plan(state))
        {
            Some(Err(error)) => return (state.site, Vec::new(), Some(error)),
            Some(Ok(plan)) if line != "apply" && !plan.makes_nlb() => {
                return (state.site, Vec::new(), None);
            }
            plan => plan.map(Result::unwrap),
        };
        let (cluster, mut site) = (self.cluster(state), Site::clone(&self.sites[state.site].0));
        let mut error = None;
        match (line, plan) {
            ("apply", Some(plan)) => {
                error = site
                    .model
                    .apply_plan(cluster, plan, &Selection::default())
                    .err()
            }
            (_, Some(plan)) => site.model.fail_at_nlb(cluster, plan),
            ("a-minute", None) => site.model.let_a_minute_pass(cluster),
            (_, None) => error = site.model.take(cluster, &shlex::split(line).unwrap()).err(),
        }
        let harms = site.model.harms.clone();
        (self.site_id(site), harms, error)
    }

    fn answer(
        &mut self,
        state: State,
        words: &str,
        lost: Lost,
        sees: String,
        read: impl Fn(&World, Ran) -> Answer,
    ) -> Answer {
        let key = format!("{words} {lost:?} {sees}");
        if !self.answers.contains_key(&key) {
            let ran = self.run(state, words, lost);
            self.answers
                .insert(key.clone(), read(&self.runner.world, ran));
        }
        self.answers[&key].clone()
    }

    pub fn run(&mut self, state: State, words: &str, lost: Lost) -> Ran {
        let (site, folder) = (&self.sites[state.site].0, &self.folders[state.folder]);
        self.runner.run(site, folder, words, lost)
    }

    fn site_id(&mut self, mut site: Site) -> usize {
        site.tidy();
        if !self.has_clients {
            site.model.cloud.cached_records.clear();
            site.model.watch(&self.runner.renders[0].0);
            site.model.harms.clear();
        }
        let shape = site.shape(&self.runner.renders[0].0, self.has_clients);
        *self.known_sites.entry(shape.clone()).or_insert_with(|| {
            self.sites.push((Rc::new(site), shape));
            self.sites.len() - 1
        })
    }

    fn folder_id(&mut self, folder: Folder) -> usize {
        self.folders
            .iter()
            .position(|known| *known == folder)
            .unwrap_or_else(|| {
                self.folders.push(folder);
                self.folders.len() - 1
            })
    }
}
