//! `inspect`, on the prepared folder that `fixtures/formats/prepare-v1` holds.

use std::fs;
use std::path::{Path, PathBuf};

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use tempfile::TempDir;

use super::{Coverage, Inspection, inspect};

/// A copy of the folder, and the paths of its files.
fn prepared() -> (TempDir, Vec<PathBuf>) {
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/formats/prepare-v1");
    let copy = tempfile::tempdir().unwrap();
    fs::create_dir(copy.path().join("data")).unwrap();
    let mut files = Vec::new();
    for folder in ["", "data"] {
        for entry in fs::read_dir(fixture.join(folder)).unwrap().flatten() {
            if entry.path().is_file() {
                let path = copy.path().join(folder).join(entry.file_name());
                fs::copy(entry.path(), &path).unwrap();
                files.push(path);
            }
        }
    }
    files.sort();
    (copy, files)
}

fn inspected(folder: &TempDir) -> Inspection {
    inspect(folder.path(), &"demo.k8s.local".parse().unwrap())
}

#[test]
fn each_state_of_a_folder_is_told_apart() {
    let (folder, _) = prepared();
    let coverage = || Coverage {
        covered: vec!["control-plane-a".into(), "nodes".into()],
        ..Coverage::default()
    };
    let remove = |name| fs::remove_file(folder.path().join(name)).unwrap();
    assert_eq!(inspected(&folder), Inspection::Prepared(coverage()));
    remove("kopsan_override.tf");
    assert_eq!(inspected(&folder), Inspection::Stale(coverage()));
    remove("kopsan.tf");
    assert_eq!(inspected(&folder), Inspection::Unprepared(coverage()));
    fs::remove_dir_all(folder.path().join("data")).unwrap();
    assert!(matches!(inspected(&folder), Inspection::Refused(_)));
    fs::write(folder.path().join("kubernetes.tf"), "locals {}").unwrap();
    assert_eq!(inspected(&folder), Inspection::NotNeeded);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 300,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    /// It also must not panic.
    #[test]
    fn a_damaged_render_never_passes_as_prepared(
        file: Index,
        start: Index,
        length in 0..60_usize,
        new in "[-\n :#\"${}a\u{e9}\u{301}\0]{0,6}",
    ) {
        let (folder, mut files) = prepared();
        files.retain(|path| !path.file_name().unwrap().to_string_lossy().starts_with("kopsan"));
        let path = file.get(&files);
        let old = fs::read(path).unwrap();
        let mut bytes = old.clone();
        let start = start.index(old.len());
        bytes.splice(start..old.len().min(start + length), new.bytes());
        prop_assume!(bytes != old);
        fs::write(path, bytes).unwrap();
        prop_assert!(!matches!(inspected(&folder), Inspection::Prepared(_)));
    }
}
