//! The flags that several commands share. The doc comments here are the text of `--help`.

use std::env;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Arg, Args};

use super::values::{
    duration, finding, image, input, long_duration, name_server, region, repair, secret_key, via,
};
use crate::model::{
    ClusterName, Endpoint, FindingId, Location, Network, NodeTarget, Options, Program, Repair, San,
    SecretName, Via,
};
use crate::support::files::Input;

const SOURCES: &str = "Sources";
const JUDGING: &str = "Judging";
const REPAIRS: &str = "Repairs (used by plan and fix)";

#[derive(Args, Debug)]
pub(super) struct Flags {
    /// kops cluster name [default: from Terraform, KOPS_CLUSTER_NAME or the current context]
    cluster: Option<ClusterName>,

    /// Every kops cluster in the kubeconfig, Terraform, the state store and the region
    #[arg(long, help_heading = SOURCES)]
    #[arg(conflicts_with_all = ["cluster", "context", "endpoint", "via", "secrets", "in_cluster", "ca_cert", "ca_key"])]
    pub(super) all: bool,
    /// Folder, .tf file, state file, or `terraform show -json` output; - for stdin [default: . or out/terraform]
    #[arg(long, value_name = "PATH", value_parser = input(), help_heading = SOURCES)]
    terraform: Option<Input>,
    /// Get a remote state by running `PROGRAM state pull` [default: terraform, else tofu]
    #[arg(long, value_name = "PROGRAM", require_equals = true, conflicts_with = "offline", help_heading = SOURCES)]
    pull_state: Option<Option<Program>>,
    /// kops state store: s3://, do://, hos://, scw://, linode://, file:// or a path [default: as kops finds it, else Terraform's]
    #[arg(long, value_name = "URL", help_heading = SOURCES)]
    state: Option<Location>,
    /// Kubeconfig file; - filters stdin to stdout [default: as kubectl finds it]
    #[arg(long, value_name = "FILE", value_parser = input(), help_heading = SOURCES)]
    pub(super) kubeconfig: Option<Input>,
    /// Only the entry of this context
    #[arg(long, value_name = "NAME", help_heading = SOURCES)]
    context: Option<String>,
    /// The kubeconfig is in this Secret, under the key `value`
    #[arg(long = "kubeconfig-secret", value_name = "NS/NAME", value_delimiter = ',', conflicts_with = "offline", help_heading = SOURCES)]
    secrets: Vec<SecretName>,
    /// Read the kubeconfig from this key of a Secret [default: value, else value.yaml]
    #[arg(long, value_name = "KEY", requires = "secrets", value_parser = secret_key, help_heading = SOURCES)]
    secret_key: Option<String>,
    /// Check the cluster this pod runs in; with a Secret, only if that is absent
    #[arg(long, help_heading = SOURCES)]
    in_cluster: bool,
    /// Use this address instead of a discovered load balancer
    #[arg(long, value_name = "HOST[:PORT]", help_heading = SOURCES)]
    endpoint: Option<Endpoint>,
    /// The cluster's CA certificate, where there is no state store
    #[arg(long, value_name = "FILE", value_parser = input(), help_heading = SOURCES)]
    ca_cert: Option<Input>,
    /// AWS region [default: Terraform's, else the AWS SDK's]
    #[arg(long, value_parser = region, help_heading = SOURCES)]
    region: Option<String>,
    /// AWS profile
    #[arg(long, help_heading = SOURCES)]
    profile: Option<String>,
    /// Make no AWS call, S3 included
    #[arg(long, help_heading = SOURCES)]
    no_aws: bool,
    /// Use no network at all
    #[arg(long, conflicts_with = "via", help_heading = SOURCES)]
    offline: bool,
    #[command(flatten, next_help_heading = SOURCES)]
    network: NetworkFlags,

    /// One more name or IP that the certificate must carry; repeatable
    #[arg(long = "san", value_name = "NAME", value_delimiter = ',', help_heading = JUDGING)]
    sans: Vec<San>,
    /// The kubeconfig must work without tls-server-name
    #[arg(long, help_heading = JUDGING)]
    no_tls_server_name: bool,
    /// Warn of a server or CA certificate with less than this left [default: 30d]
    #[arg(long, value_name = "DURATION", value_parser = long_duration, help_heading = JUDGING)]
    expiry_warning: Option<Duration>,
    /// Count warnings as errors
    #[arg(long, help_heading = JUDGING)]
    strict: bool,
    /// Count this finding as info; repeatable
    #[arg(long, value_name = "ID", value_delimiter = ',', value_parser = finding, help_heading = JUDGING)]
    allow: Vec<FindingId>,

    /// Plan just this repair
    #[arg(long, value_name = "REPAIR", value_parser = repair(), help_heading = REPAIRS)]
    only: Option<Repair>,
    /// The CA's private key; - for stdin [default: from the state store]
    #[arg(long, value_name = "FILE", value_parser = input(), help_heading = REPAIRS)]
    ca_key: Option<Input>,
    /// Install the certificate on the API nodes this way
    #[arg(long, value_name = "HOW", value_parser = via(), help_heading = REPAIRS)]
    via: Option<Via>,
    /// An API node: HOST, USER@HOST or an instance id; repeatable [default: discover them]
    #[arg(long = "node", value_name = "TARGET", value_delimiter = ',', requires = "via", help_heading = REPAIRS)]
    nodes: Vec<NodeTarget>,
    /// Configuration file for ssh
    #[arg(long, value_name = "FILE", requires = "via", help_heading = REPAIRS)]
    ssh_config: Option<PathBuf>,
    /// Run this image for --via pod. It needs sh and busybox's tools [default: busybox from registry.k8s.io, pinned by digest]
    #[arg(long, value_name = "IMAGE", value_parser = image, help_heading = REPAIRS)]
    pod_image: Option<String>,
    /// Let API servers older than Kubernetes 1.17 be restarted, one at a time
    #[arg(long, help_heading = REPAIRS)]
    allow_restart: bool,
    /// How long a node may take to serve its new certificate [default: 150s]
    #[arg(long, value_name = "DURATION", value_parser = duration, help_heading = REPAIRS)]
    reload_timeout: Option<Duration>,
}

#[derive(Args, Debug)]
pub(super) struct NetworkFlags {
    /// Limit for one network step [default: 5s]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    timeout: Option<Duration>,
    /// Resolve the API's names with this server, not the system resolver
    #[arg(long, value_name = "IP[:PORT]", env = "KOPSAN_DNS_SERVER", value_parser = name_server)]
    dns_server: Option<SocketAddr>,
    /// Read this hosts file, not the system's
    #[arg(long, value_name = "FILE", env = "KOPSAN_HOSTS_FILE")]
    hosts_file: Option<PathBuf>,
}

/// For the commands that repair nothing. They accept these flags, so that one set of flags can be
/// passed to `check`, `plan` and `fix` alike.
pub(super) fn hide_repair_flag(flag: Arg) -> Arg {
    if flag.get_help_heading() == Some(REPAIRS) {
        flag.hide(true)
    } else {
        flag
    }
}

impl From<Flags> for Options {
    fn from(flags: Flags) -> Self {
        Self {
            cluster: flags.cluster,
            all: flags.all,
            terraform: flags.terraform,
            pull_state: flags.pull_state,
            state: flags.state,
            kubeconfig: flags.kubeconfig,
            context: flags.context,
            secrets: flags.secrets,
            secret_key: flags.secret_key,
            pod_image: flags.pod_image,
            in_cluster: flags.in_cluster,
            endpoint: flags.endpoint,
            ca_cert: flags.ca_cert,
            region: flags.region,
            profile: flags.profile,
            inherits_aws_key: env::var_os("AWS_ACCESS_KEY_ID").is_some_and(|key| !key.is_empty()),
            no_aws: flags.no_aws,
            offline: flags.offline,
            network: flags.network.into(),
            sans: flags.sans,
            no_tls_server_name: flags.no_tls_server_name,
            expiry_warning: flags.expiry_warning,
            strict: flags.strict,
            allow: flags.allow,
            only: flags.only,
            ca_key: flags.ca_key,
            via: flags.via,
            nodes: flags.nodes,
            ssh_config: flags.ssh_config,
            allow_restart: flags.allow_restart,
            reload_timeout: flags.reload_timeout,
        }
    }
}

impl From<NetworkFlags> for Network {
    fn from(flags: NetworkFlags) -> Self {
        let dns_server = env::var("KOPSAN_DNS_SERVER").ok();
        let hosts_file = env::var_os("KOPSAN_HOSTS_FILE");
        Self {
            inherits_dns_server: dns_server.and_then(|text| name_server(&text).ok())
                == flags.dns_server,
            inherits_hosts_file: hosts_file.map(PathBuf::from) == flags.hosts_file,
            timeout: flags.timeout,
            dns_server: flags.dns_server,
            hosts_file: flags.hosts_file,
        }
    }
}
