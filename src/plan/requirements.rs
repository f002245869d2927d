//! What an API server's certificate must have, and the reissue that gives it that.

use time::OffsetDateTime;

use crate::kops::Inspection;
use crate::model::{Host, San};
use crate::pki::{Certificate, Reissue, Renewal, Validity, VerifiedCertificate};
use crate::resolve::Cluster;

#[derive(Debug)]
pub(crate) struct Requirements {
    names: Vec<San>,
    /// Only a certificate that these signed, and that has `internal_name`, is reissued.
    roots: Vec<Certificate>,
    internal_name: Host,
    renewal: Renewal,
    now: OffsetDateTime,
}

impl Requirements {
    pub(super) fn of(cluster: &Cluster<'_>) -> Self {
        Self {
            names: cluster.served.wanted.clone(),
            roots: cluster.ca.roots.clone(),
            internal_name: cluster.profile.internal_name(),
            renewal: cluster.profile.renewal(),
            now: cluster.now,
        }
    }

    pub(super) fn are_met_by(&self, certificate: &Certificate) -> bool {
        certificate.lacks(&self.names).is_empty()
            && !matches!(
                certificate.validity(self.now),
                Validity::Expiring | Validity::Expired
            )
    }

    /// The error says why the certificate may not be reissued.
    pub(super) fn reissue(&self, certificate: &Certificate) -> Result<Reissue, String> {
        let original = VerifiedCertificate::verify(
            certificate,
            &self.roots,
            Some(&self.internal_name),
            self.now,
        )?;
        Ok(Reissue::new(original, &self.names, self.renewal, self.now))
    }

    /// `None` if the node with this `file` needs nothing, and serves the right certificate already.
    pub(crate) fn reissue_on_node(
        &self,
        file: &Inspection,
        served: &Certificate,
    ) -> Result<Option<Reissue>, String> {
        let leaf = &file.chain.leaf;
        if self.are_met_by(leaf) && self.are_met_by(served) {
            return Ok(None);
        }
        file.require_key_of(served)?;
        let reissue = self.reissue(leaf)?;
        Ok((reissue.changes_anything() || served != leaf).then_some(reissue))
    }
}
