//! A kubeconfig in a Secret's `value` key, as Cluster API keeps it. A Secret is never created.

use std::time::Duration;

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use kube::api::PostParams;

use super::access::{Access, call, client};
use crate::model::SecretName;
use crate::support::error::{Error, Result, WriteError};

const KEY: &str = "value";

/// A Secret as it was read. Writing it back succeeds only if nobody else has since.
#[derive(Clone)]
pub(crate) struct KubeconfigSecret {
    pub(crate) name: SecretName,
    pub(crate) access: Access,
    secret: Secret,
}

impl KubeconfigSecret {
    pub(crate) async fn read(
        name: &SecretName,
        access: &Access,
        timeout: Duration,
    ) -> Result<Option<Self>> {
        let api = api(name, access, timeout).await?;
        let secret = call(format!("Secret {name}"), timeout, api.get_opt(&name.name)).await?;
        Ok(secret.map(|secret| Self {
            name: name.clone(),
            access: access.clone(),
            secret,
        }))
    }

    pub(crate) fn value(&self) -> Result<Vec<u8>> {
        let value = self.secret.data.as_ref().and_then(|data| data.get(KEY));
        value.map(|bytes| bytes.0.clone()).ok_or_else(|| {
            let remedy = "Keep the kubeconfig under that key, as Cluster API does.";
            Error::new(
                format!("Secret {}", self.name),
                format!("has no key {KEY:?}"),
                remedy,
            )
        })
    }

    /// The object that owns it, whose controller may write its own value back.
    pub(crate) fn owner(&self) -> Option<String> {
        let owners = self.secret.metadata.owner_references.as_deref()?;
        let owner = owners
            .iter()
            .find(|owner| owner.controller == Some(true))
            .or(owners.first())?;
        Some(format!("{} {}", owner.kind, owner.name))
    }

    /// The update carries the `resourceVersion` that was read.
    pub(crate) async fn write(
        &mut self,
        value: &[u8],
        timeout: Duration,
    ) -> Result<(), WriteError> {
        // A plugin's token may have expired since the Secret was read.
        let api = api(&self.name, &self.access, timeout)
            .await
            .map_err(WriteError::NotDone)?;
        let mut secret = self.secret.clone();
        secret
            .data
            .get_or_insert_default()
            .insert(KEY.to_owned(), ByteString(value.to_vec()));
        let params = PostParams {
            field_manager: Some("kopsan".to_owned()),
            ..PostParams::default()
        };
        let update = api.replace(&self.name.name, &params, &secret);
        match call(format!("Secret {}", self.name), timeout, update).await {
            Ok(updated) => self.secret = updated,
            Err(error) if error.is_transient() => return Err(WriteError::Unknown(error)),
            Err(refusal) => return Err(WriteError::NotDone(refusal)),
        }
        Ok(())
    }
}

async fn api(name: &SecretName, access: &Access, timeout: Duration) -> Result<Api<Secret>> {
    let client = client(access.config().await?, timeout).await?;
    Ok(Api::namespaced(client, &name.namespace))
}
