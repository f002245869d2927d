//! Takes a step as an operator would. kopsan's commands run, and all others act on the model.

use super::model::{Client, Health, KUBECTL, Model, Roll, Selection, kops, publish, read_folder};
use super::{Step, World, write};

/// Takes a step that must succeed, and waits for what it started.
#[track_caller]
pub fn play(world: &mut World, command: &str) {
    for command in [command, "wait"] {
        (world.take(command)).unwrap_or_else(|error| panic!("{command}: {error}"));
    }
}

impl World {
    pub fn line_of(&mut self, step: &Step) -> String {
        let cluster = self.cluster.clone();
        self.model().line_of(&cluster, step)
    }

    /// `by-hand ID` is a step with no command, and `wait` lets some minutes pass. An error is that of
    /// a program that refused or stopped.
    pub fn take(&mut self, command: &str) -> Result<(), String> {
        let mut words = shlex::split(command).unwrap();
        words.retain(|word| !word.starts_with("AWS_"));
        self.model();
        let start = Vec::from_iter(words.iter().take(3).map(String::as_str));
        match start[..] {
            ["by-hand", "upgrade-kops"] => {
                kops::upgrade(&mut self.cluster);
                Ok(())
            }
            ["by-hand", "delete-api-server-groups"] => {
                self.cluster.scenario.api_server_group = false;
                Ok(())
            }
            ["kopsan", ..] => self.run_kopsan(&words[1..]),
            ["kops", "edit", "cluster"] => self.change(|world, model| {
                kops::edit(&mut world.cluster, &words)?;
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
            ["terraform" | "tofu", "plan"] => self.plan(),
            ["terraform" | "tofu", "apply", ..] if !command.ends_with("-refresh-only") => self
                .change(|world, model| {
                    // A saved plan is out of date from here on.
                    world.cluster.scenario.terraform = None;
                    model.apply(&world.cluster, &read_folder(&world.path("work")), &words)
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
            _ => self.change(|world, model| model.take(&world.cluster, &words)),
        }
    }

    pub fn roll(&mut self, roll: &Roll) -> Result<(), String> {
        self.change(|world, model| model.roll(&world.cluster, roll))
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

    /// Puts another point of the same cluster's life in the place of this one.
    pub fn show(&mut self, model: Model) {
        let before = self.model.take().unwrap().cloud;
        publish(self, &before, &model.cloud);
        self.model = Some(model);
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
            self.take("wait")?;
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
