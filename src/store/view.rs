//! Reads what the state store believes about one cluster.

use futures_util::future::try_join_all;

use super::keyset::{Bundle, CA_KEYSETS};
use super::{Issued, Location, Store};
use crate::aws::Aws;
use crate::error::{Error, Result};
use crate::kops::{Render, Spec, StoreFile};
use crate::model::ClusterName;
use crate::pki::Certificate;

#[derive(Clone, Debug)]
pub(crate) struct View {
    pub(crate) location: Location,
    /// The key store.
    pub(crate) keys: Location,
    pub(crate) spec: Option<Spec>,
    /// What a node that boots now would read.
    pub(crate) render: Render,
    /// The trusted CAs, the primary first where that is known.
    pub(crate) cas: Vec<Certificate>,
    /// Those of `cas` that are known to have no key here.
    pub(crate) keyless: Vec<Certificate>,
    /// The primary API server certificate, up to kops 1.18.
    pub(crate) stored: Option<Certificate>,
    /// Why `stored` is known not to be for the masters' key.
    pub(crate) unpaired: Option<String>,
}

/// How far into `pki/private/` a read may go. Being denied there is never an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Reach {
    /// Only where the CA certificate is nowhere else.
    Public,
    /// Also list the masters' keys.
    Names,
    /// Also see which CAs are trusted and have a key.
    Signers,
}

impl View {
    /// `None` if the store has no such cluster. `region` is a first guess for an outside `keyStore`.
    pub(crate) async fn read(
        store: &Store,
        cluster: &ClusterName,
        reach: Reach,
        aws: Option<&Aws>,
        region: Option<&str>,
    ) -> Result<Option<Self>> {
        let base = store.within(cluster.as_str());
        let (config, mut render) = tokio::try_join!(spec(&base, "config"), render(&base))?;
        let spec = match (config, &render.spec) {
            (Some(config), Some(completed)) => Some(config.completed_by(completed)),
            (config, completed) => config.or(completed.clone()),
        };
        let keys = match spec
            .as_ref()
            .and_then(|spec| spec.outside_key_store.as_ref())
        {
            None => base.within("pki"),
            Some(outside) => {
                let refuse = |cause| {
                    Error::new(
                        "spec.keyStore",
                        cause,
                        "Pass --ca-cert and --ca-key instead.",
                    )
                };
                Store::open(&outside.parse().map_err(refuse)?, aws, region).await?
            }
        };

        let mut cas = std::mem::take(&mut render.cas);
        let mut master = None;
        if !render.has_node_configs {
            let (ca, issued) =
                tokio::try_join!(Issued::read(&keys, "issued/ca"), Issued::master(&keys))?;
            cas = ca.map(Issued::into_certificates).unwrap_or_default();
            // In kops 1.19 and 1.20 `master` is only the service-account key.
            master = issued.filter(|_| {
                render
                    .version
                    .as_ref()
                    .is_none_or(|version| version.minor < 19)
            });
        }
        let mut keyless = Vec::new();
        if cas.is_empty() || (render.has_node_configs && reach == Reach::Signers) {
            for keyset in CA_KEYSETS {
                let Ok(Some(bundle)) = Bundle::read(&keys, &format!("private/{keyset}")).await
                else {
                    continue;
                };
                let trusted: Vec<_> = bundle
                    .items()
                    .into_iter()
                    .filter(|item| item.is_trusted())
                    .collect();
                cas = trusted
                    .iter()
                    .filter_map(|item| item.certificate())
                    .collect();
                keyless = trusted
                    .iter()
                    .filter(|item| !item.has_key())
                    .filter_map(|item| item.certificate())
                    .collect();
                break;
            }
        }
        if spec.is_none() && cas.is_empty() && master.is_none() {
            return Ok(None);
        }
        let unpaired = match &master {
            Some(master) if reach >= Reach::Names => {
                master.unpaired(&keys).await.unwrap_or_default()
            }
            _ => None,
        };
        Ok(Some(Self {
            location: store.location.clone(),
            keys: keys.location,
            spec,
            render,
            cas,
            keyless,
            stored: master.map(|master| master.primary),
            unpaired,
        }))
    }
}

async fn spec(base: &Store, name: &str) -> Result<Option<Spec>> {
    let Some(file) = base.get(name).await? else {
        return Ok(None);
    };
    Spec::parse(file.text()?)
        .map(Some)
        .map_err(|cause| file.damaged(cause))
}

async fn render(base: &Store) -> Result<Render> {
    let (version, completed, configs) = tokio::try_join!(
        base.get("kops-version.txt"),
        base.get("cluster-completed.spec"),
        base.list("igconfig"),
    )?;
    let mut render = Render::default();
    let mut files = vec![
        (StoreFile::Version, version),
        (StoreFile::CompletedSpec, completed),
    ];
    let keys: Vec<_> = configs
        .iter()
        .map(|path| format!("/igconfig/{path}"))
        .collect();
    let mut api: Vec<_> = keys
        .iter()
        .filter_map(|key| Some((&key[1..], StoreFile::of_key(key)?.1)))
        .collect();
    if api.len() > 1 {
        // kops leaves behind the files of deleted groups, and of the role that it renamed in 1.26.
        let groups = base.list("instancegroup").await?;
        let is_renamed = keys
            .iter()
            .any(|key| key.starts_with("/igconfig/control-plane/"));
        api.retain(|(_, file)| match file {
            StoreFile::ApiNodeConfig { role, group } => {
                !(is_renamed && *role == "master")
                    && (groups.is_empty() || groups.iter().any(|one| one == group))
            }
            _ => false,
        });
    }
    let contents = try_join_all(api.iter().map(|(key, _)| base.get(key))).await?;
    files.extend(api.iter().map(|(_, file)| *file).zip(contents));
    for (kind, file) in files {
        if let Some(file) = file {
            render
                .add(kind, file.text()?)
                .map_err(|cause| file.damaged(cause))?;
        }
    }
    if render.spec.is_none() {
        render.spec = spec(base, "cluster.spec").await?;
    }
    Ok(render)
}
