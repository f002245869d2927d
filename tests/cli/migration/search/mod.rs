//! Every order of an operator's moves on the model, searched until no move leads to a new state.
//!
//! 1. With the gate before each apply, no apply that it passes, and no `fix` or `migrate`, cuts off a worker, or a
//!    client that has followed the steps.
//! 2. With Terraform's guards alone, only `--classic delete` destroys the Classic load balancer, and
//!    the API's groups always list a load balancer that exists.
//! 3. From every state, the printed steps end with the cluster migrated and healthy: those of `check`,
//!    and those of `migrate`.
//! 4. `migrate --yes` never takes the files to `detach` or `delete`.

mod runner;
mod runs;
mod site;

use std::collections::{HashMap, HashSet, VecDeque};

use super::points::{GOSSIP, HOSTED, INTERNAL};
use crate::support::model::{Group, Harm, KUBECTL, Role, Route};
use runner::Lost;
use runs::{Runs, Sabotage, State};

const FLAGS: [&str; 5] = [
    "",
    "--classic keep",
    "--classic switch",
    "--classic detach",
    "--classic delete",
];
const MIGRATE: [&str; 5] = [
    "--yes",
    "--to keep",
    "--to switch",
    "--to detach",
    "--to delete",
];
const LOST: [Lost; 4] = [Lost::Nothing, Lost::State, Lost::Groups, Lost::Aws];
const MOVE_CLIENTS: &str = "by-hand move-other-clients";
const NEW_IMAGE: &str = "new-image";
const ON_THE_CLUSTER: [&str; 5] = [
    "kops rolling-update cluster --instance-group-roles=node --yes",
    "kops rolling-update cluster --instance-group-roles=control-plane --yes",
    MOVE_CLIENTS,
    "a-minute",
    NEW_IMAGE,
];
/// No way out takes so many lists of steps.
const MOST_CHECKS: usize = 30;

#[derive(Clone, Copy, Debug)]
enum Move {
    Prepare {
        flags: &'static str,
        is_fresh: bool,
        lost: Lost,
    },
    Render {
        has_nlb: bool,
    },
    Apply,
    FailAtNlb,
    Fix(Lost),
    Migrate(&'static str, Lost),
    OnTheCluster(&'static str),
}

/// Which moves a search has, beside those that every search has. New images and giving up multiply the
/// states, and `migrate` multiplies the runs in each, so no search has them all.
#[derive(Clone, Copy)]
struct With {
    new_images_and_giving_up: bool,
    /// The flags of `migrate`, and the sources that it may lack.
    migrate: (&'static [&'static str], &'static [Lost]),
}

const FEWEST: With = With {
    new_images_and_giving_up: false,
    migrate: (&MIGRATE, &[Lost::Nothing]),
};
const EVERY_CHANGE: With = With {
    new_images_and_giving_up: true,
    migrate: (&[], &[]),
};
const BLIND_MIGRATE: With = With {
    new_images_and_giving_up: false,
    migrate: (&MIGRATE, &LOST),
};

struct Search {
    runs: Runs,
    start: State,
    moves: Vec<Move>,
    /// The move by which each state was first reached, and from where.
    ways: HashMap<State, Option<(State, Move)>>,
    taken: usize,
}

impl Search {
    fn new(scenario: &str, with: With, sabotage: Sabotage) -> Self {
        let (runs, start) = Runs::start(scenario, sabotage);
        let mut moves = vec![Move::Render { has_nlb: true }, Move::Apply, Move::FailAtNlb];
        moves.extend(
            with.new_images_and_giving_up
                .then_some(Move::Render { has_nlb: false }),
        );
        for (flags, is_fresh) in FLAGS
            .into_iter()
            .flat_map(|flags| [(flags, false), (flags, true)])
        {
            moves.extend([Lost::Nothing, Lost::State].map(|lost| Move::Prepare {
                flags,
                is_fresh,
                lost,
            }));
        }
        moves.extend(LOST.map(Move::Fix));
        let (flags, lost) = with.migrate;
        for flags in flags {
            moves.extend(lost.iter().map(|lost| Move::Migrate(flags, *lost)));
        }
        let lines = ON_THE_CLUSTER
            .into_iter()
            .filter(|line| with.new_images_and_giving_up || *line != NEW_IMAGE);
        moves.extend(lines.map(Move::OnTheCluster));
        Self {
            runs,
            start,
            moves,
            ways: HashMap::new(),
            taken: 0,
        }
    }

    /// Returns how many states it reached with the gate, and without.
    fn run(&mut self) -> Result<[usize; 2], String> {
        let gated = self.explore(true)?;
        let is_finished = |state: &State| self.faults(*state).is_empty();
        if !gated.iter().any(is_finished) {
            return Err("the gate lets no migration finish".into());
        }
        // No guard reads a client, and each way out ends with the clients moved.
        self.start = self.runs.forget_clients(self.start);
        let all = self.explore(false)?;
        for guide in ["check", "migrate"] {
            let mut recovered = HashSet::new();
            for state in &all {
                self.recover(*state, guide, &mut recovered)
                    .map_err(|why| self.blame(*state, &format!("3: {why}")))?;
            }
        }
        Ok([gated.len(), all.len()])
    }

    fn explore(&mut self, is_gated: bool) -> Result<Vec<State>, String> {
        self.ways = HashMap::from([(self.start, None)]);
        let (mut queue, mut all) = (VecDeque::from([self.start]), Vec::new());
        while let Some(state) = queue.pop_front() {
            all.push(state);
            for one in self.moves.clone() {
                let Some((next, mut harms)) = self.take(state, one) else {
                    continue;
                };
                self.taken += 1;
                let is_apply = matches!(one, Move::Apply | Move::FailAtNlb);
                let mut broken = None;
                if is_apply && is_gated {
                    harms = self.harms_to_the_obedient(state, next, harms);
                    // The gate's verdict matters only for a new state, or for harm.
                    let passes = |lost| self.runs.gate_passes(state, lost);
                    let matters = !harms.is_empty() || !self.ways.contains_key(&next);
                    if !matters
                        || ![Lost::Nothing, Lost::Groups, Lost::Aws]
                            .into_iter()
                            .any(passes)
                    {
                        continue;
                    }
                } else if is_apply {
                    broken = self
                        .broken_guard(state, next)
                        .map(|why| format!("2: {why}"));
                }
                if is_gated && (is_apply || matches!(one, Move::Fix(_) | Move::Migrate(..))) {
                    broken = harms.first().map(|harm| format!("1: {harm:?}"));
                }
                if matches!(one, Move::Migrate("--yes", _))
                    && self.runs.leaves_classic(next)
                    && !self.runs.leaves_classic(state)
                {
                    broken = Some("4: the files are at detach or delete".into());
                }
                if let Some(broken) = broken {
                    return Err(self.blame(state, &format!("{broken}, by {one:?}")));
                }
                self.ways.entry(next).or_insert_with(|| {
                    queue.push_back(next);
                    Some((state, one))
                });
            }
        }
        Ok(all)
    }

    /// `None` where the move is not open.
    fn take(&mut self, state: State, one: Move) -> Option<(State, Vec<Harm>)> {
        let runs = &mut self.runs;
        let line = match one {
            Move::Prepare {
                flags,
                is_fresh,
                lost,
            } => return Some((runs.prepare(state, flags, is_fresh, lost)?, Vec::new())),
            // Once the Classic load balancer is gone, a render for one is a new migration.
            Move::Render { has_nlb } => {
                let is_open = has_nlb || runs.model(state).cloud.of_class("Classic").is_some();
                return is_open.then(|| (runs.render(state, has_nlb), Vec::new()));
            }
            Move::Fix(lost) => return Some(runs.fix(state, lost)),
            Move::Migrate(flags, lost) => return Some(runs.migrate(state, flags, lost)),
            Move::Apply => "apply",
            Move::FailAtNlb => "fail-at-nlb",
            Move::OnTheCluster(line) => line,
        };
        let (next, harms, _) = runs.take(state, line);
        Some((next, harms))
    }

    /// `detach` cuts off whoever has not moved. So for that apply, the clients move first, as its step says.
    fn harms_to_the_obedient(&mut self, state: State, next: State, harms: Vec<Harm>) -> Vec<Harm> {
        let is_attached = |state| {
            (self.runs.model(state).cloud.groups.iter()).any(|one| !one.load_balancers.is_empty())
        };
        if !is_attached(state) || is_attached(next) {
            return harms;
        }
        let (moved, _, None) = self.runs.take(state, MOVE_CLIENTS) else {
            return harms;
        };
        let moved = self.runs.fix(moved, Lost::Nothing).0;
        let (next, mut harms, _) = self.runs.take(moved, "apply");
        harms.extend(self.cut_off_clients(next).into_iter().map(Harm::Pause));
        harms
    }

    fn cut_off_clients(&self, state: State) -> Vec<String> {
        let (first, now) = (self.runs.model(self.start), self.runs.model(state));
        let lost = first
            .clients
            .keys()
            .filter(|name| first.is_working(name) && !now.is_working(name));
        lost.map(|name| format!("{name} does not work")).collect()
    }

    fn broken_guard(&self, state: State, next: State) -> Option<&'static str> {
        let (before, after) = (&self.runs.model(state).cloud, &self.runs.model(next).cloud);
        let is_destroyed =
            before.of_class("Classic").is_some() && after.of_class("Classic").is_none();
        if is_destroyed && !self.runs.is_at_delete(state) {
            return Some("the Classic load balancer is destroyed");
        }
        let is_reached = |group: &Group| {
            after.balancers.iter().any(|balancer| {
                match balancer
                    .passthrough()
                    .and_then(|one| one.target_group.as_ref())
                {
                    Some(arn) => group.target_groups.contains(arn),
                    None => !balancer.is_network && group.load_balancers.contains(&balancer.name),
                }
            })
        };
        let mut api_groups = after.groups.iter().filter(|group| group.role != Role::Node);
        (!api_groups.all(is_reached)).then_some("an API group lists no load balancer that exists")
    }

    /// Takes the steps that the command `guide` prints, list after list.
    fn recover(
        &mut self,
        mut state: State,
        guide: &str,
        recovered: &mut HashSet<State>,
    ) -> Result<(), String> {
        let (mut passed, mut log) = (Vec::new(), String::new());
        while !recovered.contains(&state) {
            let steps = self.runs.steps(state, guide);
            passed.push(state);
            let faults = match steps.is_empty() {
                true => self.faults(state),
                false => vec!["the steps go round in circles".to_owned()],
            };
            if faults.is_empty() {
                break;
            } else if steps.is_empty() || passed.len() > MOST_CHECKS {
                let report = self.runs.run(state, guide, Lost::Nothing);
                return Err(format!("{faults:?} after{log}\n{report}"));
            }
            log += &format!("\n  ({guide})");
            for step in steps {
                let line = self
                    .runs
                    .model(state)
                    .line_of(self.runs.cluster(state), &step);
                log += &format!("\n  {line}");
                state = self
                    .follow(state, &line)
                    .map_err(|why| format!("{why}, after{log}"))?;
            }
        }
        recovered.extend(passed);
        Ok(())
    }

    fn follow(&mut self, state: State, line: &str) -> Result<State, String> {
        let runs = &mut self.runs;
        let mut state = match line.contains("--wait") {
            true => runs.take(state, "wait").0,
            false => state,
        };
        let (next, _, error) = match Vec::from_iter(line.splitn(3, ' '))[..] {
            ["kopsan", "check", ..] | ["kops", "update", ..] => return Ok(state),
            ["kopsan", "migrate", flags] if flags.contains("--wait") => return Ok(state),
            ["kopsan", "migrate", flags] => return Ok(runs.migrate(state, flags, Lost::Nothing).0),
            ["kopsan", "fix", flags] if flags.contains("--via") => {
                let fixed = runs.fix(state, Lost::Nothing).0;
                runs.take(fixed, "install-certificate")
            }
            ["kopsan", "fix", ..] => return Ok(runs.fix(state, Lost::Nothing).0),
            ["kopsan", "prepare", ref flags @ ..] => {
                return (runs.prepare(state, &flags.concat(), false, Lost::Nothing))
                    .ok_or("prepare refuses".into());
            }
            ["kops", "edit", flags] => {
                return Ok(runs.render(state, flags.contains("class=Network")));
            }
            ["terraform", "apply"] => runs.take(state, "apply"),
            _ => runs.take(state, line),
        };
        state = next;
        error.map_or(Ok(state), Err)
    }

    /// What keeps the cluster from being migrated and healthy, once its other clients have moved.
    fn faults(&self, state: State) -> Vec<String> {
        let (cluster, mut model) = (self.runs.cluster(state), self.runs.model(state).clone());
        // A cached DNS answer may still name the Classic load balancer, for a minute.
        model.let_time_pass(cluster);
        let has_kubectl = model.is_working(KUBECTL);
        let mut faults = Vec::from_iter(model.move_clients(cluster).err());
        let first = self.runs.model(self.start);
        let mut workers = model.cloud.workers().flat_map(|one| &one.node);
        let wrongs = [
            (
                model.cloud.of_class("Classic").is_some(),
                "the Classic load balancer exists",
            ),
            (
                workers.any(|node| node.route == Route::Gossip),
                "a worker uses gossip",
            ),
            (!has_kubectl, "kubectl does not work"),
            (
                first
                    .clients
                    .keys()
                    .any(|name| first.is_working(name) && !model.is_working(name)),
                "a client does not work",
            ),
        ];
        faults.extend(
            wrongs
                .iter()
                .filter(|one| one.0)
                .map(|one| one.1.to_owned()),
        );
        faults.into_iter().chain(model.faults(cluster)).collect()
    }

    fn blame(&self, mut state: State, what: &str) -> String {
        let mut moves = Vec::new();
        while let Some((earlier, one)) = self.ways[&state] {
            moves.insert(0, format!("{one:?}"));
            state = earlier;
        }
        format!("{what}\nfrom the state after:\n  {}", moves.join("\n  "))
    }
}

fn holds(scenario: &str, with: With) {
    let mut search = Search::new(scenario, with, Sabotage::None);
    let [gated, all] = search.run().unwrap_or_else(|broken| panic!("{broken}"));
    let (moves, runs) = (search.taken, search.runs.count());
    println!(
        "{scenario}: {gated} states with the gate, {all} without, {moves} moves, {runs} runs of kopsan"
    );
}

#[test]
fn gossip_is_left_safely_in_any_order() {
    holds(GOSSIP, FEWEST);
}

#[test]
fn hosted_dns_moves_safely_in_any_order() {
    holds(HOSTED, FEWEST);
}

#[test]
fn an_internal_cluster_moves_safely_in_any_order() {
    holds(INTERNAL, FEWEST);
}

#[test]
#[ignore = "it takes minutes"]
fn slow_gossip_with_new_images_and_giving_up() {
    holds(GOSSIP, EVERY_CHANGE);
}

#[test]
#[ignore = "it takes minutes"]
fn slow_hosted_dns_with_new_images_and_giving_up() {
    holds(HOSTED, EVERY_CHANGE);
}

#[test]
#[ignore = "it takes minutes"]
fn slow_an_internal_cluster_with_new_images_and_giving_up() {
    holds(INTERNAL, EVERY_CHANGE);
}

#[test]
#[ignore = "it takes minutes"]
fn slow_gossip_with_migrate_lacking_a_source() {
    holds(GOSSIP, BLIND_MIGRATE);
}

#[test]
#[ignore = "it takes minutes"]
fn slow_hosted_dns_with_migrate_lacking_a_source() {
    holds(HOSTED, BLIND_MIGRATE);
}

#[test]
#[ignore = "it takes minutes"]
fn slow_an_internal_cluster_with_migrate_lacking_a_source() {
    holds(INTERNAL, BLIND_MIGRATE);
}

#[test]
fn a_fault_that_is_put_in_on_purpose_is_found() {
    let broken = |sabotage, find: fn(&mut Search) -> Result<(), String>| {
        find(&mut Search::new(GOSSIP, FEWEST, sabotage)).unwrap_err()
    };
    let found = [
        broken(Sabotage::GateAllowsEarlyStages, |search| {
            search.explore(true).map(drop)
        }),
        broken(Sabotage::GuardIsMissing, |search| {
            search.explore(false).map(drop)
        }),
        broken(Sabotage::WorkersAreNeverRolled, |search| {
            search.recover(search.start, "check", &mut HashSet::new())
        }),
    ];
    for (found, start) in found.iter().zip([
        "1: ",
        "2: the Classic load balancer is destroyed",
        "validation fails",
    ]) {
        assert!(found.starts_with(start), "{found}");
    }
}
