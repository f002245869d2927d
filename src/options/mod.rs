//! Everything that a run can be told. The doc comments here are the text of `--help`.

mod network;
mod values;

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ValueEnum};
pub(crate) use network::Network;
pub(crate) use values::{duration, input};
use values::{finding, long_duration, region};

use crate::model::{ClusterName, Endpoint, FindingId, San};
use crate::sources::kube::SecretName;
use crate::sources::node::NodeTarget;
use crate::sources::store::Location;
use crate::sources::terraform::Program;
use crate::support::error::{Error, Result};
use crate::support::files::Input;

const SOURCES: &str = "Sources";
const JUDGING: &str = "Judging";
const REPAIRS: &str = "Repairs (used by plan and fix)";

#[derive(Args, Clone, Debug, Default)]
pub(crate) struct Options {
    /// kops cluster name [default: from Terraform, KOPS_CLUSTER_NAME or the current context]
    pub(crate) cluster: Option<ClusterName>,

    /// Every kops cluster in the kubeconfig, Terraform, the state store and the region
    #[arg(long, help_heading = SOURCES)]
    #[arg(conflicts_with_all = ["cluster", "context", "endpoint", "via", "secret", "in_cluster", "ca_cert", "ca_key"])]
    pub(crate) all: bool,
    /// Folder, .tf file, state file, or `terraform show -json` output; - for stdin [default: . or out/terraform]
    #[arg(long, value_name = "PATH", value_parser = input(), help_heading = SOURCES)]
    pub(crate) terraform: Option<Input>,
    /// Get a remote state by running `PROGRAM state pull` [default: terraform, else tofu]
    #[arg(long, value_name = "PROGRAM", require_equals = true, conflicts_with = "offline", help_heading = SOURCES)]
    pub(crate) pull_state: Option<Option<Program>>,
    /// kops state store: s3://, do://, hos://, scw://, linode://, file:// or a path [default: as kops finds it, else Terraform's]
    #[arg(long, value_name = "URL", help_heading = SOURCES)]
    pub(crate) state: Option<Location>,
    /// Kubeconfig file; - filters stdin to stdout [default: as kubectl finds it]
    #[arg(long, value_name = "FILE", value_parser = input(), help_heading = SOURCES)]
    pub(crate) kubeconfig: Option<Input>,
    /// Only the entry of this context
    #[arg(long, value_name = "NAME", help_heading = SOURCES)]
    pub(crate) context: Option<String>,
    /// The kubeconfig is in this Secret, under the key `value`
    #[arg(long = "kubeconfig-secret", value_name = "NS/NAME", conflicts_with = "offline", help_heading = SOURCES)]
    pub(crate) secret: Option<SecretName>,
    /// Check the cluster this pod runs in; with a Secret, only if that is absent
    #[arg(long, help_heading = SOURCES)]
    pub(crate) in_cluster: bool,
    /// Use this address instead of a discovered load balancer
    #[arg(long, value_name = "HOST[:PORT]", help_heading = SOURCES)]
    pub(crate) endpoint: Option<Endpoint>,
    /// The cluster's CA certificate, where there is no state store
    #[arg(long, value_name = "FILE", value_parser = input(), help_heading = SOURCES)]
    pub(crate) ca_cert: Option<Input>,
    /// AWS region [default: Terraform's, else the AWS SDK's]
    #[arg(long, value_parser = region, help_heading = SOURCES)]
    pub(crate) region: Option<String>,
    /// AWS profile
    #[arg(long, help_heading = SOURCES)]
    pub(crate) profile: Option<String>,
    /// Make no AWS call, S3 included
    #[arg(long, help_heading = SOURCES)]
    pub(crate) no_aws: bool,
    /// Use no network at all
    #[arg(long, conflicts_with = "via", help_heading = SOURCES)]
    pub(crate) offline: bool,
    #[command(flatten, next_help_heading = SOURCES)]
    pub(crate) network: Network,

    /// One more name or IP that the certificate must carry; repeatable
    #[arg(long = "san", value_name = "NAME", value_delimiter = ',', help_heading = JUDGING)]
    pub(crate) sans: Vec<San>,
    /// The kubeconfig must work without tls-server-name
    #[arg(long, help_heading = JUDGING)]
    pub(crate) no_tls_server_name: bool,
    /// Warn of a server or CA certificate with less than this left [default: 30d]
    #[arg(long, value_name = "DURATION", value_parser = long_duration, help_heading = JUDGING)]
    pub(crate) expiry_warning: Option<Duration>,
    /// Count warnings as errors
    #[arg(long, help_heading = JUDGING)]
    pub(crate) strict: bool,
    /// Count this finding as info; repeatable
    #[arg(long, value_name = "ID", value_delimiter = ',', value_parser = finding, help_heading = JUDGING)]
    pub(crate) allow: Vec<FindingId>,

    /// Plan just this repair
    #[arg(long, value_name = "REPAIR", help_heading = REPAIRS)]
    pub(crate) only: Option<Repair>,
    /// The CA's private key; - for stdin [default: from the state store]
    #[arg(long, value_name = "FILE", value_parser = input(), help_heading = REPAIRS)]
    pub(crate) ca_key: Option<Input>,
    /// Install the certificate on the API nodes this way
    #[arg(long, value_name = "HOW", help_heading = REPAIRS)]
    pub(crate) via: Option<Via>,
    /// An API node: HOST, USER@HOST or an instance id; repeatable [default: discover them]
    #[arg(long = "node", value_name = "TARGET", value_delimiter = ',', requires = "via", help_heading = REPAIRS)]
    pub(crate) nodes: Vec<NodeTarget>,
    /// Configuration file for ssh
    #[arg(long, value_name = "FILE", requires = "via", help_heading = REPAIRS)]
    pub(crate) ssh_config: Option<PathBuf>,
    /// Let API servers older than Kubernetes 1.17 be restarted, one at a time
    #[arg(long, help_heading = REPAIRS)]
    pub(crate) allow_restart: bool,
    /// How long a node may take to serve its new certificate [default: 150s]
    #[arg(long, value_name = "DURATION", value_parser = duration, help_heading = REPAIRS)]
    pub(crate) reload_timeout: Option<Duration>,
}

// The flags of `cert issue`.
#[derive(Debug, Args)]
#[group(skip)]
pub(crate) struct Issue {
    /// The CA's certificate
    #[arg(long, value_name = "FILE", value_parser = input())]
    pub(crate) ca_cert: Input,
    /// The CA's private key; - for stdin
    #[arg(long, value_name = "FILE", value_parser = input())]
    pub(crate) ca_key: Input,
    /// Reissue this certificate, for its own key
    #[arg(long, value_name = "CERT", value_parser = input())]
    pub(crate) from: Option<Input>,
    /// Give it kops's default names for this cluster
    #[arg(long, value_name = "NAME", required_unless_present = "from")]
    pub(crate) cluster: Option<ClusterName>,
    /// One more name or IP; repeatable
    #[arg(long = "san", value_name = "NAME", value_delimiter = ',')]
    pub(crate) sans: Vec<San>,
    /// Where the certificate goes
    #[arg(long, value_name = "FILE")]
    pub(crate) out: PathBuf,
    /// Where the new key goes, without --from. It must not exist yet
    #[arg(
        long,
        value_name = "FILE",
        required_unless_present = "from",
        conflicts_with = "from"
    )]
    pub(crate) key_out: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(crate) enum Repair {
    Kubeconfig,
    Cert,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(crate) enum Via {
    Ssh,
    Ssm,
}

/// Older servers look at their certificate once a minute.
pub(crate) const RELOAD_TIMEOUT: Duration = Duration::from_secs(150);

impl Options {
    /// The combinations that clap cannot rule out.
    pub(crate) fn validate(&self) -> Result<()> {
        let usage = |flag, cause, remedy| Err(Error::new(flag, cause, remedy));
        Input::is_one_piped(self.inputs())?;
        if self.via == Some(Via::Ssm) && self.no_aws {
            return usage("--via ssm", "needs AWS", "Drop --no-aws, or use --via ssh.");
        }
        if self.pull_state.is_some() && self.terraform == Some(Input::Stdin) {
            return usage(
                "--pull-state",
                "needs a folder to run in",
                "Drop --terraform -.",
            );
        }
        if self.via.is_some() && self.only == Some(Repair::Kubeconfig) {
            return usage(
                "--via",
                "has nothing to do under --only kubeconfig",
                "Drop one of them.",
            );
        }
        if self.secret.is_some() && self.kubeconfig == Some(Input::Stdin) {
            return usage(
                "--kubeconfig -",
                "cannot be used to reach a Secret",
                "Name a file.",
            );
        }
        if self.in_cluster
            && self.secret.is_none()
            && (self.kubeconfig.is_some() || self.context.is_some())
        {
            return usage(
                "--in-cluster",
                "uses no kubeconfig",
                "Drop --kubeconfig and --context.",
            );
        }
        Ok(())
    }

    /// The inputs that were given, each of which may be stdin.
    pub(crate) fn inputs(&self) -> impl Iterator<Item = &Input> {
        [
            &self.terraform,
            &self.kubeconfig,
            &self.ca_cert,
            &self.ca_key,
        ]
        .into_iter()
        .flatten()
    }

    /// The flag that rules AWS out, if one does.
    pub(crate) fn aws_veto(&self) -> Option<&'static str> {
        self.offline
            .then_some("--offline")
            .or(self.no_aws.then_some("--no-aws"))
    }

    pub(crate) fn repairs(&self, repair: Repair) -> bool {
        self.only.is_none_or(|only| only == repair)
    }
}
