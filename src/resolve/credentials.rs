//! Which kinds of credentials the users of a kubeconfig entry have.

use crate::kops::Profile;
use crate::sources::kubeconfig::{Entry, User};

/// Whether some user has no way to sign in but a client certificate.
pub(super) fn needs_client_certificate(entry: &Entry, profile: &Profile) -> bool {
    entry
        .users
        .iter()
        .any(|user| user.has_certificate && !has_other_way(user, profile))
}

pub(super) fn has_other_way(user: &User, profile: &Profile) -> bool {
    user.has_token || (user.has_password && profile.accepts_passwords())
}
