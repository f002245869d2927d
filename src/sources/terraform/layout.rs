//! Finds the Terraform in a folder: there, under kops's default `out/terraform`, or by Terragrunt.

use std::path::Path;

use super::contents::{Contents, StateFrom};
use super::syntax::tidy;
use super::{folder, terragrunt};
use crate::model::Program;
use crate::support::error::{Error, Result};

/// Where `kops update cluster --target=terraform` writes without `--out`.
const DEFAULT_OUTPUT: &str = "out/terraform";
const TERRAGRUNT: &str = "Terragrunt";

/// Whether someone who runs kopsan here means the cluster of this folder.
pub(crate) fn looks_like_terraform(path: &Path) -> bool {
    folder::has_configuration(path)
        || terragrunt::is_in(path)
        || [folder::STATE_FILE, folder::WORKSPACES, DEFAULT_OUTPUT]
            .iter()
            .any(|name| path.join(name).exists())
}

/// The program that makes `folder` afresh from a module's source, if it is such a copy.
pub(super) fn overwritten_by(folder: &Path) -> Option<&'static str> {
    let real = folder.canonicalize().ok()?;
    let parts: Vec<_> = real.iter().collect();
    if parts.windows(2).any(|two| two == [".terraform", "modules"]) {
        return Some("`terraform init`");
    }
    parts
        .iter()
        .any(|part| *part == terragrunt::CACHE)
        .then_some(TERRAGRUNT)
}

/// Why a new file in this folder would be lost before it is applied.
pub(super) fn why_lost(folder: &Path) -> Option<Error> {
    let is_lost = |owner: &&str| *owner != TERRAGRUNT || !terragrunt::is_in_hook();
    let owner = overwritten_by(folder).filter(is_lost)?;
    let cause = format!("is a copy that {owner} will overwrite");
    let remedy = "Render and run `kopsan prepare` in the module's source, and commit there.";
    Some(Error::new(folder.display(), cause, remedy))
}

pub(super) fn read(path: &Path, state: StateFrom) -> Result<Contents> {
    let contents = read_workdir(path, state)?;
    let output = tidy(&path.join(DEFAULT_OUTPUT)).to_owned();
    if !contents.has_kops_output() && folder::has_configuration(&output) {
        return read_workdir(&output, state);
    }
    Ok(contents)
}

fn read_workdir(path: &Path, state: StateFrom) -> Result<Contents> {
    if let Some(unit) = terragrunt::Unit::of(path) {
        return unit.read(state);
    }
    let mut contents = folder::read_configuration(&[path])?;
    folder::read_initialization(path, &mut contents);
    if state == StateFrom::Disk {
        folder::read_local_state(path, &mut contents);
    }
    contents.workdir = Some(path.to_owned());
    contents.program = Program::of_folder(path);
    Ok(contents)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::support::files::Input;

    #[test]
    fn each_layout_says_where_to_render_where_to_apply_and_with_what() {
        const OUTPUT: &str = include_str!("../../../fixtures/terraform/hcl1.tf");
        const COPY: &str = "live/.terragrunt-cache/a/b/kops/kubernetes.tf";
        let unit = |source| ("live/terragrunt.hcl", source);
        let local = unit(r#"terraform { source = "${get_terragrunt_dir()}/../modules//kops" }"#);
        let remote =
            unit(r#"terraform { source = "git::https://example.invalid/m.git//kops?ref=v1" }"#);
        let lock = (
            "live/.terraform.lock.hcl",
            r#"provider "registry.opentofu.org/hashicorp/aws" {}"#,
        );
        let tagged = (
            "live/vpc.tf",
            r#"resource "aws_vpc" "a" { tags = { KubernetesCluster = "demo.k8s.local" } }"#,
        );
        let calls = (
            "live/main.tf",
            r#"module "a" { source = "./a" } module "b" { source = "./b" }"#,
        );
        for (files, folder, workdir, program) in [
            (
                vec![("live/kubernetes.tf", OUTPUT)],
                "live",
                "live",
                "terraform",
            ),
            (
                vec![("live/kubernetes.tofu", OUTPUT)],
                "live",
                "live",
                "tofu",
            ),
            (
                vec![("live/kubernetes.tf", OUTPUT), lock],
                "live",
                "live",
                "tofu",
            ),
            (
                vec![("live/out/terraform/kubernetes.tf", OUTPUT), tagged],
                "live/out/terraform",
                "live/out/terraform",
                "terraform",
            ),
            (
                vec![
                    ("live/a/vpc.tf", tagged.1),
                    ("live/b/kubernetes.tf", OUTPUT),
                    calls,
                ],
                "live/b",
                "live",
                "terraform",
            ),
            (
                vec![("live/kubernetes.tf", OUTPUT), (COPY, OUTPUT), unit("")],
                "live",
                "live",
                "terragrunt",
            ),
            (
                vec![
                    ("modules/kops/kubernetes.tf", OUTPUT),
                    (COPY, OUTPUT),
                    local,
                ],
                "live/../modules/kops",
                "live",
                "terragrunt",
            ),
            (
                vec![(COPY, OUTPUT), local],
                "live/../modules/kops",
                "live",
                "terragrunt",
            ),
            (
                vec![(COPY, OUTPUT), remote],
                "live/.terragrunt-cache/a/b/kops",
                "live",
                "terragrunt",
            ),
        ] {
            let root = tempfile::tempdir().unwrap();
            let at = |path: &str| root.path().join(path);
            for (path, text) in &files {
                fs::create_dir_all(at(path).parent().unwrap()).unwrap();
                fs::write(at(path), text).unwrap();
            }
            let found = crate::sources::terraform::read(&Input::File(at("live"))).unwrap();
            let cluster = &found.clusters[0];
            assert_eq!(
                (&cluster.folder, &cluster.workdir),
                (&Some(at(folder)), &Some(at(workdir)))
            );
            assert_eq!(
                cluster.program,
                program.parse::<Program>().unwrap(),
                "{folder}"
            );
            assert!(cluster.declared.is_some(), "{folder}");
        }
    }
}
