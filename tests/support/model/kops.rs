//! What kops does to the spec, the render and the kubeconfig. The scenario holds the spec.

use serde_json::json;

use super::cloud::Cloud;
use super::hcl::Files;
use crate::support::{Cert, Cluster, Rotation};

/// The last kops that can leave gossip and a Classic load balancer.
pub const LAST_TO_MIGRATE: &str = "1.36.2";

pub const TO_NLB: &str = "--set spec.api.loadBalancer.class=Network";
pub const TO_NO_DNS: &str = "--set spec.topology.dns.type=None";

/// `kops edit cluster`, with `--set` and `--unset`. kops saves no spec that it refuses.
pub fn edit(cluster: &mut Cluster, words: &[String]) -> Result<(), String> {
    let mut spec = cluster.scenario.clone();
    for pair in words.windows(2).filter(|pair| pair[0].ends_with("set")) {
        let (field, value) = pair[1].split_once('=').unwrap_or((&pair[1], ""));
        match field
            .trim_start_matches("spec.")
            .trim_start_matches("api.loadBalancer.")
        {
            "class" => spec.class = value.into(),
            "topology.dns.type" => spec.dns = value.into(),
            "useForInternalApi" => spec.internal_api = false,
            "sslCertificate" => spec.acm = false,
            "kubernetesVersion" => spec.kubernetes = Some(value.into()),
            "additionalSans" => spec.sans.push(value.into()),
            "crossZoneLoadBalancing" | "sslPolicy" => {}
            _ => panic!("the model's spec has no {field}"),
        }
    }
    if json!(spec) == json!(cluster.scenario) {
        return Err("the edit changes nothing".into());
    }
    std::mem::swap(&mut cluster.scenario, &mut spec);
    if let Err(refusal) = validate(cluster) {
        cluster.scenario = spec;
        return Err(refusal);
    }
    if spec.acm && !cluster.scenario.acm {
        // Port 443 passes TLS through from now on.
        cluster.port = cluster.acm_port;
    }
    Ok(())
}

/// Its user installs the newer kops, and leaves `kubernetesVersion` as it is.
pub fn upgrade(cluster: &mut Cluster) {
    cluster.scenario.kubernetes = Some(cluster.kubernetes(&cluster.scenario.kops));
    cluster.scenario.kops = LAST_TO_MIGRATE.into();
}

/// All observed.
fn validate(cluster: &Cluster) -> Result<(), String> {
    let spec = &cluster.scenario;
    let (has_nlb, has_no_dns) = (spec.class == "Network", spec.dns == "None");
    let refusals = [
        (has_nlb && spec.minor() < 19, "an NLB before 1.19"),
        (has_no_dns && spec.minor() < 26, "dns=none before 1.26"),
        (has_no_dns && !has_nlb, "dns=none with no NLB"),
        (
            has_no_dns && spec.api_server_group,
            "dns=none with an APIServer group",
        ),
        (
            has_nlb && spec.internal && spec.internal_api,
            "useForInternalApi with an internal NLB",
        ),
        (
            !has_nlb && spec.acm && spec.minor() >= 36,
            "sslCertificate on a Classic load balancer",
        ),
    ];
    match refusals.iter().find(|refusal| refusal.0) {
        Some((_, what)) => Err(format!("kops refuses {what}")),
        None => Ok(()),
    }
}

/// `kops update cluster --target=terraform`. `found` is the host and the address of the load balancer
/// of the spec's class. kops finds the address only in a VPC that it did not make (observed).
pub fn render(cluster: &mut Cluster, found: Option<(String, String)>) -> Result<Files, String> {
    validate(cluster)?;
    let scenario = &mut cluster.scenario;
    (scenario.rendered_sans, scenario.rendered_rotation) = (None, None);
    let has_name = found.is_some() && scenario.gets_name(scenario.minor());
    scenario.rendered = match (has_name, scenario.shared_vpc) {
        (true, true) => "lb",
        (true, false) => "name-only",
        (false, _) => "absent",
    }
    .into();
    scenario.stored = Cert {
        lb: has_name,
        sans: scenario.sans.clone(),
        ..Cert::default()
    };
    if let Some(found) = found {
        (cluster.lb, cluster.lb_address) = found;
    }
    Ok(cluster.render(&cluster.scenario.as_rendered()))
}

/// The files of the state store that kops writes itself. From 1.22 Terraform writes the others.
pub fn own_files(cluster: &Cluster) -> Files {
    let mut files = cluster.store();
    if cluster.scenario.minor() >= 22 {
        files.retain(|path, _| path.ends_with("/config") || path.contains("/pki/"));
    }
    files
}

/// The cluster as `kops export kubecfg --admin` describes it (`pkg/kubeconfig/create_kubecfg.go`).
pub fn exported(cluster: &Cluster, cloud: &Cloud) -> Cluster {
    let (scenario, name) = (&cluster.scenario, cluster.name());
    let (ca, client_ca) = match scenario.rotation {
        Rotation::No => ("own", "own"),
        Rotation::Staged => ("both", "own"),
        Rotation::Promoted => ("both", "next"),
        Rotation::Distrusted => ("next", "next"),
    };
    let found = cloud.of_class(&scenario.class);
    let host = match found.filter(|_| scenario.gets_name(scenario.minor())) {
        Some(balancer) => balancer.host.clone(),
        None => format!("api.{name}"),
    };
    let listener = found.and_then(|balancer| balancer.passthrough().or(balancer.https()));
    let server = match listener.map_or(cluster.port, |listener| listener.port) {
        443 => format!("https://{host}"),
        port => format!("https://{host}:{port}"),
    };
    let server_name =
        (scenario.minor() > 26).then(|| format!("tls-server-name: api.internal.{name}"));
    Cluster {
        scenario: scenario.with(&json!({
            "server": server, "entry": Vec::from_iter(server_name),
            "ca": ca, "client_ca": client_ca, "client_hours": 18, "user": "default",
        })),
        ..cluster.clone()
    }
}
