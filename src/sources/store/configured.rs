//! Finds the state store in kops's own settings.

use std::env;
use std::path::Path;

use crate::support::error::{Error, Result};
use crate::support::files::{Encoding, Input, Limit};
use crate::support::yaml::Tree;

/// The store that kops would use without `--state`.
pub(crate) fn configured() -> Result<Option<String>> {
    let from_environment = env::var("KOPS_STATE_STORE").ok();
    if let Some(store) = from_environment.filter(|store| !store.is_empty()) {
        return Ok(Some(store));
    }
    let home = env::home_dir().into_iter();
    home.flat_map(|home| [".kops.yaml", ".kops/config"].map(|name| home.join(name)))
        .filter(|path| path.is_file())
        .find_map(|path| in_file(&path).transpose())
        .transpose()
}

fn in_file(path: &Path) -> Result<Option<String>> {
    let file = Input::file(path);
    let (text, _) = Encoding::decode(file.read(Limit::SMALL)?, &file)?;
    let tree = Tree::parse(&text).map_err(|_| {
        Error::new(
            &file,
            "this file is not valid YAML",
            "Correct it, or pass --state.",
        )
    })?;
    let store = tree.root(&text).and_then(|root| {
        let store = root
            .get("kops_state_store")
            .or(root.get("KOPS_STATE_STORE"));
        store?.value().map(str::to_owned)
    });
    Ok(store)
}
