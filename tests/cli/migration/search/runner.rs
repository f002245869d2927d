//! Runs the real binary on a site and a folder, with one source taken away.

use std::rc::Rc;

use super::site::Site;
use crate::support::aws::query_error;
use crate::support::model::kops::{self, TO_NLB, TO_NO_DNS};
use crate::support::model::{Files, read_folder};
use crate::support::{Cluster, Ran, World, write};

pub const PREPARED: [&str; 2] = ["kopsan.tf", "kopsan_override.tf"];

#[derive(Clone, PartialEq)]
pub struct Folder {
    /// The spec and its render have an NLB.
    pub has_nlb: bool,
    pub prepared: Files,
    /// The last flag that `prepare` got here was `--classic delete`.
    pub is_at_delete: bool,
}

/// The source that a run of kopsan lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Lost {
    Nothing,
    State,
    Groups,
    Aws,
}

pub struct Runner {
    pub world: World,
    /// The cluster, its render and its spec: with a Classic load balancer, and with an NLB.
    pub renders: [(Cluster, Files, Files); 2],
    /// The site that the mocks show, and whether the render on disk has an NLB.
    shown: Option<(Rc<Site>, bool)>,
}

impl Runner {
    pub fn new(scenario: &str) -> Self {
        let world = World::new(&format!(
            "kops: 1.36.2, control_plane: 3, prepared: 'yes', {scenario}"
        ));
        let (classic, mut nlb) = (world.cluster.clone(), world.cluster.clone());
        let dns = if nlb.scenario.is_gossip() {
            TO_NO_DNS
        } else {
            ""
        };
        kops::edit(&mut nlb, &shlex::split(&format!("{TO_NLB} {dns}")).unwrap()).unwrap();
        kops::render(&mut nlb, None).unwrap();
        let renders = [classic, nlb].map(|cluster| {
            let render = cluster.render(&cluster.scenario.as_rendered());
            let mut spec = kops::own_files(&cluster);
            spec.retain(|path, _| path.ends_with("/config"));
            (cluster, render, spec)
        });
        Self {
            world,
            renders,
            shown: None,
        }
    }

    pub fn run(&mut self, site: &Rc<Site>, folder: &Folder, words: &str, lost: Lost) -> Ran {
        let (_, render, spec) = &self.renders[usize::from(folder.has_nlb)];
        let shown = self.shown.replace((Rc::clone(site), folder.has_nlb));
        let world = &mut self.world;
        let work = world.path("work");
        if shown.as_ref().is_none_or(|one| !Rc::ptr_eq(&one.0, site)) {
            world.show(site.model.clone());
        }
        if shown.is_none_or(|one| one.1 != folder.has_nlb) {
            for (path, text) in render {
                write(work.join(path), text);
            }
        }
        spec.iter().for_each(|(path, text)| world.put(path, text));
        for name in PREPARED {
            drop(std::fs::remove_file(work.join(name)));
        }
        for (name, text) in &folder.prepared {
            write(work.join(name), text);
        }
        write(world.kubeconfig_path(), &site.kubeconfig);
        world.aws.state().calls.clear();
        world.aws.script(move |action, _, _| {
            let is_lost = lost == Lost::Aws
                || (lost == Lost::Groups && action == "DescribeAutoScalingGroups");
            is_lost.then(|| query_error(403, "AccessDenied"))
        });
        if lost == Lost::State {
            write(
                work.join("backend.tf"),
                "terraform {\n  backend \"s3\" {}\n}\n",
            );
        }
        let ran = world.kopsan(words);
        drop(std::fs::remove_file(work.join("backend.tf")));
        // The undo journals of earlier runs belong to other states.
        drop(std::fs::remove_dir_all(world.path("home/.local")));
        ran
    }
}

pub fn prepared_in(world: &World) -> Files {
    let mut files = read_folder(&world.path("work"));
    files.retain(|name, _| PREPARED.contains(&name.as_str()));
    files
}
