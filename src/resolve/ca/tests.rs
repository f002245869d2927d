use super::*;
use crate::resolve::testing::*;

#[test]
fn writing_needs_one_ca_in_the_records_the_entry_and_the_servers() {
    let (own, other) = (&*OWN, &*OTHER);
    let denied = Permission::Denied;
    let conflict = |holder| denied(Denial::Conflict(Conflict::Ca(holder)));
    let table = [
        (
            Some(own),
            own,
            vec![own],
            Servers::Trusted,
            Permission::Granted,
        ),
        (None, own, vec![own], Servers::Trusted, Permission::Granted),
        (
            Some(own),
            own,
            vec![],
            Servers::Unknown,
            Permission::Granted,
        ),
        // The cluster was rebuilt, and the entry is the old one's.
        (
            Some(own),
            other,
            vec![own],
            Servers::Trusted,
            denied(Denial::Entry(0)),
        ),
        (
            Some(own),
            other,
            vec![other],
            Servers::Foreign,
            conflict(CaHolder::Entry(0)),
        ),
        (
            Some(own),
            other,
            vec![],
            Servers::Unknown,
            conflict(CaHolder::Entry(0)),
        ),
        (
            None,
            own,
            vec![other],
            Servers::Foreign,
            denied(Denial::Entry(0)),
        ),
        (
            Some(own),
            own,
            vec![own, other],
            Servers::PartlyForeign,
            denied(Denial::Server),
        ),
    ];
    for (row, (recorded, pinned, signers, servers, permission)) in table.into_iter().enumerate() {
        let mut seen = observation();
        seen.records.aws = in_aws(&[LB]);
        seen.records
            .given_cas
            .extend(recorded.map(|ca| ca.certificate.clone()));
        let leaves: Vec<_> = signers.iter().map(|ca| ca.signs(LB, 2040)).collect();
        add_client(
            &mut seen,
            LB,
            pinned,
            (!leaves.is_empty()).then(|| answered(&leaves)),
        );
        let ca = resolved(&seen).ca;
        assert_eq!(
            (ca.servers, ca.permission),
            (servers, permission),
            "row {row}"
        );
    }
}

#[test]
fn another_name_denies_writing_though_every_ca_agrees() {
    let mut seen = observation();
    add_client(&mut seen, LB, &OWN, Some(answered(&[OWN.signs(LB, 2040)])));
    let other = OtherName::Environment("other.k8s.local".parse().unwrap());
    seen.records.other_name = Some(other.clone());
    assert_eq!(
        resolved(&seen).ca.permission,
        Permission::Denied(Denial::Conflict(Conflict::Name(other)))
    );
}
