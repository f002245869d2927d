//! Reads what the state store holds of one cluster.

use futures_util::future::try_join_all;

use super::backend::Store;
use super::issued::Issued;
use super::keyset::{Bundle, CA_KEYSETS};
use crate::kops::{Render, Spec, StoreFile, Version};
use crate::model::{ClusterName, Location};
use crate::pki::Certificate;
use crate::sources::aws::Aws;
use crate::support::error::{Error, ErrorKind, Result};

#[derive(Clone, Debug)]
pub(crate) struct StoreContents {
    pub(crate) location: Location,
    /// The key store.
    pub(crate) keys: Store,
    /// The user's spec.
    pub(crate) spec: Option<Spec>,
    /// What a new node would read.
    pub(crate) render: Render,
    /// The CAs in public files: the node configurations, or up to kops 1.21 `pki/issued/ca`.
    pub(crate) cas: Vec<Certificate>,
    /// `None` until something calls for it, since the file holds the CA's key too.
    pub(crate) keyset: Option<CaKeyset>,
    /// Set where a run that will sign has been denied the keyset.
    pub(crate) key_denial: Option<Error>,
    /// The primary API server certificate, up to kops 1.18.
    pub(crate) stored: Option<Certificate>,
    /// Why `stored` is known not to be for the API server's key.
    pub(crate) unpaired: Option<String>,
}

/// The certificates in the CA's keyset. No key is parsed.
#[derive(Clone, Debug, Default)]
pub(crate) struct CaKeyset {
    /// The primary first.
    pub(crate) trusted: Vec<Certificate>,
    pub(crate) distrusted: Vec<Certificate>,
    /// The CAs whose key is not in the keyset.
    pub(crate) keyless: Vec<Certificate>,
}

/// What to read beyond the spec, the CA and the API nodes' configurations.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Extras {
    /// The names of the API server's keys. Being denied there is no error.
    pub(crate) key_names: bool,
    pub(crate) worker_configs: bool,
}

impl StoreContents {
    /// `None` if the store has no such cluster. `region` is a first guess for an outside `keyStore`.
    pub(crate) async fn read(
        store: &Store,
        cluster: &ClusterName,
        extras: Extras,
        aws: Option<&Aws>,
        region: Option<&str>,
    ) -> Result<Option<Self>> {
        let base = store.within(cluster.as_str());
        let (config, render) = tokio::try_join!(spec(&base, "config"), render(&base, extras))?;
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

        let mut cas = render.cas.clone();
        let mut master = None;
        if !render.has_node_configs {
            let (ca, issued) =
                tokio::try_join!(Issued::read(&keys, "issued/ca"), Issued::master(&keys))?;
            cas = ca.map(Issued::into_certificates).unwrap_or_default();
            // In kops 1.19 and 1.20 `master` is only the service-account key.
            if render
                .version
                .as_ref()
                .is_none_or(Version::stores_certificate)
            {
                master = issued;
            }
        }
        let mut keyset = None;
        if cas.is_empty() {
            keyset = CaKeyset::read(&keys).await.unwrap_or_default();
        }
        if spec.is_none() && cas.is_empty() && keyset.is_none() && master.is_none() {
            return Ok(None);
        }
        let unpaired = match &master {
            Some(master) if extras.key_names => master.unpaired(&keys).await.unwrap_or_default(),
            _ => None,
        };
        Ok(Some(Self {
            location: store.location.clone(),
            keys,
            spec,
            render,
            cas,
            keyset,
            key_denial: None,
            stored: master.map(|master| master.primary),
            unpaired,
        }))
    }
}

impl CaKeyset {
    /// `None` if there is none, or if it cannot be read. It is an error if each place is denied.
    pub(crate) async fn read(keys: &Store) -> Result<Option<Self>> {
        let mut denials = Vec::new();
        for name in CA_KEYSETS {
            let bundle = match Bundle::read(keys, &format!("private/{name}")).await {
                Ok(Some(bundle)) => bundle,
                Err(error) if error.kind == ErrorKind::Denied => {
                    denials.push(error);
                    continue;
                }
                _ => continue,
            };
            let mut keyset = Self::default();
            for item in bundle.items() {
                let Some(ca) = item.certificate() else {
                    continue;
                };
                if !item.has_key() {
                    keyset.keyless.push(ca.clone());
                }
                if item.is_trusted() {
                    keyset.trusted.push(ca);
                } else {
                    keyset.distrusted.push(ca);
                }
            }
            return Ok(Some(keyset));
        }
        match denials.len() == CA_KEYSETS.len() {
            true => Err(denials.remove(0)),
            false => Ok(None),
        }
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

async fn render(base: &Store, extras: Extras) -> Result<Render> {
    let (version, completed, listed) = tokio::try_join!(
        base.get("kops-version.txt"),
        base.get("cluster-completed.spec"),
        base.list("igconfig"),
    )?;
    let keys: Vec<_> = listed
        .iter()
        .map(|path| format!("/igconfig/{path}"))
        .collect();
    let mut configs = Vec::new();
    for key in &keys {
        if let Some((_, file @ StoreFile::NodeConfig { role, group })) = StoreFile::of_key(key)
            && (role.serves_api() || extras.worker_configs)
        {
            configs.push((&key[1..], group, file));
        }
    }
    if configs.len() > 1 {
        // kops leaves behind the files of deleted groups, and of the role that it renamed in 1.26.
        let groups = base.list("instancegroup").await?;
        let is_renamed = listed.iter().any(|path| path.starts_with("control-plane/"));
        configs.retain(|(key, group, _)| {
            !(is_renamed && key.starts_with("igconfig/master/"))
                && (groups.is_empty() || groups.iter().any(|one| one == group))
        });
    }
    let contents = try_join_all(configs.iter().map(|(key, ..)| base.get(key))).await?;
    let mut files = vec![
        (StoreFile::Version, version),
        (StoreFile::CompletedSpec, completed),
    ];
    files.extend(configs.iter().map(|(.., file)| *file).zip(contents));
    let mut render = Render::default();
    for (kind, file) in files {
        if let Some(file) = file {
            render
                .add(kind, file.text()?, None)
                .map_err(|cause| file.damaged(cause))?;
        }
    }
    if render.spec.is_none() {
        render.spec = spec(base, "cluster.spec").await?;
    }
    Ok(render)
}
