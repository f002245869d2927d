//! One kubeconfig text, accepted or refused as kubectl would.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::lookup::Lookup;
use crate::model::{Fields, Origin};
use crate::support::digest::Digest;
use crate::support::error::{Error, Result};
use crate::support::files::{Encoding, Input, Limit, folder_of};
use crate::support::words::without_password;
use crate::support::yaml::{self, Node, NodeId, Reversal, Scalar, Splice, Tree};

impl Fields {
    pub(super) fn of(cluster: Option<Node<'_>>) -> Self {
        Self {
            server: text(cluster, "server").to_owned(),
            tls_server_name: text(cluster, "tls-server-name").to_owned(),
            insecure_skip_tls_verify: cluster
                .and_then(|cluster| cluster.get("insecure-skip-tls-verify")?.scalar())
                == Some(Scalar::Bool(true)),
            certificate_authority_data: text(cluster, "certificate-authority-data").to_owned(),
            certificate_authority: text(cluster, "certificate-authority").to_owned(),
        }
    }
}

/// One of the three named lists.
#[derive(Clone, Copy)]
pub(super) enum Section {
    Clusters,
    Contexts,
    Users,
}

#[derive(Clone, Copy)]
enum Type {
    Text,
    Bool,
    Base64,
}

impl Section {
    const ALL: [Self; 3] = [Self::Clusters, Self::Contexts, Self::Users];

    /// The list's key, and the key of each item's body.
    fn keys(self) -> (&'static str, &'static str) {
        match self {
            Self::Clusters => ("clusters", "cluster"),
            Self::Contexts => ("contexts", "context"),
            Self::Users => ("users", "user"),
        }
    }

    pub(super) fn body(self, item: Node<'_>) -> Option<Node<'_>> {
        item.get(self.keys().1)
    }

    /// An item's name, and some text fields of its body.
    pub(super) fn texts<'a, const N: usize>(
        self,
        item: Node<'a>,
        keys: [&str; N],
    ) -> (&'a str, [&'a str; N]) {
        let [name, body] = item.get_all(["name", self.keys().1]);
        let values = body.map_or([None; N], |body| body.get_all(keys));
        (as_text(name), values.map(as_text))
    }

    fn check_fields(self, body: Node<'_>) -> Result<(), String> {
        use Type::{Base64, Bool, Text};
        match self {
            Self::Clusters => check_all(
                body,
                [
                    ("server", Text),
                    ("tls-server-name", Text),
                    ("proxy-url", Text),
                    ("certificate-authority", Text),
                    ("certificate-authority-data", Base64),
                    ("insecure-skip-tls-verify", Bool),
                    ("disable-compression", Bool),
                ],
            ),
            Self::Contexts => check_all(
                body,
                [("cluster", Text), ("user", Text), ("namespace", Text)],
            ),
            Self::Users => check_all(
                body,
                [
                    ("client-certificate", Text),
                    ("client-certificate-data", Base64),
                    ("client-key", Text),
                    ("client-key-data", Base64),
                    ("token", Text),
                    ("tokenFile", Text),
                    ("username", Text),
                    ("password", Text),
                ],
            ),
        }
    }
}

/// A kubeconfig that kubectl would load. It holds credentials, so it has no `Debug`.
pub(crate) struct Document {
    pub(crate) origin: Origin,
    pub(crate) text: String,
    pub(crate) encoding: Encoding,
    tree: Tree,
    /// The items of each section.
    by_name: [OnceLock<Lookup<NodeId>>; 3],
}

impl Document {
    pub(crate) fn read(input: &Input) -> Result<Self> {
        let origin = match input {
            Input::Stdin => Origin::Stdin,
            Input::File(path) => {
                Origin::File(std::path::absolute(path).map_err(|error| input.error(&error))?)
            }
        };
        Self::from_bytes(origin, input.read(Limit::KUBECONFIG)?)
    }

    pub(crate) fn from_bytes(origin: Origin, bytes: Vec<u8>) -> Result<Self> {
        let (text, encoding) = Encoding::decode(bytes, &origin)?;
        let refuse = |cause| {
            let remedy = "Correct it, or write a new one with `kops export kubecfg`.";
            Error::new(
                &origin,
                format!("this is not a usable kubeconfig: {cause}"),
                remedy,
            )
        };
        let document = Self::parse(origin.clone(), text, encoding).map_err(refuse)?;
        document.validate().map_err(refuse)?;
        Ok(document)
    }

    /// Another text for the same place, not yet validated.
    pub(crate) fn with_text(&self, text: String) -> Result<Self, String> {
        Self::parse(self.origin.clone(), text, self.encoding)
    }

    /// This document after some splices, not yet validated, and the way back.
    pub(super) fn spliced(&self, splices: Vec<Splice>) -> Option<(Self, Reversal)> {
        let (text, reversal) = yaml::apply(&self.text, splices)?;
        Some((self.with_text(text).ok()?, reversal))
    }

    fn parse(origin: Origin, text: String, encoding: Encoding) -> Result<Self, String> {
        let tree = Tree::parse(&text)?;
        Ok(Self::new(origin, text, encoding, tree))
    }

    fn new(origin: Origin, text: String, encoding: Encoding, tree: Tree) -> Self {
        Self {
            origin,
            text,
            encoding,
            tree,
            by_name: Default::default(),
        }
    }

    pub(crate) fn bytes(&self) -> std::borrow::Cow<'_, [u8]> {
        self.encoding.encode(&self.text)
    }

    /// The repairable fields of the cluster entry called `name`.
    pub(crate) fn fields(&self, name: &str) -> Option<Fields> {
        self.body(Section::Clusters, name).map(Fields::of)
    }

    /// A digest of how the entry called `name` connects, apart from its server and TLS name. It
    /// goes by values, so it stays the same when kubectl rewrites the file for another reason.
    pub(crate) fn settings_digest(&self, name: &str) -> Digest {
        let cluster = self.body(Section::Clusters, name).flatten();
        let compression = cluster.and_then(|cluster| cluster.get("disable-compression")?.scalar());
        let settings = serde_json::json!([
            decode_base64(text(cluster, "certificate-authority-data")).map(Digest::of),
            text(cluster, "certificate-authority"),
            without_password(text(cluster, "proxy-url")),
            compression == Some(Scalar::Bool(true)),
        ]);
        Digest::of(settings.to_string())
    }

    pub(super) fn root(&self) -> Option<Node<'_>> {
        self.tree.root(&self.text)
    }

    pub(super) fn items(&self, section: Section) -> impl Iterator<Item = Node<'_>> {
        self.root()
            .and_then(|root| root.get(section.keys().0))
            .into_iter()
            .flat_map(Node::items)
    }

    /// The body of the item called `name`, if there is such an item. It may have none.
    pub(super) fn body(&self, section: Section, name: &str) -> Option<Option<Node<'_>>> {
        Some(section.body(self.item(section, name)?))
    }

    /// The first item called `name`.
    pub(super) fn item(&self, section: Section, name: &str) -> Option<Node<'_>> {
        let lookup = self.by_name[section as usize].get_or_init(|| {
            Lookup::new(
                self.items(section)
                    .map(|item| (text(Some(item), "name"), item.id())),
            )
        });
        let root = self.root()?;
        let mut candidates = lookup.candidates(name).map(|id| root.at(id));
        candidates.find(|item| text(Some(*item), "name") == name)
    }

    /// Where a path written in this kubeconfig leads. A Secret's author may not name local files.
    pub(super) fn locate(&self, path: &str) -> Option<PathBuf> {
        match &self.origin {
            Origin::File(own) => Some(folder_of(own).join(path)),
            Origin::Stdin => Some(Path::new(path).to_owned()),
            Origin::Secret(_) => None,
        }
    }

    /// kubectl refuses the whole file for these, whichever entry it was going to use.
    fn validate(&self) -> Result<(), String> {
        let Some(root) = self.root().filter(|root| !root.is_null()) else {
            return Ok(());
        };
        expect(root, "the top level", root.is_mapping(), "a mapping")?;
        for (key, allowed) in [("kind", "Config"), ("apiVersion", "v1")] {
            if let Some(value) = root.get(key) {
                expect(
                    value,
                    key,
                    [Some(allowed), Some("")].contains(&value.value()),
                    allowed,
                )?;
            }
        }
        check_all(root, [("current-context", Type::Text)])?;
        for section in Section::ALL {
            let (list, body) = section.keys();
            if let Some(items) = root.get(list) {
                expect(items, list, items.is_sequence(), "a list")?;
            }
            let each = format!("each of {list}");
            for item in self.items(section) {
                expect(item, &each, item.is_mapping(), "a mapping")?;
                let [name, fields] = item.get_all(["name", body]);
                check(name, "name", Type::Text)?;
                let name = as_text(name);
                if let Some(first) = self.item(section, name)
                    && first.id() != item.id()
                {
                    let (first, again) = (first.line(), item.line());
                    return Err(format!(
                        "lines {first} and {again}: duplicate {body} name {name:?}"
                    ));
                }
                if let Some(fields) = fields {
                    expect(fields, body, fields.is_mapping(), "a mapping")?;
                    section.check_fields(fields)?;
                }
            }
        }
        Ok(())
    }
}

/// A text field; empty if it is absent or null, which kubectl does not tell apart.
pub(super) fn text<'a>(mapping: Option<Node<'a>>, key: &str) -> &'a str {
    as_text(mapping.and_then(|mapping| mapping.get(key)))
}

fn as_text(value: Option<Node<'_>>) -> &str {
    match value.and_then(Node::scalar) {
        Some(Scalar::Text(text)) => text,
        _ => "",
    }
}

/// Go's decoder skips line breaks and nothing else.
pub(super) fn decode_base64(text: &str) -> Option<Vec<u8>> {
    let decode = |text: &str| BASE64_STANDARD.decode(text).ok();
    decode(text).or_else(|| decode(&text.replace(['\r', '\n'], "")))
}

fn check_all<const N: usize>(mapping: Node<'_>, fields: [(&str, Type); N]) -> Result<(), String> {
    let values = mapping.get_all(fields.map(|(key, _)| key));
    (values.into_iter().zip(fields)).try_for_each(|(value, (key, kind))| check(value, key, kind))
}

fn check(value: Option<Node<'_>>, key: &str, kind: Type) -> Result<(), String> {
    let Some(value) = value else {
        return Ok(());
    };
    match (kind, value.scalar()) {
        (Type::Text, Some(Scalar::Text(_))) | (Type::Bool, Some(Scalar::Bool(_))) => Ok(()),
        (Type::Base64, Some(Scalar::Text(text))) if decode_base64(text).is_some() => Ok(()),
        (Type::Text, _) => expect(value, key, false, "a string (quote it)"),
        (Type::Bool, _) => expect(value, key, false, "true or false, unquoted"),
        (Type::Base64, _) => expect(value, key, false, "whole, padded base64 without spaces"),
    }
}

fn expect(node: Node<'_>, what: &str, holds: bool, wanted: &str) -> Result<(), String> {
    if holds || node.is_null() {
        return Ok(());
    }
    Err(format!("line {}: {what} must be {wanted}", node.line()))
}
