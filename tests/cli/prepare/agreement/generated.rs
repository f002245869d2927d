//! The rule behind the single cases, over seeded folders.

use std::fs;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::{TOFU_LOCK, assert_no_apply, check, override_workers, rename, to_windows_line_ends};
use crate::prepare::running::apply;
use crate::prepare::{FILES, copy_of};
use crate::support::render::{NAME, Seen};
use crate::support::{Ran, Sandbox, Scenario, snapshot, write};

/// What people do to a folder of kops's output, which is at `folder`.
fn change(sandbox: &Sandbox, folder: &str, what: &str) {
    let at = |name: &str| sandbox.path(folder).join(name);
    let replace = |name: &str, from: &str, to: &str| {
        if let Ok(text) = fs::read_to_string(at(name)) {
            write(at(name), text.replace(from, to));
        }
    };
    let overriding = |body| override_workers(sandbox, &format!("{folder}/override.tf"), body);
    match what {
        "prepare" => drop(sandbox.kopsan("prepare")),
        "rename" => drop(fs::rename(at("kubernetes.tf"), at("main.tf"))),
        "edit" => replace("kubernetes.tf", "t3.medium", "t3.large"),
        "wrap" => replace("kubernetes.tf", "filebase64(", "filebase64(\n"),
        "count" => replace("kubernetes.tf", "  image_id", "  count = 1\n  image_id"),
        "licence" => replace("kopsan.tf", "# Generated", "# Ours.\n# Generated"),
        "crlf" => to_windows_line_ends(sandbox, &format!("{folder}/data")),
        "clone" => drop(fs::remove_file(at("kopsan_override.tf"))),
        "foreign" => write(at("kopsan.tf"), "locals {}\n"),
        "hide" => write(at("kopsan.tofu"), ""),
        "override" => overriding("user_data = null"),
        "ignore" => overriding("lifecycle { ignore_changes = [user_data] }"),
        "remote" => write(at("backend.tf"), "terraform {\n  backend \"s3\" {}\n}\n"),
        other => panic!("{other}"),
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 200,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn where_check_advises_prepare_it_ends_the_finding_or_gives_the_same_reason(
        row in select(Scenario::rows()),
        seen in select(&[Seen::Nothing, Seen::Nothing, Seen::NameOnly, Seen::Old][..]),
        shape in select(&["", "", "", "unmanaged", "karpenter", "compressed"][..]),
        (folder, file, text) in select(&[
            ("work", "work/.terraform.lock.hcl", TOFU_LOCK),
            ("work/out/terraform", "work/README", ""),
            ("work/kops", "work/main.tf", "module \"kops\" {\n  source = \"./kops\"\n}\n"),
            ("kops", "work/terragrunt.hcl", "terraform {\n  source = \"../kops\"\n}\n"),
        ][..]),
        is_running: bool,
        changes in prop::collection::vec(select(&[
            "prepare", "prepare", "prepare", "rename", "edit", "wrap", "count", "licence", "crlf",
            "clone", "foreign", "hide", "override", "ignore", "remote",
        ][..]), 0..4),
    ) {
        let mut render = Scenario::row(&row);
        render.managed_files_off = shape == "unmanaged";
        let last = render.groups.last_mut().unwrap();
        last.compress = shape == "compressed";
        if shape == "karpenter" && row.as_str() > "1.34" {
            last.launcher = shape.into();
        }
        let sandbox = Sandbox::new();
        render.write(sandbox.path(folder), seen);
        write(sandbox.path(file), text);
        if is_running {
            let kind = if render.class == "Classic" { "aws_elb" } else { "aws_lb" };
            apply(&sandbox, &render, seen, kind, NAME);
            if folder.ends_with("out/terraform") {
                rename(&sandbox, "work/terraform.tfstate", "work/out/terraform/terraform.tfstate");
            }
        }
        changes.iter().for_each(|what| change(&sandbox, folder, what));

        // Up to a step of kops's, after which the folder is another one.
        let advised = |ran: &Ran| {
            let mut steps = ran.next_steps().into_iter().take_while(|step| !step.starts_with("kops "));
            let is_command = |step: &String| step.starts_with("kopsan prepare") && !step.contains(". ");
            Some(steps.find(is_command)?["kopsan ".len()..].to_owned())
        };
        let before = check(&sandbox);
        if let Some(words) = advised(&before) {
            let ran = sandbox.json(&words);
            if ran.code == 1 {
                let report: serde_json::Value = serde_json::from_str(&ran.stdout).unwrap();
                prop_assert!(before.summaries()[0].contains(report["error"].as_str().unwrap()), "{}", before.stdout);
                assert_no_apply(&before);
            } else {
                let after = check(&sandbox).never_says("prepare-stale");
                prop_assert_eq!(advised(&after), None, "{}", after.stdout);
            }
        }
    }

    /// It also must not panic.
    #[test]
    fn a_damaged_render_never_passes_as_prepared(
        file: prop::sample::Index,
        start: prop::sample::Index,
        length in 0..60_usize,
        new in "[-\n :#\"${}a\u{e9}\u{301}\0]{0,6}",
    ) {
        let sandbox = copy_of("prepare-v1");
        let mut files = Vec::from_iter(snapshot(sandbox.path("work")));
        files.retain(|(path, _)| !FILES.iter().any(|name| path.ends_with(name)));
        let (path, old) = file.get(&files);
        let (mut bytes, start) = (old.clone(), start.index(old.len()));
        bytes.splice(start..old.len().min(start + length), new.bytes());
        prop_assume!(bytes != *old);
        write(path, bytes);
        let ran = sandbox.kopsan("prepare --check");
        prop_assert!([1, 2].contains(&ran.code), "{}", ran.stderr);
    }
}
