//! Whether the users of a kubeconfig entry have credentials that this cluster would take.

use super::credentials::has_other_way;
use super::{Context, KnownCas};
use crate::model::{ApiReply, PluginDefect};
use crate::observe::ProbedEntry;
use crate::pki::Certificate;
use crate::sources::kubeconfig::{Entry, User};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum SignIn {
    /// Nothing speaks against it.
    Plausible,
    NoCredentials,
    /// The user has only a password, which this Kubernetes does not take.
    OnlyPassword,
    /// This user's certificate is from a CA that the cluster no longer trusts.
    Untrusted(String),
    /// The user's certificate is from a new CA that has not reached the API servers.
    NotTrustedYet,
    /// kubectl refuses this user's exec plugin.
    BadPlugin(String, PluginDefect),
    /// The API answered this user with 401, and nothing above explains that.
    Refused(String),
}

pub(super) fn sign_in(seen: &ProbedEntry, pins_cluster: bool, context: &Context<'_, '_>) -> SignIn {
    match (
        by_kubeconfig(&seen.entry, pins_cluster, context),
        seen.asked.read(),
    ) {
        (SignIn::Plausible, Some(asked)) if matches!(asked.reply, ApiReply::Unauthorized) => {
            SignIn::Refused(asked.user.clone())
        }
        (sign_in, _) => sign_in,
    }
}

/// The user of the current context decides, or else the best of the entry's users.
fn by_kubeconfig(entry: &Entry, pins_cluster: bool, context: &Context<'_, '_>) -> SignIn {
    let by_credentials = |user: &User| match &user.certificate {
        _ if has_other_way(user, context.profile) => SignIn::Plausible,
        Some(certificate) if pins_cluster => by_issuer(user, certificate, context.cas),
        _ if user.has_certificate => SignIn::Plausible,
        _ if user.has_password => SignIn::OnlyPassword,
        _ => SignIn::NoCredentials,
    };
    let of_user = |user: &User| match user.plugin_defect {
        Some(defect) => SignIn::BadPlugin(user.name.clone(), defect),
        None => by_credentials(user),
    };
    if let Some(current) = entry.users.iter().find(|user| user.is_current) {
        return of_user(current);
    }
    let all: Vec<_> = entry.users.iter().map(of_user).collect();
    match all.first() {
        Some(first) if !all.contains(&SignIn::Plausible) => first.clone(),
        _ => SignIn::Plausible,
    }
}

fn by_issuer(user: &User, certificate: &Certificate, known: &KnownCas) -> SignIn {
    let is_from = |cas: &[Certificate]| cas.iter().any(|ca| certificate.is_signed_by(ca));
    // The API server may take other client CAs too, but none of those has the name of kops's.
    let has_their_name = known
        .trusted
        .iter()
        .any(|ca| ca.subject == certificate.issuer);
    if is_from(&known.trusted) {
        let has_arrived = known.on_servers.is_empty() || is_from(&known.on_servers);
        if has_arrived {
            SignIn::Plausible
        } else {
            SignIn::NotTrustedYet
        }
    } else if is_from(&known.distrusted) || (known.origin.is_authoritative() && has_their_name) {
        SignIn::Untrusted(user.name.clone())
    } else {
        SignIn::Plausible
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::resolve::testing::*;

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
}
