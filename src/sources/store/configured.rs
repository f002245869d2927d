//! Finds the state store in kops's own settings.

use std::{env, fs};

use crate::support::yaml::Tree;

/// The store that kops would use without `--state`.
pub(crate) fn configured() -> Option<String> {
    let from_file = |name: &str| {
        let text = fs::read_to_string(env::home_dir()?.join(name)).ok()?;
        let tree = Tree::parse(&text).ok()?;
        let root = tree.root(&text)?;
        Some(
            root.get("kops_state_store")
                .or(root.get("KOPS_STATE_STORE"))?
                .value()?
                .to_owned(),
        )
    };
    let from_environment = env::var("KOPS_STATE_STORE")
        .ok()
        .filter(|store| !store.is_empty());
    from_environment.or_else(|| {
        [".kops.yaml", ".kops/config"]
            .into_iter()
            .find_map(from_file)
    })
}
