//! Seeded clusters of the model leave gossip and a Classic load balancer by the steps that `check`
//! prints. `KOPSAN_SEEDS=7,12` runs only those seeds, and prints each step.

mod operator;
mod points;
mod seeds;
mod too_early;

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

#[test]
fn by_the_whole_list() {
    migrate(0..30, Way::WholeList);
}

#[test]
fn by_a_check_after_each_step() {
    migrate((0..8).chain([39]), Way::CheckAfterEachStep);
}

/// Each needs a step, or an order of steps, that none of the first 30 does.
#[test]
fn rare_clusters_by_the_whole_list() {
    migrate([38, 39, 56, 63, 69, 87, 144, 148], Way::WholeList);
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
