//! A Secret by which a controller reaches the cluster. kopsan never creates one.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::api::{ListParams, PostParams};
use kube::{Api, Client, ResourceExt};

use super::access::call;
use crate::model::{Access, Origin, SecretForm, SecretName, SecretOrigin};
use crate::sources::kubeconfig::{ArgoCluster, Document, Kubeconfig};
use crate::support::error::{Error, Result, WriteError};
use crate::support::words::list;

/// Cluster API uses the first. Flux tries both in this order (`runtime/client` in fluxcd/pkg).
const KUBECONFIG_KEYS: [&str; 2] = ["value", "value.yaml"];
const ARGO_CD_LABEL: &str = "argocd.argoproj.io/secret-type";
/// A Secret may have a megabyte.
const PAGE: u32 = 50;
const MOST_PAGES: usize = 1_000;

/// A Secret as it was read. Writing it back succeeds only if nobody else has since.
#[derive(Clone)]
pub(crate) struct KubeconfigSecret {
    pub(crate) origin: SecretOrigin,
    pub(crate) access: Access,
    secret: Secret,
}

impl KubeconfigSecret {
    /// Reads each Secret, and tells its form. `key` is `--secret-key`. One that does not exist is `None`.
    pub(crate) async fn read_all(
        names: &[SecretName],
        key: Option<&str>,
        access: &Access,
        timeout: Duration,
    ) -> Result<Vec<Result<Option<Self>>>> {
        let client = &access.clients(timeout).await?.reads;
        let read = async |name: &SecretName| {
            let Some(secret) = get(client, name, timeout).await? else {
                return Ok(None);
            };
            let origin = SecretOrigin {
                name: name.clone(),
                form: form_of(name, &secret, key)?,
            };
            Ok(Some(Self {
                origin,
                access: access.clone(),
                secret,
            }))
        };
        Ok(join_all(names.iter().map(read)).await)
    }

    /// The Secrets of a namespace that are Argo CD's or hold a kubeconfig.
    pub(crate) async fn list(
        namespace: &str,
        key: Option<&str>,
        access: &Access,
        timeout: Duration,
    ) -> Result<Vec<Self>> {
        let api = Api::<Secret>::namespaced(access.clients(timeout).await?.reads, namespace);
        let subject = format!("the Secrets in {namespace}");
        let of = |secret: Secret| {
            let name = format!("{namespace}/{}", secret.name_any()).parse().ok()?;
            let form = form_of(&name, &secret, key).ok()?;
            let found = Self {
                origin: SecretOrigin { name, form },
                access: access.clone(),
                secret,
            };
            // Many other Secrets have the key `value`.
            let has_context = |document| {
                Kubeconfig::new(vec![Arc::new(document)])
                    .current_context()
                    .is_some()
            };
            (found.origin.form == SecretForm::ArgoCd || found.document().is_ok_and(has_context))
                .then_some(found)
        };
        let mut params = ListParams::default()
            .fields("type!=helm.sh/release.v1")
            .limit(PAGE);
        let mut found = Vec::new();
        for _ in 0..MOST_PAGES {
            let page = call(&subject, timeout, api.list(&params)).await?;
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            found.extend(page.items.into_iter().filter_map(of));
            if params.continue_token.is_none() {
                return Ok(found);
            }
        }
        Err(Error::new(
            subject,
            "the list does not end",
            "Name each Secret.",
        ))
    }

    /// Reads a Secret whose form is known.
    pub(crate) async fn read(
        origin: &SecretOrigin,
        access: &Access,
        timeout: Duration,
    ) -> Result<Option<Self>> {
        let secret = get(&access.clients(timeout).await?.reads, &origin.name, timeout).await?;
        Ok(secret.map(|secret| Self {
            origin: origin.clone(),
            access: access.clone(),
            secret,
        }))
    }

    pub(crate) fn document(&self) -> Result<Document> {
        let origin = Origin::Secret(Box::new(self.origin.clone()));
        match &self.origin.form {
            SecretForm::Kubeconfig(key) => Document::from_bytes(origin, self.value(key)),
            SecretForm::ArgoCd => self.argo_cluster()?.document(origin),
        }
    }

    pub(crate) fn argo_cluster(&self) -> Result<ArgoCluster> {
        let text = |key| {
            String::from_utf8(self.value(key)).map_err(|_| {
                let cause = format!("its key {key:?} is not UTF-8 text");
                Error::new(
                    &self.origin,
                    cause,
                    "Correct it, since Argo CD cannot read it either.",
                )
            })
        };
        let name = Some(text("name")?).filter(|name| !name.is_empty());
        Ok(ArgoCluster {
            name: name.unwrap_or_else(|| self.origin.name.name.clone()),
            server: text("server")?,
            config: text("config")?,
        })
    }

    /// The object that owns it, whose controller may write its own value back.
    pub(crate) fn owner(&self) -> Option<String> {
        let owners = self.secret.owner_references();
        let owner = owners
            .iter()
            .find(|owner| owner.controller == Some(true))
            .or(owners.first())?;
        Some(format!("{} {}", owner.kind, owner.name))
    }

    /// Sets some keys. The update carries the `resourceVersion` that was read.
    pub(crate) async fn write(
        &mut self,
        values: &[(&str, &[u8])],
        timeout: Duration,
    ) -> Result<(), WriteError> {
        // A plugin's token may have expired since the Secret was read.
        let clients = self
            .access
            .clients(timeout)
            .await
            .map_err(WriteError::NotDone)?;
        let mut secret = self.secret.clone();
        let changed = values
            .iter()
            .filter(|(key, value)| self.value(key) != *value);
        let changed = changed.map(|(key, value)| ((*key).to_owned(), ByteString(value.to_vec())));
        secret.data.get_or_insert_default().extend(changed);
        let params = PostParams {
            field_manager: Some("kopsan".to_owned()),
            ..PostParams::default()
        };
        let SecretName { namespace, name } = &self.origin.name;
        let api = Api::namespaced(clients.writes, namespace);
        match call(&self.origin, timeout, api.replace(name, &params, &secret)).await {
            Ok(updated) => self.secret = updated,
            Err(error) if error.is_transient() => return Err(WriteError::Unknown(error)),
            Err(refusal) => return Err(WriteError::NotDone(refusal)),
        }
        Ok(())
    }

    /// Empty if there is no such key.
    fn value(&self, key: &str) -> Vec<u8> {
        let value = self.secret.data.as_ref().and_then(|data| data.get(key));
        value.map(|bytes| bytes.0.clone()).unwrap_or_default()
    }
}

async fn get(client: &Client, name: &SecretName, timeout: Duration) -> Result<Option<Secret>> {
    let api = Api::namespaced(client.clone(), &name.namespace);
    call(format!("Secret {name}"), timeout, api.get_opt(&name.name)).await
}

fn form_of(name: &SecretName, secret: &Secret, named: Option<&str>) -> Result<SecretForm> {
    let keys: Vec<&str> = secret
        .data
        .iter()
        .flatten()
        .map(|(key, _)| key.as_str())
        .collect();
    let is_argo_cd = secret
        .labels()
        .get(ARGO_CD_LABEL)
        .is_some_and(|kind| kind == "cluster");
    let is_there = |key: &&str| keys.contains(key);
    match (
        named.filter(is_there),
        is_argo_cd,
        KUBECONFIG_KEYS.into_iter().find(is_there),
    ) {
        (Some(key), ..) | (None, false, Some(key)) => Ok(SecretForm::Kubeconfig(key.to_owned())),
        (None, true, _) => Ok(SecretForm::ArgoCd),
        (None, false, None) => {
            let tried = list(named.into_iter().chain(KUBECONFIG_KEYS));
            let cause = format!(
                "it has none of the keys {tried}, nor the label {ARGO_CD_LABEL}=cluster; its keys are [{}]",
                list(keys)
            );
            let remedy = "Name the key that holds the kubeconfig with --secret-key.";
            Err(Error::new(format!("Secret {name}"), cause, remedy))
        }
    }
}
