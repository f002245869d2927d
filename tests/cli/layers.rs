//! The order of the layers in `src`, as `docs/architecture.md` gives it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use regex::Regex;

use crate::support::{read, repository};

/// Lowest first.
const LAYERS: [&str; 14] = [
    "support", "model", "pki", "kops", "sources", "observe", "resolve", "diagnose", "plan",
    "advise", "apply", "report", "pipeline", "cli",
];

fn entries(folder: &Path) -> Vec<PathBuf> {
    let all = std::fs::read_dir(folder).unwrap();
    let all = all.map(|entry| entry.unwrap().path());
    all.filter(|path| !stem(path).ends_with("tests") && stem(path) != "testing")
        .collect()
}

fn stem(path: &Path) -> String {
    path.file_stem().unwrap().to_str().unwrap().to_owned()
}

fn files(path: &Path) -> Vec<PathBuf> {
    if path.is_file() {
        return vec![path.to_owned()];
    }
    entries(path).iter().flat_map(|path| files(path)).collect()
}

/// Without comments, strings and unit tests.
fn code(file: &Path) -> String {
    let text = read(file);
    let text = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let prose = Regex::new(r#"(?s)'\\?"'|r#".*?"\#|"(?:[^"\\]|\\.)*"|//[^\n]*"#).unwrap();
    prose.replace_all(text, "").into_owned()
}

/// The names that follow `path::`, alone or in braces.
fn names_under(path: &str, code: &str) -> BTreeSet<String> {
    let uses = Regex::new(&format!(r"(?:^|[^:\w]){path}::(\w+|\{{[^;]*\}})")).unwrap();
    let first_word = Regex::new(r"(?:^|[{,])\s*(\w+)").unwrap();
    let lists = uses.captures_iter(code).map(|found| found[1].to_owned());
    lists
        .flat_map(|list| {
            let words = first_word.captures_iter(&list);
            words.map(|word| word[1].to_owned()).collect::<Vec<_>>()
        })
        .collect()
}

#[test]
fn a_file_imports_only_from_its_own_layer_and_lower_ones() {
    let src = repository("src");
    let mut wrong = Vec::new();
    for folder in entries(&src).iter().filter(|path| path.is_dir()) {
        let rank = LAYERS.iter().position(|layer| *layer == stem(folder));
        let rank = rank.unwrap_or_else(|| panic!("{} is no layer", folder.display()));
        for file in files(folder) {
            let code = code(&file);
            let mut imported = names_under("crate", &code);
            imported.retain(|name| !LAYERS[..=rank].contains(&name.as_str()));
            if stem(folder) != "cli" && !names_under("clap", &code).is_empty() {
                imported.insert("clap".to_owned());
            }
            let sees_conclusions = ["diagnose", "plan", "advise", "report"].contains(&LAYERS[rank]);
            if sees_conclusions {
                let raw = ["Observation", "Observer", "Records"].map(str::to_owned);
                imported.extend(&names_under("crate::observe", &code) & &raw.into());
            }
            wrong.extend(
                imported
                    .iter()
                    .map(|name| format!("{}: {name}", file.display())),
            );
        }
    }
    assert_eq!(wrong, [""; 0]);
}

/// Each match of `pattern` in the code of these layers, with its file.
fn matches(layers: &[&str], pattern: &str) -> Vec<String> {
    let pattern = Regex::new(pattern).unwrap();
    let all = layers
        .iter()
        .flat_map(|layer| files(&repository("src").join(layer)));
    let of_file = |file: PathBuf| {
        let code = code(&file);
        let found = pattern.find_iter(&code);
        Vec::from_iter(found.map(|one| format!("{}: {}", file.display(), one.as_str())))
    };
    all.flat_map(of_file).collect()
}

#[test]
fn only_kops_compares_a_version_with_a_release() {
    let others = Vec::from_iter(LAYERS.into_iter().filter(|layer| *layer != "kops"));
    let comparison = r"minor(\(\))?(\.0)?\s*([<>]=?|[=!]=)\s*[0-9A-Z]\w*";
    assert!(!matches(&["kops"], comparison).is_empty());
    assert_eq!(matches(&others, comparison), [""; 0]);
}

#[test]
fn the_layers_from_resolve_to_advise_do_no_io() {
    let io = r"\b(async|tokio|fs::|env::|process::|File::|now_utc|Instant|is_stream\(|is_file\(|is_dir\(|try_exists|canonicalize)";
    assert!(!matches(&["observe"], io).is_empty());
    assert_eq!(
        matches(&["resolve", "diagnose", "plan", "advise"], io),
        [""; 0]
    );
}

#[test]
fn the_layers_after_resolve_see_no_source_no_probe_and_no_spec() {
    let raw = r"crate::sources|\bProbe(Outcome)?\b|[^:]\bSpec\b|kops::Spec\b|\.(applied_)?spec\b";
    assert!(!matches(&["resolve"], raw).is_empty());
    assert_eq!(
        matches(&["diagnose", "plan", "advise", "report"], raw),
        [""; 0]
    );
    // `resolve` passes on no type of a source under its own name.
    assert_eq!(matches(&["resolve"], r"pub\S* use crate::sources"), [""; 0]);
}

#[test]
fn no_folder_has_an_import_cycle() {
    let mut folders = entries(&repository("src"));
    let mut cycles = Vec::new();
    while let Some(folder) = folders.pop() {
        if folder.is_dir() {
            cycles.extend(
                cycle(imports(&folder)).map(|rest| format!("{}: {rest:?}", folder.display())),
            );
            folders.extend(entries(&folder));
        }
    }
    assert!(cycles.is_empty(), "{}", cycles.join("\n"));
}

type Imports = BTreeMap<String, BTreeSet<String>>;

/// What each module of a folder takes from the others. The folder's own file is `mod`, and a name
/// that it only passes on counts as that of the module which defines it.
fn imports(folder: &Path) -> Imports {
    let own = [folder.join("mod.rs"), folder.with_extension("rs")];
    let own = code(own.iter().find(|file| file.exists()).unwrap());
    let mut children: BTreeSet<_> = entries(folder).iter().map(|path| stem(path)).collect();
    children.remove("mod");
    let mut homes = BTreeMap::new();
    for child in &children {
        homes.insert(child.clone(), child.clone());
        homes.extend(
            names_under(child, &own)
                .into_iter()
                .map(|name| (name, child.clone())),
        );
    }
    let defines = |name: &str| {
        let item = format!(r"(?m)^[a-z() ]*(struct|enum|trait|fn|const|type|static) {name}\b");
        Regex::new(&item).unwrap().is_match(&own)
    };
    let module = folder
        .strip_prefix(repository("src"))
        .unwrap()
        .to_str()
        .unwrap();
    let module = format!("crate::{}", module.replace('/', "::"));

    let mut imports = Imports::new();
    for entry in entries(folder).iter().filter(|path| stem(path) != "mod") {
        for file in files(entry) {
            let depth = file.strip_prefix(folder).unwrap().components().count();
            let up = vec!["super"; depth - usize::from(stem(&file) == "mod")].join("::");
            let code = code(&file);
            let names = &names_under(&up, &code) | &names_under(&module, &code);
            let taken = names.iter().filter_map(|name| match homes.get(name) {
                Some(home) => Some(home.clone()),
                None => defines(name).then(|| "mod".to_owned()),
            });
            let taken = taken.filter(|home| *home != stem(entry));
            imports.entry(stem(entry)).or_default().extend(taken);
        }
    }
    let declarations = Regex::new(r"(?m)^(pub\S* )?(use|mod) [^;]*;").unwrap();
    let body = declarations.replace_all(&own, "");
    let word = Regex::new(r"\w+(::)?").unwrap();
    let used = word.find_iter(&body).filter_map(|word| {
        let name = word.as_str().trim_end_matches(':');
        let is_variable = children.contains(name) && name == word.as_str();
        homes.get(name).filter(|_| !is_variable).cloned()
    });
    imports.insert("mod".to_owned(), used.collect());
    imports
}

/// What is left once every module that is on no cycle has been taken away.
fn cycle(mut imports: Imports) -> Option<Imports> {
    loop {
        let before = imports.clone();
        imports
            .values_mut()
            .for_each(|taken| taken.retain(|name| before.contains_key(name)));
        imports.retain(|name, taken| {
            !taken.is_empty() && before.values().any(|other| other.contains(name))
        });
        if imports == before {
            return Some(imports).filter(|rest| !rest.is_empty());
        }
    }
}
