//! Takes a step as an operator would. kopsan's commands run, and all others act on the model.

use super::model::{Client, Health, KUBECTL, Model, Roll, Selection, kops, publish, read_folder};
use super::{World, write};

/// Takes a step that must succeed, and waits for what it started. `summary` says what to change in
/// `kops edit cluster`.
#[track_caller]
pub fn play(world: &mut World, command: &str, summary: &str) {
    for command in [command, "wait"] {
        (world.take(command, summary)).unwrap_or_else(|error| panic!("{command}: {error}"));
    }
}

impl World {
    /// A step by hand has an empty command, and `wait` lets some minutes pass. An error is that of a
    /// program that refused or stopped.
    pub fn take(&mut self, command: &str, summary: &str) -> Result<(), String> {
        let mut words = shlex::split(command).unwrap();
        words.retain(|word| !word.starts_with("AWS_PROFILE="));
        let start = Vec::from_iter(words.iter().take(3).map(String::as_str));
        match start[..] {
            [] => self.by_hand(summary),
            ["wait"] => self.change(|world, model| {
                model.let_time_pass(&world.cluster);
                Ok(())
            }),
            ["kopsan", ..] => self.run_kopsan(&words[1..]),
            ["kops", "edit", "cluster"] => self.change(|world, model| {
                kops::edit(&mut world.cluster, summary)?;
                let config = format!("{}/config", world.cluster.name());
                let spec = world.cluster.store().remove(&config).unwrap();
                model.cloud.store.insert(config, spec);
                Ok(())
            }),
            ["kops", "update", "cluster"] => self.change(render),
            ["kops", "export", "kubecfg"] => self.change(|world, model| {
                write(
                    world.kubeconfig_path(),
                    kops::exported(&world.cluster, &model.cloud).kubeconfig(),
                );
                Ok(())
            }),
            ["kops", "rolling-update", "cluster"] => self.roll(Roll::parse(&words), summary),
            ["terraform" | "tofu", "apply", "-refresh-only"] => self.change(|_, model| {
                model.cloud.refresh();
                Ok(())
            }),
            ["terraform" | "tofu", "apply", ..] => self.change(|world, model| {
                // A saved plan is out of date from here on.
                world.cluster.scenario.terraform = None;
                model.apply(&world.cluster, &read_folder(&world.path("work")), &words)
            }),
            ["aws", "elb", "modify-load-balancer-attributes"] => Ok(()),
            [
                "aws",
                "autoscaling",
                "detach-load-balancers" | "detach-load-balancer-target-groups",
            ] => self.change(|world, model| {
                let is_named = |name: &String| words.contains(name);
                let mut groups = model.cloud.groups.iter_mut();
                let group = groups.find(|group| is_named(&group.name));
                let group = group.ok_or("there is no such group")?;
                group.load_balancers.retain(|name| !is_named(name));
                group.target_groups.retain(|arn| !is_named(arn));
                model.cloud.fill_groups(&world.cluster);
                Ok(())
            }),
            ["aws", "elbv2", "delete-load-balancer"] => {
                let mut aws = self.aws.state();
                let found = aws
                    .balancers
                    .iter()
                    .position(|one| words.contains(&one.name));
                aws.balancers
                    .remove(found.ok_or("there is no such load balancer")?);
                Ok(())
            }
            ["kubectl", ..] if words.iter().any(|word| word == "uncordon") => {
                self.change(|_, model| {
                    if !model.is_working(KUBECTL) {
                        return Err("kubectl does not reach the API".into());
                    }
                    model
                        .cloud
                        .instances_mut()
                        .for_each(|one| one.is_cordoned = false);
                    Ok(())
                })
            }
            _ => panic!("{command} is no known step"),
        }
    }

    /// An operator adds `--cloudonly` where the step says when to.
    pub fn roll(&mut self, mut roll: Roll, summary: &str) -> Result<(), String> {
        self.change(|world, model| {
            let is_conditional = summary.contains("if no worker is Ready, add --cloudonly");
            roll.cloud_only |= is_conditional && !model.has_ready_worker(&world.cluster);
            model.roll(&world.cluster, &roll)
        })
    }

    /// Writes the plan of the folder to `~/plan.json`. An error is what stops Terraform.
    pub fn plan(&mut self) -> Result<(), String> {
        let (cluster, files) = (self.cluster.clone(), read_folder(&self.path("work")));
        let plan = self
            .model()
            .cloud
            .plan(&cluster, &files, &Selection::default())?;
        write(self.path("plan.json"), plan.json().to_string());
        Ok(())
    }

    pub fn model(&mut self) -> &mut Model {
        if self.model.is_none() {
            self.change(|_, _| Ok(())).unwrap();
        }
        self.model.as_mut().unwrap()
    }

    /// The scenario says again what runs.
    pub fn forget_model(&mut self) {
        self.model = None;
    }

    fn by_hand(&mut self, summary: &str) -> Result<(), String> {
        self.change(|world, model| {
            if summary.starts_with("Upgrade to kops 1.36") {
                kops::upgrade(&mut world.cluster);
            } else if summary.starts_with("Move every other client") {
                model.move_clients(&world.cluster)?;
            } else if summary.contains("kops delete instancegroup") {
                world.cluster.scenario.api_server_group = false;
            }
            if summary.starts_with("Wait") || summary.contains("minutes to expire") {
                model.let_time_pass(&world.cluster);
            }
            Ok(())
        })
    }

    fn run_kopsan(&mut self, words: &[String]) -> Result<(), String> {
        let line = shlex::try_join(words.iter().map(String::as_str)).unwrap();
        let yes = if words[0] == "fix" { "--yes" } else { "" };
        // The lab installs on real nodes. Here `--via` is played, and the rest of the command runs.
        let own = line
            .replace(" --via ssh", "")
            .replace(" --via pod", "")
            .replace("--wait 15m", "--wait 1ms");
        let run = |world: &mut World, _: &mut Model| {
            let ran = world.kopsan(&format!("{own} {yes}"));
            (ran.code != 1).then_some(()).ok_or(ran.to_string())
        };
        // A wait must do no harm while it lasts, so the command runs at its start and at its end.
        let is_starting = self
            .model()
            .cloud
            .balancers
            .iter()
            .any(|one| one.health < Health::Whole);
        if line.contains("--wait") && is_starting {
            self.change(run)?;
            self.take("wait", "")?;
        }
        self.change(run)?;
        if line.contains("--via ") {
            let names = words.windows(2).filter(|pair| pair[0] == "--san");
            let names = Vec::from_iter(names.map(|pair| pair[1].clone()));
            self.change(|world, model| {
                model.install_certificates(&world.cluster, &names);
                Ok(())
            })?;
        }
        Ok(())
    }

    /// Acts on the model, asks who has lost the API, and shows the result to kopsan.
    pub fn change(
        &mut self,
        act: impl FnOnce(&mut World, &mut Model) -> Result<(), String>,
    ) -> Result<(), String> {
        let mut model = (self.model.take()).unwrap_or_else(|| Model::of(&self.cluster));
        model.cloud.store = self.store();
        let before = model.cloud.clone();
        self.watch(&mut model);
        let result = act(self, &mut model);
        self.watch(&mut model);
        publish(self, &before, &model.cloud);
        self.model = Some(model);
        result
    }

    fn watch(&self, model: &mut Model) {
        let kubeconfig = std::fs::read_to_string(self.kubeconfig_path()).ok();
        let client = kubeconfig.and_then(|text| Client::of_kubeconfig(&self.cluster, &text));
        model.clients.extend(client.map(|client| (KUBECTL, client)));
        model.watch(&self.cluster);
    }
}

fn render(world: &mut World, model: &mut Model) -> Result<(), String> {
    let found = model.cloud.of_class(&world.cluster.scenario.class);
    let found = found.map(|balancer| (balancer.host.clone(), balancer.address.clone()));
    for (path, text) in kops::render(&mut world.cluster, found)? {
        write(world.path("work").join(path), text);
    }
    model.cloud.store.extend(kops::own_files(&world.cluster));
    Ok(())
}
