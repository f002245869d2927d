//! `cert issue`: signs one server certificate into a file, with no cluster in sight.

use std::fs;
use std::path::{Path, PathBuf};

use time::OffsetDateTime;

use super::signer::read_key;
use crate::kops::default_names;
use crate::model::{ClusterName, San};
use crate::pki::{
    Certificate, Reissue, Renewal, VerifiedCertificate, issue_with_new_key, pem_of, random_serial,
};
use crate::support::error::{Error, Result};
use crate::support::files::{Input, Limit, Staged};

/// What `cert issue` was asked for.
pub(crate) struct Issue {
    pub(crate) ca_cert: Input,
    pub(crate) ca_key: Input,
    pub(crate) from: Option<Input>,
    pub(crate) cluster: Option<ClusterName>,
    pub(crate) sans: Vec<San>,
    pub(crate) out: PathBuf,
    pub(crate) key_out: Option<PathBuf>,
}

/// Returns the certificate, and the names that were added.
pub(crate) fn issue(issue: &Issue) -> Result<(Certificate, Vec<San>)> {
    Input::is_one_piped(
        [&issue.ca_cert, &issue.ca_key]
            .into_iter()
            .chain(&issue.from),
    )?;
    let cas = Certificate::read(&issue.ca_cert)?;
    refuse_to_overwrite(issue)?;
    let old = issue
        .from
        .as_ref()
        .map(|from| Certificate::read(from).map(|chain| (from, chain)))
        .transpose()?;
    let key = read_key(&issue.ca_key)?;
    let ca = cas.iter().find(|ca| key.belongs_to(ca)).ok_or_else(|| {
        Error::new(
            &issue.ca_key,
            format!(
                "this key does not match the CA certificate in {}",
                issue.ca_cert
            ),
            "Pass that CA's own key.",
        )
    })?;
    let now = OffsetDateTime::now_utc();
    let unsigned = |cause| Error::new(&issue.ca_cert, cause, "Nothing was written.");
    let stage = |path: &Path, text: &str, mode| {
        Staged::beside(path, text.as_bytes(), mode).map_err(|error| Error::io(path, &error))
    };

    let (chain, added, new_key) = if let Some((from, mut chain)) = old {
        let internal = issue
            .cluster
            .as_ref()
            .map(|cluster| cluster.internal_name());
        let original = VerifiedCertificate::verify(
            &chain[0],
            std::slice::from_ref(ca),
            internal.as_ref(),
            now,
        )
        .map_err(|cause| {
            Error::new(
                from,
                format!("this certificate cannot be reissued: {cause}"),
                "Pass the API server's certificate, and the CA that signed it.",
            )
        })?;
        let reissue = Reissue::new(
            original,
            &San::unique(issue.sans.clone()),
            Renewal::OriginalLifetime,
            now,
        );
        chain[0] = random_serial()
            .and_then(|serial| reissue.sign(&key, &serial, now))
            .map_err(unsigned)?;
        (chain, reissue.added, None)
    } else {
        let names = San::unique(
            issue
                .cluster
                .iter()
                .flat_map(default_names)
                .chain(issue.sans.clone()),
        );
        let (certificate, pem) = issue_with_new_key(&names, ca, &key, now).map_err(unsigned)?;
        (
            vec![certificate],
            issue.sans.clone(),
            issue.key_out.as_deref().zip(Some(pem)),
        )
    };
    let certificate = stage(&issue.out, &pem_of(&chain), 0o644)?;
    if let Some((path, pem)) = new_key {
        stage(path, &pem, 0o600)?
            .create()
            .map_err(|error| Error::io(path, &error))?;
    }
    certificate
        .replace()
        .map_err(|error| Error::io(&issue.out, &error))?;
    Ok((chain[0].clone(), added))
}

/// `--out` may replace a server's certificate, and nothing else. No key is ever replaced.
fn refuse_to_overwrite(issue: &Issue) -> Result<()> {
    let refuse = |path: &Path, cause| {
        Err(Error::new(
            path.display(),
            cause,
            "Nothing was written. Choose another name.",
        ))
    };
    if let Some(key) = &issue.key_out {
        if fs::symlink_metadata(key).is_ok() {
            return refuse(key, "this file already exists");
        }
        if std::path::absolute(key).ok() == std::path::absolute(&issue.out).ok() {
            return refuse(
                key,
                "this file is named for both the certificate and the key",
            );
        }
    }
    let existing = zeroize::Zeroizing::new(if issue.out.is_file() {
        Input::file(&issue.out).read(Limit::SMALL)?
    } else {
        Vec::new()
    });
    let is_leaf = Certificate::all_in(&existing)
        .first()
        .is_some_and(|first| first.is_ca != Some(true));
    if !existing.is_empty()
        && (!is_leaf || existing.windows(11).any(|words| words == b"PRIVATE KEY"))
    {
        return refuse(
            &issue.out,
            "this file exists and holds something other than a server's certificate",
        );
    }
    Ok(())
}
