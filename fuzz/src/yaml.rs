//! No edit of a kubeconfig's YAML panics, and every one can be taken back byte for byte.
#![no_main]

mod support {
    /// In place of SHA-256, which would only slow the search.
    pub mod digest {
        #[derive(PartialEq)]
        pub struct Digest(String);

        impl Digest {
            pub fn of(text: &str) -> Self {
                Self(text.to_owned())
            }
        }
    }
}
#[path = "../../src/support/yaml/mod.rs"]
mod yaml;

use support::digest::Digest;
use yaml::{Node, Splice, Tree, Value};

const CHANGES: [(&str, Value<'static>); 4] = [
    ("certificate-authority", Value::Text("")),
    ("insecure-skip-tls-verify", Value::Bool(false)),
    ("server", Value::Text("https://[::1]:443")),
    ("tls-server-name", Value::Text("api.internal.a.k8s.local")),
];

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(tree) = Tree::parse(text) else { return };
    let Some(root) = tree.root(text) else { return };
    let list = root.get("clusters").unwrap_or(root);
    let entries = list.items().take(3).map(|item| item.get("cluster").unwrap_or(item));
    for mapping in entries.chain([root]) {
        let touched = yaml::touched(mapping, CHANGES.iter().map(|(key, _)| *key));
        try_edit(root, text, yaml::detach(root, &touched));
        try_edit(root, text, yaml::set_keys(mapping, &CHANGES).unwrap_or_default());
    }
    try_edit(root, text, Vec::from_iter(yaml::append(list, &[("id", "1")])));
});

fn try_edit(root: Node<'_>, text: &str, splices: Vec<Splice>) {
    let Some((edited, reversal)) = yaml::apply(text, splices) else {
        return;
    };
    assert!(reversal.restore(&edited, &Digest::of(text)).is_some());
    let tree = Tree::parse(&edited);
    if let Some(new) = tree.iter().find_map(|tree| tree.root(&edited)) {
        assert!(root.same(new) || edited != text);
        root.same_but_for(new, &["clusters"]);
    }
}
