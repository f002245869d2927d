//! kops's keysets: their ids, `keyset.yaml`, and the CA key inside one.

use std::collections::BTreeMap;
use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine};
use time::OffsetDateTime;
use x509_parser::num_bigint::BigUint;
use zeroize::Zeroizing;

use super::backend::{Object, Store};
use crate::pki::{CaKey, Certificate, random_serial};
use crate::support::error::{Error, Result};
use crate::support::yaml::{self, Node, Reversal, Tree};

pub(super) const BUNDLE: &str = "keyset.yaml";
/// The CA's keyset from kops 1.22, and before. An upgraded cluster may keep the old name.
pub(super) const CA_KEYSETS: [&str; 2] = ["kubernetes-ca", "ca"];

/// A decimal number. The largest in a keyset is its primary, unless `primaryId` says otherwise.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Id(BigUint);

impl Id {
    pub(super) fn parse(text: &str) -> Option<Self> {
        let is_decimal = text.len() <= 64 && text.bytes().all(|byte| byte.is_ascii_digit());
        if !is_decimal {
            return None;
        }
        BigUint::parse_bytes(text.as_bytes(), 10).map(Self)
    }

    /// As kops makes one: the time in nanoseconds, then 32 random bits. A wholly random id would
    /// outrank every certificate that kops issues later.
    pub(super) fn after(highest: &Self, now: OffsetDateTime) -> Result<Self, String> {
        let random = BigUint::from_bytes_be(&random_serial()?[..4]);
        let timed = (BigUint::from(now.unix_timestamp_nanos().unsigned_abs()) << 32_u8) + random;
        Ok(Self(timed.max(&highest.0 + 1_u8)))
    }

    /// A stored certificate's serial number is its id.
    pub(super) fn serial(&self) -> Vec<u8> {
        self.0.to_bytes_be()
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A parsed `keyset.yaml`. Key material stays in the object's own buffer, which is wiped.
pub(super) struct Bundle {
    pub(super) object: Object,
    tree: Tree,
}

pub(super) struct Item<'a> {
    pub(super) id: Id,
    node: Node<'a>,
}

impl Bundle {
    pub(super) async fn read(store: &Store, folder: &str) -> Result<Option<Self>> {
        let Some(object) = store.get(&format!("{folder}/{BUNDLE}")).await? else {
            return Ok(None);
        };
        let tree = Tree::parse(object.text()?).map_err(|cause| object.damaged(cause))?;
        let bundle = Self { object, tree };
        if bundle.spec("keys").is_some_and(Node::is_sequence) {
            return Ok(Some(bundle));
        }
        Err(bundle.object.damaged("it has no spec.keys"))
    }

    fn spec(&self, key: &str) -> Option<Node<'_>> {
        self.tree
            .root(self.object.text().ok()?)?
            .get("spec")?
            .get(key)
    }

    /// The items with a numeric id, the primary first.
    pub(super) fn items(&self) -> Vec<Item<'_>> {
        let item = |node: Node<'_>| Id::parse(node.get("id")?.value()?);
        let nodes = self.spec("keys").into_iter().flat_map(Node::items);
        let mut items: Vec<_> = nodes
            .filter_map(|node| {
                Some(Item {
                    id: item(node)?,
                    node,
                })
            })
            .collect();
        let primary = self.spec("primaryId").and_then(|id| Id::parse(id.value()?));
        items.sort_by_key(|item| {
            (
                item.is_trusted(),
                Some(&item.id) == primary.as_ref(),
                item.id.clone(),
            )
        });
        items.reverse();
        items
    }

    pub(super) fn certificates(&self) -> Result<BTreeMap<Id, Certificate>> {
        let parse = |item: Item<'_>| match item.certificate() {
            Some(certificate) => Ok((item.id, certificate)),
            None => Err(self
                .object
                .damaged(format!("item {} holds no certificate", item.id))),
        };
        self.items().into_iter().map(parse).collect()
    }

    /// The text with one more certificate, and the way back. Every other byte stays.
    pub(super) fn with(&self, id: &Id, pem: &str) -> Result<(String, Reversal)> {
        let (id, material) = (id.to_string(), BASE64_STANDARD.encode(pem));
        let append = || {
            let keys = self.spec("keys")?;
            let splice = yaml::append(keys, &[("id", &id), ("publicMaterial", &material)])?;
            let (text, reversal) = yaml::apply(self.object.text().ok()?, vec![splice])?;
            let tree = Tree::parse(&text).ok()?;
            let spec = tree.root(&text)?.get("spec")?;
            let items: Vec<_> = spec.get("keys")?.items().collect();
            let (added, kept) = items.split_last()?;
            let is_right = kept.len() == keys.items().count()
                && keys.items().zip(kept).all(|(old, new)| old.same(*new))
                && added.get("id")?.value()? == id
                && added.get("publicMaterial")?.value()? == material;
            is_right.then_some((text, reversal))
        };
        append().ok_or_else(|| {
            self.object
                .damaged("an item cannot be added to its list of keys")
        })
    }
}

impl Item<'_> {
    fn field(&self, key: &str) -> Option<&str> {
        self.node
            .get(key)
            .filter(|value| !value.is_null())?
            .value()
            .filter(|text| !text.is_empty())
    }

    pub(super) fn is_trusted(&self) -> bool {
        self.field("distrustTimestamp").is_none()
    }

    pub(super) fn has_key(&self) -> bool {
        self.field("privateMaterial").is_some()
    }

    pub(super) fn certificate(&self) -> Option<Certificate> {
        let pem = BASE64_STANDARD.decode(self.field("publicMaterial")?).ok()?;
        Certificate::all_in(&pem).into_iter().next()
    }

    fn key(&self) -> Option<Result<CaKey, String>> {
        let material = self.field("privateMaterial")?;
        let mut pem = Zeroizing::new(Vec::with_capacity(material.len() + 4));
        let decoded = BASE64_STANDARD.decode_vec(material, &mut pem);
        Some(
            decoded
                .map_err(|_| "it is not base64".to_owned())
                .and_then(|()| CaKey::from_pem(&pem)),
        )
    }
}

/// Loads the key of one CA from a key store (`<cluster>/pki`), in any of kops's three formats.
pub(crate) async fn ca_key(keys: &Store, ca: &Certificate) -> Result<CaKey> {
    let refuse = |cause: &str| {
        let remedy = "Pass the key of the CA that signed the certificate with --ca-key.";
        Error::new(keys.location.join("private"), cause, remedy)
    };
    let mut cause = "this state store holds no CA key".to_owned();
    let mut try_key = |key: Result<CaKey, String>| match key {
        Ok(key) if key.belongs_to(ca) => Some(key),
        Ok(_) => {
            cause = format!(
                "the CA key there does not match the CA certificate ({})",
                ca.subject
            );
            None
        }
        Err(why) => {
            cause = format!("the CA key there cannot be used: {why}");
            None
        }
    };
    for keyset in CA_KEYSETS {
        let Some(bundle) = Bundle::read(keys, &format!("private/{keyset}")).await? else {
            continue;
        };
        let items = bundle.items();
        let is_this_ca = |item: &&Item<'_>| {
            item.certificate()
                .is_some_and(|own| own.is_same_authority(ca))
        };
        if items
            .iter()
            .find(is_this_ca)
            .is_some_and(|item| !item.is_trusted())
        {
            return Err(refuse(
                "the CA that signed the certificate has been distrusted",
            ));
        }
        let trusted = items.iter().filter(|item| item.is_trusted());
        if let Some(key) = trusted.filter_map(Item::key).find_map(&mut try_key) {
            return Ok(key);
        }
    }
    for name in keys
        .list("private/ca")
        .await?
        .iter()
        .filter(|name| name.ends_with(".key"))
    {
        let file = keys.get(&format!("private/ca/{name}")).await?;
        if let Some(key) = file.and_then(|file| try_key(CaKey::from_pem(&file.bytes))) {
            return Ok(key);
        }
    }
    Err(refuse(&cause))
}
