//! How a message refers to a client's entry.

use crate::model::Origin;
use crate::resolve::Client;

pub(super) fn entry_name(client: &Client<'_>) -> String {
    match (&client.entry.origin, client.entry.name.as_str()) {
        (Some(secret @ Origin::Secret(_)), name) => {
            format!("kubeconfig entry {name:?} in {secret}")
        }
        (Some(_), name) => format!("kubeconfig entry {name:?}"),
        (None, "in-cluster") => "the pod's service account".to_owned(),
        (None, _) => "the kubeconfig that kops would export".to_owned(),
    }
}
