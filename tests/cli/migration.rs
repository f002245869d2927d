//! Seeded clusters of the model leave gossip and a Classic load balancer by the steps that `check`
//! or `migrate` prints. `KOPSAN_SEEDS=7,12` runs only those seeds, and prints each step.

mod board;
mod evidence;
mod guards;
mod lead;
mod on_aws;
mod operator;
mod plan_summary;
mod points;
mod search;
mod seeds;
mod stages;
mod too_early;
mod traffic;

use std::collections::BTreeMap;
use std::sync::Mutex;

use crate::support::model::Harm;
use operator::{OLD_GUIDE, Operator, Outcome, Way};
use seeds::{History, Seeded};

const OUTCOMES: [Outcome; 4] = [
    Outcome::Completed,
    Outcome::Paused,
    Outcome::Refused,
    Outcome::Harmed,
];

fn migrate(seeds: impl IntoIterator<Item = u64>, way: Way) {
    let chosen = std::env::var("KOPSAN_SEEDS").ok();
    let seeds: Vec<u64> = match &chosen {
        Some(list) => list.split(',').map(|seed| seed.parse().unwrap()).collect(),
        None => seeds.into_iter().collect(),
    };
    let (queue, outcomes) = (Mutex::new(seeds.into_iter()), Mutex::new(Vec::new()));
    let work = || {
        while let Some(seed) = { queue.lock().unwrap().next() } {
            let seeded = Seeded::new(seed);
            let mut operator = Operator::new(&seeded);
            let (outcome, cause) = operator
                .migrate(way)
                .map_or_else(|failure| failure, |outcome| (outcome, String::new()));
            let heading = format!("seed {seed}, {way:?}: {outcome:?} {cause}");
            if outcome > Outcome::Paused || chosen.is_some() {
                let (kinds, kops, log) = (
                    seeded.kinds(),
                    &seeded.scenario.kops,
                    operator.log.join("\n"),
                );
                println!(
                    "{heading}\nkops {kops}, {kinds:?}, {:?}\n{log}\n",
                    seeded.history
                );
            }
            outcomes
                .lock()
                .unwrap()
                .push((seeded.kinds(), outcome, heading));
        }
    };
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().unwrap().get() {
            scope.spawn(work);
        }
    });

    let (mut counts, mut failures) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
    for (kinds, outcome, heading) in outcomes.into_inner().unwrap() {
        kinds
            .into_iter()
            .for_each(|kind| counts.entry(kind).or_default().push(outcome));
        failures.extend((outcome > Outcome::Paused).then_some(heading));
    }
    println!("{way:?}: {OUTCOMES:?}");
    for (kind, all) in counts {
        let row = OUTCOMES.map(|outcome| all.iter().filter(|one| **one == outcome).count());
        println!("{kind:>32} {row:4?}");
    }
    assert!(failures.is_empty(), "{failures:#?}");
}

/// What a seed must be for the case of that name.
type Case = (&'static str, fn(&Seeded) -> bool);

const CASES: [Case; 22] = [
    ("gossip and a Classic load balancer", |one| {
        one.is(&["gossip, Classic"]) && one.is_plain()
    }),
    ("gossip behind an NLB", |one| {
        one.is(&["gossip, Network"]) && one.is_plain()
    }),
    ("hosted DNS", |one| {
        one.is(&["hosted DNS, Classic"]) && one.is_plain()
    }),
    ("an internal load balancer", |one| {
        one.is(&["gossip, Classic", "internal"])
    }),
    ("one control plane node", |one| {
        one.is(&["gossip, Classic", "one control plane node"])
    }),
    ("an old kops with gossip", |one| {
        one.is(&["gossip, Classic", "kops before 1.29"])
    }),
    ("an NLB that the upgrade replaces", |one| {
        one.is(&["gossip, Network", "kops before 1.29"])
    }),
    ("ACM that stays, with the security group's rules", |one| {
        one.is(&["hosted DNS, Classic", "ACM", "kops before 1.29"])
    }),
    ("ACM that has to go", |one| {
        one.is(&["gossip, Classic", "ACM"])
    }),
    ("ACM on an NLB", |one| one.is(&["gossip, Network", "ACM"])),
    ("useForInternalApi on an internal load balancer", |one| {
        one.is(&["hosted DNS, Classic", "internal", "useForInternalApi"])
    }),
    ("an APIServer group", |one| {
        one.is(&["gossip, Classic", "APIServer group"])
    }),
    ("expiring workers under hosted DNS", |one| {
        one.is(&["hosted DNS, Classic", "expiring nodes"])
    }),
    ("expired nodes", |one| {
        one.is(&["gossip, Classic", "expired nodes"])
    }),
    ("a Kubernetes upgrade in the spec", |one| {
        one.is(&["gossip, Classic", "Kubernetes upgrade in the spec"])
    }),
    ("groups that may not be read", |one| {
        one.is(&["gossip, Classic", "groups not readable"])
    }),
    ("a remote state", |one| {
        one.is(&["hosted DNS, Classic", "remote state"])
    }),
    ("interrupted", |one| {
        one.is(&["gossip, Classic", "interrupted"])
    }),
    ("interrupted in an upgrade", |one| {
        one.is(&["interrupted", "kops before 1.36"])
    }),
    ("interrupted, with groups that may not be read", |one| {
        one.is(&["interrupted", "groups not readable"])
    }),
    ("after the old guide", |one| {
        one.is(&["gossip, Classic", "followed the old guide"])
    }),
    ("finished, with a new image", |one| {
        one.is(&["gossip, Classic", "finished"])
    }),
];

/// The first seed of each case.
fn named(cases: &[Case]) -> Vec<u64> {
    let first = |(name, fits): &Case| {
        let seed = (0..2000)
            .find(|seed| fits(&Seeded::new(*seed)))
            .expect(name);
        println!("seed {seed}: {name}");
        seed
    };
    cases.iter().map(first).collect()
}

#[test]
fn named_cases_by_the_whole_list() {
    migrate(named(&CASES), Way::WholeList);
}

#[test]
fn named_cases_by_a_check_after_each_step() {
    migrate(named(&CASES[..6]), Way::CheckAfterEachStep);
}

#[test]
fn named_cases_by_migrate_alone() {
    migrate(named(&CASES), Way::Migrate);
}

#[test]
#[ignore = "it takes minutes"]
fn slow_200_clusters_by_migrate_alone() {
    migrate(0..200, Way::Migrate);
}

#[test]
#[ignore = "it takes minutes"]
fn slow_500_clusters_by_the_whole_list() {
    migrate(0..500, Way::WholeList);
}

#[test]
#[ignore = "it takes minutes"]
fn slow_100_clusters_by_a_check_after_each_step() {
    migrate(0..100, Way::CheckAfterEachStep);
}

/// The model can fail: it shows what the first release's guide did.
#[test]
fn the_old_guide_cuts_clients_off_and_stalls_the_roll() {
    let seeded = Seeded {
        scenario: crate::support::Scenario::parse(
            "kops: 1.36.2, control_plane: 3, shared_vpc: true",
        ),
        history: History::NotBegun,
        raised_kubernetes: None,
        groups_are_denied: false,
    };
    let mut operator = Operator::new(&seeded);
    operator.follow_old_guide(OLD_GUIDE.len());
    let cluster = operator.world.cluster.clone();
    let model = operator.world.model();
    let is_cut_off =
        |harm: &Harm| matches!(harm, Harm::Pause(cause) if cause.contains("does not resolve"));
    assert_eq!(
        model.harms.iter().filter(|harm| is_cut_off(harm)).count(),
        2,
        "{:?}",
        model.harms
    );
    let faults = model.faults(&cluster).join("\n");
    assert_eq!(faults.matches("which is deleted").count(), 3, "{faults}");
    assert_eq!(faults.matches("is cordoned").count(), 1, "{faults}");
}
