//! The dates of the server's, the CA's and the client's certificates.

use super::{Evidence, Findings};
use crate::model::FindingId::{CertExpired, CertExpiring};
use crate::model::Severity;
use crate::pki::{Certificate, Chain, Validity};
use crate::words::moment;

const ROTATE: &str = "A CA cannot be renewed here: rotate it with kops, or export the kubeconfig again if that is done.";

pub(super) fn check(evidence: &Evidence<'_>, findings: &mut Findings) {
    let mut judge = |what: &str, certificate: &Certificate, remedy: &str| {
        let go = "x509: certificate has expired or is not yet valid";
        let (start, end) = (
            moment(certificate.not_before),
            moment(certificate.not_after),
        );
        match certificate.validity(evidence.now) {
            Validity::Good => {}
            Validity::Expiring => findings.raise(
                CertExpiring,
                Severity::Warning,
                format!("{what} expires at {end}"),
                remedy,
            ),
            Validity::Expired => findings.error(
                CertExpired,
                format!("{what} expired at {end} ({go})"),
                remedy,
            ),
            Validity::NotYet => {
                findings.error(
                    CertExpired,
                    format!("{what} is not valid until {start} ({go})"),
                    "Check this machine's clock.",
                );
            }
        }
    };

    let stored = evidence.records.stored().cloned().map(Chain::from);
    let mut of_the_api = evidence.served();
    let which = if of_the_api.is_empty() {
        "the stored server certificate"
    } else {
        "the server certificate"
    };
    if of_the_api.is_empty() {
        of_the_api.extend(&stored);
    }
    let replace = match evidence.records.profile.stores_certificate {
        true => "",
        false => {
            "\nThat buys 30 days: the node's other certificates expire too, so replace the node."
        }
    };
    let renew = format!(
        "Renew it on the running nodes (or --via ssm):\n{}{replace}",
        evidence.command("fix", "--via ssh")
    );
    for chain in &of_the_api {
        judge(which, &chain.leaf, &renew);
    }

    for client in &evidence.clients {
        let roots = client.trust.roots();
        let met = if client.chains().is_empty() {
            of_the_api.clone()
        } else {
            client.chains().iter().collect()
        };
        for chain in &met {
            if !of_the_api.iter().any(|known| known.leaf == chain.leaf) {
                match evidence.is_api_server(&chain.leaf) {
                    true => judge("the server certificate", &chain.leaf, &renew),
                    false => judge(
                        "the server certificate in front of the API",
                        &chain.leaf,
                        "Renew it where it was issued, such as ACM.",
                    ),
                }
            }
            // Only the CA that verifies counts: a bundle may keep an old one beside it.
            for ca in chain.path_to(roots, evidence.now).iter().flatten().skip(1) {
                judge(&format!("the CA certificate ({})", ca.subject), ca, ROTATE);
            }
        }
        if let Some(ca) = client
            .entry
            .cas
            .iter()
            .max_by_key(|ca| ca.not_after)
            .filter(|_| met.is_empty())
        {
            judge(&format!("the CA certificate ({})", ca.subject), ca, ROTATE);
        }
        for (user, certificate) in &client.entry.client_certificates {
            let remedy = format!("Get a new one:\n{}", evidence.export_command());
            judge(
                &format!("the client certificate of user {user:?}"),
                certificate,
                &remedy,
            );
        }
    }
}
