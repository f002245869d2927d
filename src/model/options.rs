//! The options of a run, as plain data. `cli/flags.rs` explains each field.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use super::{
    ClassicStage, ClusterName, Endpoint, FindingId, Location, NodeTarget, Program, San, SecretName,
    SecretSelector,
};
use crate::support::error::{Error, Result};
use crate::support::files::Input;

#[derive(Clone, Debug, Default)]
pub(crate) struct Options {
    pub(crate) cluster: Option<ClusterName>,
    pub(crate) all: bool,
    pub(crate) terraform: Option<Input>,
    pub(crate) pull_state: Option<Option<Program>>,
    pub(crate) state: Option<Location>,
    pub(crate) kubeconfig: Option<Input>,
    pub(crate) context: Option<String>,
    pub(crate) secrets: Vec<SecretSelector>,
    pub(crate) secret_key: Option<String>,
    pub(crate) in_cluster: bool,
    /// The inputs that are stdin or a pipe. [`Self::with_streams`] finds them.
    pub(crate) streams: Vec<Input>,
    pub(crate) endpoint: Option<Endpoint>,
    pub(crate) ca_cert: Option<Input>,
    pub(crate) region: Option<String>,
    pub(crate) profile: Option<String>,
    /// The variables that are set and that other programs prefer to `AWS_PROFILE`.
    pub(crate) inherited_logins: Vec<&'static str>,
    pub(crate) no_aws: bool,
    pub(crate) login: bool,
    pub(crate) no_api: bool,
    /// The command is one that never asks the API.
    pub(crate) skips_api: bool,
    pub(crate) offline: bool,
    pub(crate) network: Network,
    pub(crate) sans: Vec<San>,
    pub(crate) no_tls_server_name: bool,
    pub(crate) expiry_warning: Option<Duration>,
    pub(crate) strict: bool,
    /// `--wait` was given.
    pub(crate) waits: bool,
    /// An earlier look of that wait found an NLB that did not serve yet.
    pub(crate) awaits_nlb: bool,
    /// The command is `migrate`.
    pub(crate) migrates: bool,
    /// `migrate`'s `--to`.
    pub(crate) asked_stage: Option<ClassicStage>,
    pub(crate) allow: Vec<FindingId>,
    pub(crate) only: Option<Repair>,
    pub(crate) ca_key: Option<Input>,
    pub(crate) via: Option<Via>,
    pub(crate) nodes: Vec<NodeTarget>,
    pub(crate) ssh_config: Option<PathBuf>,
    pub(crate) pod_image: Option<String>,
    pub(crate) allow_restart: bool,
    pub(crate) reload_timeout: Option<Duration>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Network {
    pub(crate) timeout: Option<Duration>,
    pub(crate) dns_server: Option<SocketAddr>,
    pub(crate) hosts_file: Option<PathBuf>,
    /// The environment has the same value, so a printed command needs no flag for it.
    pub(crate) inherits_dns_server: bool,
    pub(crate) inherits_hosts_file: bool,
}

impl Network {
    pub(crate) fn timeout(&self) -> Duration {
        self.timeout.unwrap_or(Duration::from_secs(5))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Repair {
    Kubeconfig,
    Cert,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Via {
    Ssh,
    Ssm,
    Pod,
}

impl Via {
    /// The value of `--via`.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Ssh => "ssh",
            Self::Ssm => "ssm",
            Self::Pod => "pod",
        }
    }
}

/// Older servers look at their certificate once a minute.
pub(crate) const RELOAD_TIMEOUT: Duration = Duration::from_secs(150);

impl Options {
    /// Looks at each input once, so that later layers need not.
    pub(crate) fn with_streams(mut self) -> Self {
        self.streams = self
            .inputs()
            .filter(|input| input.is_stream())
            .cloned()
            .collect();
        self
    }

    pub(crate) fn is_streamed(&self, input: Option<&Input>) -> bool {
        input.is_some_and(|input| self.streams.contains(input))
    }

    pub(crate) fn named_secrets(&self) -> impl Iterator<Item = &SecretName> {
        self.secrets.iter().filter_map(|selector| match selector {
            SecretSelector::One(name) => Some(name),
            SecretSelector::Namespace(_) => None,
        })
    }

    /// Whether the Secrets may be of several clusters, so that kopsan must tell whose each one is.
    pub(crate) fn sorts_secrets(&self) -> bool {
        let named = self.named_secrets().count();
        named < self.secrets.len() || (self.all && named > 0)
    }

    /// Refuses flags that contradict each other.
    pub(crate) fn validate(&self) -> Result<()> {
        Input::is_one_piped(self.inputs())?;
        let (via_pod, has_secrets) = (self.via == Some(Via::Pod), !self.secrets.is_empty());
        let names_kubeconfig = self.kubeconfig.is_some() || self.context.is_some();
        let contradictions = [
            (
                self.all && self.context.is_some() && !has_secrets,
                "--context",
                "this flag names one cluster, and cannot be used with --all",
                "Drop one of them.",
            ),
            (
                self.via == Some(Via::Ssm) && self.no_aws,
                "--via ssm",
                "this flag needs AWS",
                "Drop --no-aws, or use --via pod or --via ssh.",
            ),
            (
                self.pull_state.is_some() && self.terraform == Some(Input::Stdin),
                "--pull-state",
                "this flag needs a folder to run in",
                "Drop --terraform -.",
            ),
            (
                self.via.is_some() && self.only == Some(Repair::Kubeconfig),
                "--via",
                "this flag has nothing to do under --only kubeconfig",
                "Drop one of them.",
            ),
            (
                via_pod && self.allow_restart,
                "--allow-restart",
                "the pod of --via pod cannot restart an API server",
                "Drop --allow-restart, or use --via ssh or --via ssm.",
            ),
            (
                via_pod && self.ssh_config.is_some(),
                "--ssh-config",
                "--via pod does not use ssh",
                "Drop --ssh-config, or use --via ssh.",
            ),
            (
                !via_pod && self.pod_image.is_some(),
                "--pod-image",
                "only --via pod runs an image",
                "Add --via pod, or drop --pod-image.",
            ),
            (
                has_secrets && self.kubeconfig == Some(Input::Stdin),
                "--kubeconfig -",
                "a kubeconfig from stdin cannot be used to reach a Secret",
                "Name a file.",
            ),
            (
                self.in_cluster && !has_secrets && names_kubeconfig,
                "--in-cluster",
                "this flag uses no kubeconfig",
                "Drop --kubeconfig and --context.",
            ),
        ];
        match contradictions.into_iter().find(|(is_given, ..)| *is_given) {
            Some((_, flag, cause, remedy)) => Err(Error::new(flag, cause, remedy)),
            None => Ok(()),
        }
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
