//! Which CAs are the cluster's, whether all sources speak of one cluster, and so whether to write.
//!
//! A cluster is its CA. A name proves nothing: it survives a rebuild, and recurs in other accounts.

use super::{Client, Context, KnownCas, Pin};
use crate::model::ClusterName;
use crate::observe::OtherName;
use crate::pki::{Certificate, Chain, Distrust, share_authority};

#[derive(Debug)]
pub(crate) struct ClusterCa {
    pub(crate) known: KnownCas,
    /// What a server's certificate is verified with: the store's or the flag's, else an entry's.
    pub(crate) roots: Vec<Certificate>,
    pub(crate) servers: Servers,
    pub(crate) conflicts: Vec<Conflict>,
    pub(crate) permission: Permission,
}

/// Who signed the certificates that the API servers present.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Servers {
    /// No server answered, or no CA is known.
    Unknown,
    Trusted,
    /// At least one still has a certificate from a CA that no longer signs.
    EarlierCa {
        is_distrusted: bool,
    },
    /// Every server is the cluster's, and clients refuse at least one for this other reason.
    Unusable(Distrust),
    /// Some are the cluster's, and some are not.
    PartlyForeign,
    Foreign,
}

/// Two sources that cannot both describe this cluster.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Conflict {
    Name(OtherName),
    SpecName(ClusterName),
    Account {
        terraform: String,
        aws: String,
    },
    Region {
        terraform: String,
        flag: String,
    },
    Vpc {
        cluster: String,
        load_balancer: String,
    },
    /// This holder has another CA than the state store or `--ca-cert`.
    Ca(CaHolder),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CaHolder {
    Terraform,
    Flag,
    /// By its place among the clients.
    Entry(usize),
    Server,
}

/// Whether anything may be written for this cluster. `--allow` has no say in it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Permission {
    Granted,
    Denied(Denial),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Denial {
    Conflict(Conflict),
    /// This client and the cluster share no CA.
    Entry(usize),
    /// The cluster's CA signed a server's certificate, yet no client can accept it.
    Unusable(Distrust),
    /// A server and the cluster share no CA.
    Server,
}

impl ClusterCa {
    /// `chains` are those that the API servers present.
    pub(super) fn of(context: &Context<'_, '_>, clients: &[Client<'_>], chains: &[&Chain]) -> Self {
        let known = context.cas.clone();
        let counts = |client: &Client<'_>| !is_stray_secret(context, client);
        let pinned = clients
            .iter()
            .find(|client| client.pins_a_cluster() && counts(client));
        let roots = if known.origin.is_authoritative() {
            known.trusted.clone()
        } else {
            pinned
                .map(|client| client.entry.cas.clone())
                .unwrap_or_default()
        };
        let servers = servers(context, &roots, chains);
        let mut conflicts = places(context);
        if known.origin.is_authoritative() {
            conflicts.extend(
                other_holders(context, clients, servers)
                    .into_iter()
                    .map(Conflict::Ca),
            );
        }
        let mismatched = clients
            .iter()
            .position(|client| has_another_ca(client) && counts(client));
        let permission = match (conflicts.first(), mismatched, servers) {
            (Some(conflict), ..) => Permission::Denied(Denial::Conflict(conflict.clone())),
            (.., Servers::Unusable(why)) => Permission::Denied(Denial::Unusable(why)),
            (_, Some(client), _) => Permission::Denied(Denial::Entry(client)),
            (
                ..,
                Servers::Foreign
                | Servers::PartlyForeign
                | Servers::EarlierCa {
                    is_distrusted: true,
                },
            ) => Permission::Denied(Denial::Server),
            _ => Permission::Granted,
        };
        Self {
            known,
            roots,
            servers,
            conflicts,
            permission,
        }
    }
}

fn has_another_ca(client: &Client<'_>) -> bool {
    client.distrust_at_api.is_some()
        || (client.pin == Pin::AnotherCluster && client.entry.origin.is_some())
}

/// One of several Secrets has another CA. Only its own repair is refused, so the others go ahead.
fn is_stray_secret(context: &Context<'_, '_>, client: &Client<'_>) -> bool {
    let options = &context.seen.options;
    (options.secrets.len() > 1 || options.sorts_secrets()) && has_another_ca(client)
}

fn servers(context: &Context<'_, '_>, roots: &[Certificate], chains: &[&Chain]) -> Servers {
    if roots.is_empty() || chains.is_empty() {
        return Servers::Unknown;
    }
    let signed_by = |cas: &[Certificate]| {
        chains
            .iter()
            .filter(|chain| chain.path_to(cas, context.now).is_ok())
            .count()
    };
    let (trusted, distrusted) = (signed_by(roots), signed_by(&context.cas.distrusted));
    let by_signing = context
        .cas
        .signing
        .as_ref()
        .map(|ca| signed_by(std::slice::from_ref(ca)));
    let defects: Vec<_> = chains
        .iter()
        .filter_map(|chain| chain.defect(roots, context.now))
        .collect();
    if let Some(why) = defects.first()
        && trusted + distrusted + defects.len() == chains.len()
    {
        Servers::Unusable(*why)
    } else if trusted + distrusted == 0 {
        Servers::Foreign
    } else if trusted + distrusted < chains.len() {
        Servers::PartlyForeign
    } else if by_signing.is_some_and(|count| count < chains.len()) {
        Servers::EarlierCa {
            is_distrusted: trusted < chains.len(),
        }
    } else {
        Servers::Trusted
    }
}

/// Whatever has another CA than the store or `--ca-cert`, unless the server shows who is right.
fn other_holders(
    context: &Context<'_, '_>,
    clients: &[Client<'_>],
    servers: Servers,
) -> Vec<CaHolder> {
    let (records, known) = (&context.seen.records, context.cas);
    let is_other = |cas: &[Certificate]| {
        !cas.is_empty()
            && !share_authority(cas, &known.trusted)
            && !share_authority(cas, &known.distrusted)
    };
    let mut holders = Vec::new();
    if records.renders().any(|render| is_other(&render.cas)) {
        holders.push(CaHolder::Terraform);
    }
    if is_other(&records.given_cas) {
        holders.push(CaHolder::Flag);
    }
    let mut blames_an_entry = false;
    for (index, client) in clients.iter().enumerate() {
        if is_stray_secret(context, client) {
            continue;
        }
        let is_ours = |chain: &Chain| chain.path_to(&known.trusted, context.now).is_ok();
        let is_rebuilt = servers == Servers::Trusted && client.chains().iter().all(is_ours);
        if client.pin == Pin::AnotherCluster && client.entry.origin.is_some() && !is_rebuilt {
            holders.push(CaHolder::Entry(index));
            blames_an_entry = true;
        }
        blames_an_entry |= client.distrust_at_api.is_some();
    }
    let api_probes = context.seen.api_probes.iter().map(AsRef::as_ref);
    let is_at_api = !super::chains::of_api_servers(api_probes, context).is_empty();
    if servers == Servers::Foreign && is_at_api && !blames_an_entry {
        holders.push(CaHolder::Server);
    }
    holders
}

/// Disagreements on the name, account, region or VPC.
fn places(context: &Context<'_, '_>) -> Vec<Conflict> {
    fn differing(one: Option<&String>, other: Option<&String>) -> Option<(String, String)> {
        (one? != other?).then(|| one.cloned().zip(other.cloned()))?
    }
    let (records, endpoint) = (&context.seen.records, context.endpoint);
    let terraform = records.terraform.read();
    let in_store = records
        .store
        .read()
        .and_then(|view| view.spec.as_ref()?.name.clone());
    let accounts = differing(
        terraform.and_then(|terraform| terraform.account.as_ref()),
        records.aws.read().and_then(|aws| aws.account.as_ref()),
    );
    let regions = differing(
        terraform.and_then(|terraform| terraform.region.as_ref()),
        context.seen.options.region.as_ref(),
    );
    // The same DNS name is the same load balancer, whatever else is recorded.
    let recorded = endpoint.recorded().map(|one| &one.host);
    let live = endpoint.live().filter(|live| Some(&live.host) != recorded);
    let in_spec = context
        .profile
        .spec
        .as_ref()
        .and_then(|spec| spec.vpc.as_ref());
    let vpcs = differing(
        terraform
            .and_then(|terraform| terraform.vpc.as_ref())
            .or(in_spec),
        live.and_then(|live| live.vpc.as_ref()),
    );
    [
        records.other_name.clone().map(Conflict::Name),
        in_store
            .filter(|name| *name != records.name)
            .map(Conflict::SpecName),
        accounts.map(|(terraform, aws)| Conflict::Account { terraform, aws }),
        regions.map(|(terraform, flag)| Conflict::Region { terraform, flag }),
        vpcs.map(|(cluster, load_balancer)| Conflict::Vpc {
            cluster,
            load_balancer,
        }),
    ]
    .into_iter()
    .flatten()
    .collect()
}

#[cfg(test)]
mod tests;
