//! Whether git would leave a file out of a commit. Of git's wildcards only `*` is understood.

use std::path::Path;

use super::config;

/// The line that ignores the file `name` of `folder`, with its place.
pub(super) fn line_for(folder: &Path, name: &str) -> Option<String> {
    let file = folder.canonicalize().ok()?.join(name);
    for folder in file.ancestors().skip(1) {
        let relative = file.strip_prefix(folder).ok()?.to_string_lossy();
        let lists = [".gitignore", ".git/info/exclude"].map(|list| folder.join(list));
        for list in lists.iter().filter(|list| list.is_file()) {
            for line in config::text(list)
                .unwrap_or_default()
                .lines()
                .rev()
                .map(str::trim_end)
            {
                let pattern = line.trim_start_matches('!').trim_start_matches("**/");
                let path = if pattern.contains('/') {
                    &relative
                } else {
                    name
                };
                if matches(pattern.trim_start_matches('/'), path) {
                    return (!line.starts_with('!'))
                        .then(|| format!("`{line}` in {}", list.display()));
                }
            }
        }
        if folder.join(".git").exists() {
            break;
        }
    }
    None
}

fn matches(pattern: &str, path: &str) -> bool {
    let mut parts = pattern.split('*');
    let rest = path.strip_prefix(parts.next().unwrap_or_default());
    let Some(last) = parts.next_back() else {
        return rest == Some("");
    };
    let rest = parts.fold(rest, |rest, part| Some(rest?.split_once(part)?.1));
    rest.is_some_and(|rest| rest.ends_with(last))
}
