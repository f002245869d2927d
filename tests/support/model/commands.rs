//! The steps that change the running cluster and no file.

use super::roll::Roll;
use super::running::{KUBECTL, Model};
use crate::support::{Cluster, Step, TUNNEL};

impl Model {
    /// Which workers are Ready is for the operator to see.
    pub fn line_of(&self, cluster: &Cluster, step: &Step) -> String {
        let are_out = match step.id.as_str() {
            _ if !step.cloudonly_if_workers_are_out => false,
            "roll-control-plane" => !self.has_ready_worker(cluster),
            _ => (self.cloud.workers()).any(|one| one.reaches(cluster, &self.cloud).is_err()),
        };
        step.line() + if are_out { " --cloudonly" } else { "" }
    }

    /// An error is that of a program that refused or stopped.
    pub fn take(&mut self, cluster: &Cluster, words: &[String]) -> Result<(), String> {
        match Vec::from_iter(words.iter().take(3).map(String::as_str))[..] {
            ["wait"] => self.let_time_pass(cluster),
            ["install-certificate"] => self.install_certificates(cluster, &[]),
            ["new-image"] => self.cloud.take_new_image(),
            ["by-hand", "move-other-clients"] => {
                self.move_clients(cluster)?;
                self.cloud.cached_records.clear();
            }
            // Each says that the name in the kubeconfig leads to no load balancer of the API.
            [
                "by-hand",
                "update-dns-record" | "check-dns-record" | "check-address",
            ] => {
                let api = self
                    .cloud
                    .of_class(&cluster.scenario.class)
                    .or(self.cloud.balancers.first());
                let host = api.map(|one| one.host.clone());
                self.cloud
                    .records
                    .entry(TUNNEL.into())
                    .and_modify(|old| *old = host);
            }
            ["by-hand", _] | ["aws", "elb", "modify-load-balancer-attributes"] => {}
            ["kops", "rolling-update", "cluster"] => self.roll(cluster, &Roll::parse(words))?,
            ["terraform" | "tofu", "apply", "-refresh-only"] => self.cloud.refresh(),
            [
                "aws",
                "autoscaling",
                "detach-load-balancers" | "detach-load-balancer-target-groups",
            ] => {
                let is_named = |name: &String| words.contains(name);
                let mut groups = self.cloud.groups.iter_mut();
                let group = groups.find(|group| is_named(&group.name));
                let group = group.ok_or("there is no such group")?;
                group.load_balancers.retain(|name| !is_named(name));
                group.target_groups.retain(|arn| !is_named(arn));
                self.cloud.fill_groups(cluster);
            }
            ["kubectl", ..] if words.iter().any(|word| word == "uncordon") => {
                if !self.is_working(KUBECTL) {
                    return Err("kubectl does not reach the API".into());
                }
                self.cloud
                    .instances_mut()
                    .for_each(|one| one.is_cordoned = false);
            }
            _ => panic!("{words:?} is no known step"),
        }
        self.watch(cluster);
        Ok(())
    }
}
