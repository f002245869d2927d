use std::sync::Arc;

use super::*;
use crate::resolve::testing::*;

#[test]
fn the_flag_outranks_aws_which_outranks_the_state() {
    let at = |host: &str, port, origin| Api::At {
        address: Address {
            host: host.parse().unwrap(),
            port,
        },
        origin,
    };
    let flag = |has_port| AddressOrigin::Flag { has_port };
    for (endpoint, aws, state, expected) in [
        (None, None, None, Api::Unknown),
        (
            None,
            None,
            Some(Some(LB)),
            at(LB, 443, AddressOrigin::TerraformState),
        ),
        (
            None,
            Some(&[LB][..]),
            Some(Some(OLD_LB)),
            at(LB, 443, AddressOrigin::Aws),
        ),
        (
            Some("a.example"),
            Some(&[LB]),
            None,
            at("a.example", 443, flag(false)),
        ),
        (
            Some("a.example:6443"),
            None,
            None,
            at("a.example", 6443, flag(true)),
        ),
        (None, Some(&[LB, OLD_LB]), Some(Some(LB)), Api::Ambiguous),
        (None, Some(&[]), Some(Some(LB)), Api::NotFound),
        (None, None, Some(None), Api::NotFound),
    ] {
        let mut seen = observation();
        Arc::make_mut(&mut seen.options).endpoint =
            endpoint.map(|text: &str| text.parse().unwrap());
        if let Some(hosts) = aws {
            seen.records.aws = in_aws(hosts);
        }
        if let Some(host) = state {
            seen.records.terraform = in_state(host, &[]);
        }
        assert_eq!(
            resolved(&seen).endpoint.api,
            expected,
            "{endpoint:?} {aws:?} {state:?}"
        );
    }
}

#[test]
fn the_port_passes_tls_through_where_one_does() {
    for (listeners, port, acm_port) in [
        (&[(443, "TCP"), (3988, "TCP")][..], 443, None),
        (
            &[(443, "TLS"), (8443, "TCP"), (3988, "TCP")],
            8443,
            Some(443),
        ),
        (&[(443, "TLS"), (22, "TCP")], 443, Some(443)),
    ] {
        let mut seen = observation();
        seen.records.aws = in_aws(&[LB]);
        if let crate::observe::Source::Read(listing) = &mut seen.records.aws {
            let listener = |&(port, protocol): &(i64, &str)| Listener::new(port, protocol).unwrap();
            listing.load_balancers[0].listeners = listeners.iter().map(listener).collect();
        }
        let endpoint = resolved(&seen).endpoint;
        assert_eq!(
            (endpoint.address().unwrap().port, endpoint.acm_port()),
            (port, acm_port)
        );
    }
}
