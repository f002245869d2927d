//! The changes that a user is asked to make with `kops edit cluster`.

use super::spec::DnsType;
use super::version::Version;
use crate::model::San;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum SpecEdit {
    AddNames(Vec<San>),
    AddLoadBalancer,
    UseNlb,
    UseNoDns,
    RemoveAcmCertificate,
    RemoveInternalApi,
    BalanceAcrossZones,
    /// A field, by its path.
    Remove(&'static str),
    KeepClassic,
    /// The type that is applied.
    KeepDns(DnsType),
    KeepKubernetes(Version),
}
