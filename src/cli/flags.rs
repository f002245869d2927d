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
    SecretSelector, Via,
};
use crate::support::files::Input;

/// Each of these variables outranks `AWS_PROFILE` in the AWS SDK for Go (`config/resolve_credentials.go`). Terraform's
/// provider also reads the role by itself.
const LOGIN_VARIABLES: [&str; 4] = [
    "AWS_ACCESS_KEY_ID",
    "AWS_ACCESS_KEY",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_ROLE_ARN",
];

const SOURCES: &str = "Where to look";
const JUDGING: &str = "What counts as a fault";
const REPAIRS: &str = "How to repair";

#[derive(Args, Debug)]
pub(super) struct Flags {
    /// Look at the kops cluster of this name [default: the one that Terraform, KOPS_CLUSTER_NAME or the current context names]
    cluster: Option<ClusterName>,

    /// Look at every kops cluster in the kubeconfig, Terraform, the state store and the region
    #[arg(long, help_heading = SOURCES)]
    #[arg(conflicts_with_all = ["cluster", "endpoint", "via", "in_cluster", "ca_cert", "ca_key"])]
    pub(super) all: bool,
    /// Read this Terraform folder, .tf file, state file or output of `terraform show -json`. Use - for stdin [default: . or out/terraform]
    #[arg(long, value_name = "PATH", value_parser = input(), help_heading = SOURCES)]
    terraform: Option<Input>,
    /// Get a remote state by running `PROGRAM state pull` [default: tofu in a folder that OpenTofu has locked, or else terraform]
    #[arg(long, value_name = "PROGRAM", require_equals = true, conflicts_with = "offline", help_heading = SOURCES)]
    pull_state: Option<Option<Program>>,
    /// Read this kops state store. It can be a path, or start with s3://, do://, hos://, scw://, linode:// or file:// [default: the one that kops would use, or else the one that Terraform names]
    #[arg(long, value_name = "URL", help_heading = SOURCES)]
    state: Option<Location>,
    /// Use this kubeconfig file. With -, kopsan reads it from stdin, and fix prints the repaired file to stdout [default: the files that kubectl would use]
    #[arg(long, value_name = "FILE", value_parser = input(), help_heading = SOURCES)]
    pub(super) kubeconfig: Option<Input>,
    /// Look only at the cluster entry of this context. With --kubeconfig-secret, use this context to reach the Secret
    #[arg(long, value_name = "NAME", help_heading = SOURCES)]
    context: Option<String>,
    /// Use this Secret in place of a kubeconfig file. It can be a kubeconfig Secret of Cluster API or Flux, or a cluster Secret of Argo CD. NS/* takes each one there that is the cluster's. You can repeat this flag
    #[arg(long = "kubeconfig-secret", value_name = "NS/NAME", value_delimiter = ',', conflicts_with = "offline", help_heading = SOURCES)]
    secrets: Vec<SecretSelector>,
    /// Read the kubeconfig from this key, in each Secret that has it [default: value, or else value.yaml]
    #[arg(long, value_name = "KEY", requires = "secrets", value_parser = secret_key, help_heading = SOURCES)]
    secret_key: Option<String>,
    /// Check the cluster that this pod runs in. With --kubeconfig-secret, kopsan does so only if the Secret does not exist
    #[arg(long, help_heading = SOURCES)]
    in_cluster: bool,
    /// Take this as the API's address, instead of the load balancer that kopsan finds
    #[arg(long, value_name = "HOST[:PORT]", help_heading = SOURCES)]
    endpoint: Option<Endpoint>,
    /// Read the cluster's CA certificate from this file. It is needed only if there is no state store
    #[arg(long, value_name = "FILE", value_parser = input(), help_heading = SOURCES)]
    ca_cert: Option<Input>,
    /// Look in this AWS region [default: the one that Terraform names, or else the one in your AWS settings]
    #[arg(long, value_parser = region, help_heading = SOURCES)]
    region: Option<String>,
    /// Sign in to AWS with this profile
    #[arg(long, help_heading = SOURCES)]
    pub(super) profile: Option<String>,
    /// Make no call to AWS, not even to a state store on S3
    #[arg(long, help_heading = SOURCES)]
    no_aws: bool,
    /// Run the kubeconfig's exec plugin, or read its tokenFile or the pod's token, to ask the API whether it is ready and which Nodes it has [default: use only a client certificate, or a token that is in the kubeconfig]
    #[arg(long, conflicts_with_all = ["no_api", "offline"], help_heading = SOURCES)]
    login: bool,
    /// Send no credentials to the cluster's API, and so do not check that it is ready or that the workers have joined
    #[arg(long, help_heading = SOURCES)]
    no_api: bool,
    /// Read only local files, and use no network at all
    #[arg(long, conflicts_with = "via", help_heading = SOURCES)]
    offline: bool,
    #[command(flatten, next_help_heading = SOURCES)]
    network: NetworkFlags,

    /// Require this name or IP address on the API's certificate too. You can repeat this flag
    #[arg(long = "san", value_name = "NAME", value_delimiter = ',', help_heading = JUDGING)]
    sans: Vec<San>,
    /// Require that the kubeconfig works without tls-server-name, for clients that ignore that field
    #[arg(long, help_heading = JUDGING)]
    no_tls_server_name: bool,
    /// Warn if a server or CA certificate expires within this time [default: 30d]
    #[arg(long, value_name = "DURATION", value_parser = long_duration, help_heading = JUDGING)]
    expiry_warning: Option<Duration>,
    /// Count warnings as errors
    #[arg(long, help_heading = JUDGING)]
    strict: bool,
    /// Count this finding as info, so that it does not change the exit code. You can repeat this flag
    #[arg(long, value_name = "ID", value_delimiter = ',', value_parser = finding, help_heading = JUDGING)]
    allow: Vec<FindingId>,

    /// Repair only the kubeconfig, or only the certificate
    #[arg(long, value_name = "REPAIR", value_parser = repair(), help_heading = REPAIRS)]
    only: Option<Repair>,
    /// Read the CA's private key from this file, or from stdin with - [default: the key in the state store]
    #[arg(long, value_name = "FILE", value_parser = input(), help_heading = REPAIRS)]
    ca_key: Option<Input>,
    /// Install the certificate on the running API nodes: through a short-lived pod on each, over SSH, or with AWS Systems Manager
    #[arg(long, value_name = "HOW", value_parser = via(), help_heading = REPAIRS)]
    via: Option<Via>,
    /// Repair this API node. Give the node's name for --via pod, HOST or USER@HOST for --via ssh, and an instance id for --via ssm. You can repeat this flag [default: every API node]
    #[arg(long = "node", value_name = "TARGET", value_delimiter = ',', requires = "via", help_heading = REPAIRS)]
    nodes: Vec<NodeTarget>,
    /// Have ssh read this configuration file
    #[arg(long, value_name = "FILE", requires = "via", help_heading = REPAIRS)]
    ssh_config: Option<PathBuf>,
    /// Run this image for --via pod. It needs sh and busybox's tools [default: busybox from registry.k8s.io, pinned by digest]
    #[arg(long, value_name = "IMAGE", value_parser = image, help_heading = REPAIRS)]
    pod_image: Option<String>,
    /// Allow kopsan to restart API servers, one at a time. Before Kubernetes 1.17 they load a new certificate only when they start
    #[arg(long, help_heading = REPAIRS)]
    allow_restart: bool,
    /// Wait this long for a node to serve its new certificate [default: 150s]
    #[arg(long, value_name = "DURATION", value_parser = duration, help_heading = REPAIRS)]
    reload_timeout: Option<Duration>,
}

#[derive(Args, Debug)]
pub(super) struct NetworkFlags {
    /// Wait this long for each network request or handshake [default: 5s]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    timeout: Option<Duration>,
    /// Resolve the API's names with this DNS server, instead of the system's resolver
    #[arg(long, value_name = "IP[:PORT]", env = "KOPSAN_DNS_SERVER", value_parser = name_server)]
    dns_server: Option<SocketAddr>,
    /// Read this hosts file instead of the system's
    #[arg(long, value_name = "FILE", env = "KOPSAN_HOSTS_FILE")]
    hosts_file: Option<PathBuf>,
}

#[derive(Debug, Args)]
pub(super) struct WaitFlag {
    /// Keep trying for this long, if the fault is one that can end by itself
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    pub(super) wait: Option<Duration>,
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
            inherited_logins: Vec::from_iter(
                LOGIN_VARIABLES
                    .into_iter()
                    .filter(|name| env::var_os(name).is_some_and(|value| !value.is_empty())),
            ),
            no_aws: flags.no_aws,
            login: flags.login,
            no_api: flags.no_api,
            skips_api: false,
            streams: Vec::new(),
            offline: flags.offline,
            network: flags.network.into(),
            sans: flags.sans,
            no_tls_server_name: flags.no_tls_server_name,
            expiry_warning: flags.expiry_warning,
            waits: false,
            awaits_nlb: false,
            migrates: false,
            asked_stage: None,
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
