//! The name that kops gives a cluster's API load balancer on AWS (`pkg/truncate/truncate.go`).

use crate::model::{ClusterName, Host};

const BASE32_HEX: &[u8; 32] = b"0123456789abcdefghijklmnopqrstuv";

/// Whether AWS has made `host` from that name. kops before 1.5.2 used only the cluster's first label,
/// which many clusters share, so such a name does not count.
pub(crate) fn is_api_load_balancer_of(cluster: &ClusterName, host: &Host) -> bool {
    let name = host.name().unwrap_or_default();
    let name = name.strip_prefix("dualstack.").unwrap_or(name);
    let name = name.strip_prefix("internal-").unwrap_or(name);
    let rest = name.strip_prefix(&api_load_balancer_name(cluster));
    host.load_balancer_region().is_some() && rest.is_some_and(|rest| rest.starts_with(['-', '.']))
}

fn api_load_balancer_name(cluster: &ClusterName) -> String {
    let whole = format!("api-{}", cluster.as_str().replace('.', "-"));
    // 32-bit FNV-1a, of which kops keeps the first 30 bits.
    let hash = whole.bytes().fold(0x811c_9dc5_u32, |hash, byte| {
        (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193)
    });
    let digit = |index: u32| char::from(BASE32_HEX[(hash >> (27 - 5 * index)) as usize % 32]);
    format!("{whole:.25}-{}", String::from_iter((0..6).map(digit)))
}

#[test]
fn the_names_are_those_in_kops_s_own_output() {
    for (cluster, name) in [
        ("gossip.k8s.local", "api-gossip-k8s-local-t08tb7"),
        ("minimal.example.com", "api-minimal-example-com-gecgf7"),
        ("complex.example.com", "api-complex-example-com-vd3t5n"),
    ] {
        let cluster = cluster.parse().unwrap();
        for (host, is_own) in [
            (format!("{name}-1.us-east-1.elb.amazonaws.com"), true),
            (
                format!("internal-{name}-1.us-east-1.elb.amazonaws.com"),
                true,
            ),
            (format!("{name}-0a1b.elb.us-east-1.amazonaws.com"), true),
            (format!("{name}0-1.us-east-1.elb.amazonaws.com"), false),
            (format!("{name}-1.example.com"), false),
        ] {
            assert_eq!(
                is_api_load_balancer_of(&cluster, &host.parse().unwrap()),
                is_own,
                "{host}"
            );
        }
    }
}
