use super::{stage_of, way_back_of};
use crate::model::ClassicStage::{Delete, Detach, Keep, Switch};
use crate::model::{AutoScalingGroup, Class, Host};
use crate::sources::terraform::{Balancer, Change, Group, TerraformPlan};

/// What exists, in words: `classic`, `nlb`, `listed`, `targets`, and `to-classic` or `to-nlb` for the
/// DNS record. With `?`, only the apply tells what the group lists, and with `gone` there is no group.
fn plan(before: &str, after: &str) -> TerraformPlan {
    fn change<T>(
        sides: [&str; 2],
        value: impl Fn(&dyn Fn(&str) -> bool) -> Option<T>,
    ) -> Vec<Change<T>> {
        let [before, after] =
            sides.map(|side| value(&|word| side.split(' ').any(|one| one == word)));
        let exists = before.is_some() || after.is_some();
        Vec::from_iter(exists.then(|| Change {
            address: String::new(),
            before,
            after,
            is_replaced: false,
        }))
    }
    let sides = [before, after];
    let host = |name: &str| format!("{name}.example").parse::<Host>().ok();
    let balancer = |name: &'static str, class| {
        change(sides, |has| {
            has(name).then(|| Balancer {
                class,
                host: host(name),
                ids: vec![name.to_owned()],
                ports: None,
                security_groups: Vec::new(),
            })
        })
    };
    TerraformPlan {
        balancers: [
            balancer("classic", Class::Classic),
            balancer("nlb", Class::Network),
        ]
        .concat(),
        groups: change(sides, |has| {
            let known = AutoScalingGroup {
                name: "a.masters.demo".to_owned(),
                load_balancers: Vec::from_iter(has("listed").then(|| "classic".to_owned())),
                target_groups: Vec::from_iter(has("targets").then(|| "arn".to_owned())),
                ..AutoScalingGroup::default()
            };
            (!has("gone")).then(|| Group {
                known,
                hides_load_balancers: has("?"),
                hides_target_groups: false,
            })
        }),
        aliases: change(sides, |has| {
            let target = ["classic", "nlb"]
                .into_iter()
                .find(|name| has(&format!("to-{name}")));
            Some(target.and_then(host))
        }),
        ..TerraformPlan::default()
    }
}

#[test]
fn the_stage_is_what_the_plan_does() {
    let alone = "classic listed to-classic";
    let kept = "classic nlb listed targets to-classic";
    let switched = "classic nlb listed targets to-nlb";
    let detached = "classic nlb targets to-nlb";
    let finished = "nlb targets to-nlb";
    for (before, after, stage, way_back) in [
        (alone, kept, Some(Keep), None),
        ("classic nlb listed to-classic", kept, Some(Keep), None),
        (kept, switched, Some(Switch), None),
        // The record's new target is not known yet.
        (alone, "classic nlb listed", Some(Switch), None),
        (switched, detached, Some(Detach), None),
        (kept, detached, Some(Detach), None),
        (alone, detached, Some(Detach), None),
        (detached, finished, Some(Delete), None),
        (alone, "nlb listed targets", Some(Delete), None),
        (switched, kept, None, Some(Keep)),
        (detached, switched, None, Some(Switch)),
        (kept, kept, None, None),
        (detached, detached, None, None),
        (kept, "classic nlb ? targets to-classic", None, None),
        (finished, finished, None, None),
        ("gone", finished, None, None),
        (kept, alone, None, None),
        (kept, "gone", None, None),
    ] {
        let plan = plan(before, after);
        assert_eq!(
            (stage_of(&plan), way_back_of(&plan)),
            (stage, way_back),
            "{before} -> {after}"
        );
    }
}
