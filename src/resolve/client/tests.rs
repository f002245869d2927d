use super::*;
use crate::resolve::testing::*;
use crate::sources::probe::{ProbeOutcome, Unreachable};

#[test]
fn the_verdict_is_the_first_thing_that_goes_wrong() {
    use Verdict::{Fails, NotTested, Works};
    let meets = |ca: &Ca, name, year| Some(answered(&[ca.signs(name, year)]));
    let table = [
        (LB, meets(&OWN, LB, 2040), Works),
        (LB, None, NotTested),
        ("api.demo.k8s.local", None, Fails(Failure::Unresolvable)),
        (OLD_LB, None, Fails(Failure::Unresolvable)),
        (
            LB,
            Some(ProbeOutcome::Unresolvable(String::new())),
            Fails(Failure::Unresolvable),
        ),
        (
            LB,
            Some(ProbeOutcome::Placeholder),
            Fails(Failure::Unreachable),
        ),
        (
            LB,
            Some(ProbeOutcome::Unreachable(
                Unreachable::Closed,
                String::new(),
            )),
            Fails(Failure::Unreachable),
        ),
        (LB, meets(&OTHER, OLD_LB, 2020), Fails(Failure::WrongCa)),
        (LB, meets(&OWN, OLD_LB, 2020), Fails(Failure::WrongName)),
        (LB, meets(&OWN, LB, 2020), Fails(Failure::Expired)),
    ];
    for (row, (host, outcome, verdict)) in table.into_iter().enumerate() {
        let mut seen = observation();
        seen.records.aws = in_aws(&[LB]);
        add_client(&mut seen, host, &OWN, outcome);
        assert_eq!(resolved(&seen).clients[0].verdict, verdict, "row {row}");
    }
}
