//! An EC2 Auto Scaling group, as AWS or Terraform describes it.

use time::OffsetDateTime;

use super::Tags;

#[derive(Clone, Debug, Default)]
pub(crate) struct AutoScalingGroup {
    pub(crate) name: String,
    pub(crate) tags: Tags,
    /// The names of the Classic load balancers that it lists.
    pub(crate) load_balancers: Vec<String>,
    /// The ARNs of the target groups that it lists.
    pub(crate) target_groups: Vec<String>,
    /// Only AWS tells. Those of a warm pool count, since kops replaces them too.
    pub(crate) instances: Vec<GroupInstance>,
    /// How many instances it should run. Only AWS tells.
    pub(crate) desired: Option<usize>,
    /// The group has a warm pool, whose instances AWS did not list.
    pub(crate) has_unread_warm_pool: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct GroupInstance {
    pub(crate) id: String,
    pub(crate) lifecycle: Lifecycle,
    /// Whether it runs its group's launch template version. `None` where the group follows
    /// `$Latest` or `$Default`, whose number only EC2 knows.
    pub(crate) is_current: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Lifecycle {
    Pending,
    InService,
    /// In a warm pool, on standby, or being detached.
    Idle,
}

/// One launch or termination, or an attempt at one.
#[derive(Clone, Debug)]
pub(crate) struct ScalingActivity {
    /// The description names the instance, if there is one.
    pub(crate) description: String,
    pub(crate) started: OffsetDateTime,
    /// Why it failed, in AWS's words.
    pub(crate) failure: Option<String>,
}

impl AutoScalingGroup {
    /// The instances that count towards its size.
    pub(crate) fn running(&self) -> impl Iterator<Item = &GroupInstance> + Clone {
        let all = self.instances.iter();
        all.filter(|one| one.lifecycle != Lifecycle::Idle)
    }

    /// Whether kops made it for nodes of this role.
    pub(crate) fn has_role(&self, role: &str) -> bool {
        self.tags.contains_key(&format!("k8s.io/role/{role}"))
    }

    pub(crate) fn is_control_plane(&self) -> bool {
        self.has_role("master") || self.has_role("control-plane") || self.name.contains(".masters.")
    }

    pub(crate) fn serves_api(&self) -> bool {
        self.is_control_plane() || self.has_role("apiserver") || self.name.contains(".apiservers.")
    }
}
