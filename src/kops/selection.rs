//! Which load balancer is a cluster's API, by the tags that kops itself goes by.

use crate::model::{Class, ClusterName, LoadBalancer, Tags};

/// Tag prefixes of Kubernetes controllers. Whoever can create a Service can give its load balancer
/// any other tag, so these rule one out.
const CONTROLLER_TAGS: [&str; 7] = [
    "kubernetes.io/service-name",
    "elbv2.k8s.aws/",
    "service.k8s.aws/",
    "ingress.k8s.aws/",
    "gateway.k8s.aws",
    "service.eks.amazonaws.com/",
    "ingress.eks.amazonaws.com/",
];

#[derive(Clone, Debug)]
pub(crate) enum Selection {
    One(LoadBalancer),
    Several(Vec<LoadBalancer>),
    /// With a description of each near miss.
    None(Vec<String>),
}

impl Selection {
    pub(crate) fn one(&self) -> Option<&LoadBalancer> {
        match self {
            Self::One(balancer) => Some(balancer),
            _ => None,
        }
    }
}

/// The cluster that kops tagged a resource for.
pub(crate) fn cluster_of(tags: &Tags) -> Option<ClusterName> {
    tags.get("KubernetesCluster")?.parse().ok()
}

/// The cluster whose API load balancer has these tags.
pub(crate) fn api_cluster_of(tags: &Tags) -> Option<ClusterName> {
    let cluster = cluster_of(tags)?;
    (is_named_api(tags, &cluster) && controller(tags).is_none()).then_some(cluster)
}

/// Picks the API load balancer. Between a Classic one and an NLB, `class` decides.
pub(crate) fn select(
    all: &[LoadBalancer],
    cluster: &ClusterName,
    class: Option<Class>,
) -> Selection {
    let owner_tag = format!("kubernetes.io/cluster/{cluster}");
    let mut matches = Vec::new();
    let mut misses = Vec::new();
    for balancer in all {
        let tags = &balancer.tags;
        let is_tagged = tags
            .get("KubernetesCluster")
            .is_some_and(|name| name.eq_ignore_ascii_case(cluster.as_str()));
        let is_named = is_named_api(tags, cluster);
        let miss = match controller(tags) {
            _ if !is_tagged && !is_named && !tags.contains_key(&owner_tag) => continue,
            Some(tag) => format!("a Kubernetes Service or controller owns it, by its tag {tag}"),
            None if !is_named => {
                format!(
                    "its Name tag is {:?}",
                    tags.get("Name").map_or("", |name| name)
                )
            }
            None if !is_tagged => "its KubernetesCluster tag is not this cluster's".to_owned(),
            None if balancer.failed => "AWS failed to provision it".to_owned(),
            None if revision(balancer).is_none() => "its revision tag is not a number".to_owned(),
            None => {
                matches.push(balancer.clone());
                continue;
            }
        };
        misses.push(format!("{} ({miss})", balancer.host));
    }
    if matches.iter().any(|balancer| Some(balancer.class) == class) {
        matches.retain(|balancer| Some(balancer.class) == class);
    }
    let networks = matches
        .iter()
        .filter(|balancer| balancer.class == Class::Network);
    let newest = networks.filter_map(revision).max();
    matches.retain(|balancer| balancer.class == Class::Classic || revision(balancer) == newest);
    matches.sort_by(|a, b| a.host.cmp(&b.host));
    match matches.len() {
        0 => Selection::None(misses),
        1 => Selection::One(matches.remove(0)),
        _ => Selection::Several(matches),
    }
}

fn is_named_api(tags: &Tags, cluster: &ClusterName) -> bool {
    let name = tags.get("Name").and_then(|name| name.strip_prefix("api."));
    name.is_some_and(|name| name.eq_ignore_ascii_case(cluster.as_str()))
}

fn controller(tags: &Tags) -> Option<&String> {
    tags.keys()
        .find(|key| CONTROLLER_TAGS.iter().any(|prefix| key.starts_with(prefix)))
}

fn revision(balancer: &LoadBalancer) -> Option<i64> {
    balancer
        .tags
        .get("kops.k8s.io/revision")
        .map_or(Some(0), |revision| revision.parse().ok())
}
