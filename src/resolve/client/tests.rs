use super::*;
use crate::resolve::testing::*;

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
            Some(Outcome::Unresolvable(String::new())),
            Fails(Failure::Unresolvable),
        ),
        (LB, Some(Outcome::Placeholder), Fails(Failure::Unreachable)),
        (
            LB,
            Some(Outcome::Unreachable(Unreachable::Closed, String::new())),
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

#[test]
fn the_current_user_decides_whether_it_can_sign_in_and_else_the_best() {
    let token = User {
        has_token: true,
        ..User::default()
    };
    let password = User {
        has_password: true,
        ..User::default()
    };
    let current = User {
        is_current: true,
        ..User::default()
    };
    let admin = |ca: &Ca| User {
        has_certificate: true,
        certificate: Some(ca.signs("a", 2040)),
        ..User::default()
    };
    let table = [
        (vec![token.clone()], SignIn::Plausible),
        (vec![User::default()], SignIn::NoCredentials),
        (vec![User::default(), token.clone()], SignIn::Plausible),
        (vec![current, token], SignIn::NoCredentials),
        (vec![password], SignIn::OnlyPassword),
        (vec![admin(&OWN)], SignIn::Plausible),
        (vec![admin(&OTHER)], SignIn::Untrusted(String::new())),
    ];
    for (row, (users, sign_in)) in table.into_iter().enumerate() {
        let mut seen = observation();
        seen.records.given_cas.push(OWN.certificate.clone());
        add_client(&mut seen, LB, &OWN, None);
        seen.clients[0].entry.users = users;
        assert_eq!(resolved(&seen).clients[0].sign_in, sign_in, "row {row}");
    }
}
