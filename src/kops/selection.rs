//! Which load balancer is a cluster's API, by the tags that kops itself goes by.

use crate::model::{Class, ClusterName, Host, LoadBalancer, Tags};

/// Holds the cluster's name, on all that kops makes in AWS.
pub(crate) const CLUSTER_TAG: &str = "KubernetesCluster";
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
    None(Vec<(Host, NearMiss)>),
}

/// Why a load balancer that mentions the cluster is not its API.
#[derive(Clone, Debug)]
pub(crate) enum NearMiss {
    /// The load balancer has this tag of a Kubernetes Service or controller.
    Controller(String),
    /// The load balancer has this `Name` tag.
    Name(String),
    OtherCluster,
    Failed,
    Revision,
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
    tags.get(CLUSTER_TAG)?.parse().ok()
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
    let mut matches = Vec::new();
    let mut misses = Vec::new();
    for balancer in all.iter().filter(|one| mentions(&one.tags, cluster)) {
        let tags = &balancer.tags;
        let miss = match controller(tags) {
            Some(tag) => NearMiss::Controller(tag.clone()),
            None if !is_named_api(tags, cluster) => {
                NearMiss::Name(tags.get("Name").cloned().unwrap_or_default())
            }
            None if !is_tagged(tags, cluster) => NearMiss::OtherCluster,
            None if balancer.failed => NearMiss::Failed,
            None if revision(balancer).is_none() => NearMiss::Revision,
            None => {
                matches.push(balancer.clone());
                continue;
            }
        };
        misses.push((balancer.host.clone(), miss));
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

/// Whether any tag ties a resource to the cluster.
pub(crate) fn mentions(tags: &Tags, cluster: &ClusterName) -> bool {
    is_tagged(tags, cluster)
        || is_named_api(tags, cluster)
        || tags.contains_key(&format!("kubernetes.io/cluster/{cluster}"))
}

fn is_tagged(tags: &Tags, cluster: &ClusterName) -> bool {
    let name = tags.get("KubernetesCluster");
    name.is_some_and(|name| name.eq_ignore_ascii_case(cluster.as_str()))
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
