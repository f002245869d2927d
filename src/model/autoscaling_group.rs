//! An EC2 Auto Scaling group, as AWS or Terraform describes it.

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
    /// It has a warm pool, whose instances AWS did not list.
    pub(crate) has_unread_warm_pool: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct GroupInstance {
    /// Whether it runs its group's launch template version. `None` where the group follows
    /// `$Latest` or `$Default`, whose number only EC2 knows.
    pub(crate) is_current: Option<bool>,
}

impl AutoScalingGroup {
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
