//! The commands and their help. The flags that they share are in `flags`.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand};

use super::cert::IssueFlags;
use super::flags::{Flags, NetworkFlags, hide_repair_flag};
use super::format::{Format, Output, PlainOutput};
use super::prepare::Prepare;
use super::values::{duration, input};
use crate::model::ClusterName;
use crate::support::files::Input;

/// Repairs the API certificate and kubeconfig of kops clusters that are applied with Terraform
#[derive(Debug, Parser)]
#[command(
    name = "kopsan",
    version,
    max_term_width = 100,
    after_help = "\
Examples:
  kopsan prepare  After kops update cluster: make one terraform apply enough
  kopsan check    In the Terraform folder: what is out of date?
  kopsan fix      Show the plan, ask, repair and verify
  kopsan undo     Take that back

Exit codes:
  0  No error findings
  1  Could not tell, bad input or usage, or a step failed
  2  Error findings, or changes pending"
)]
pub(super) struct Cli {
    #[command(subcommand)]
    pub(super) command: Command,
    /// On stderr, show each file read, request and handshake; twice for more detail
    #[arg(long, short, global = true, action = clap::ArgAction::Count)]
    pub(super) verbose: u8,
}

#[derive(Debug, Subcommand)]
pub(super) enum Command {
    /// Write Terraform that gives nodes the load balancer's addresses in the first apply
    Prepare(Prepare),
    /// Compare Terraform, AWS, the state store, the server and the kubeconfig
    #[command(after_help = "\
Examples:
  kopsan check
  kopsan check --all --output junit
  kopsan check --all --output prometheus --expiry-warning 60d
  terraform show -json tf.plan | kopsan check --terraform -

Exit codes:
  0  No error findings
  1  Could not tell, unreadable input or bad usage
  2  Error findings")]
    #[command(mut_args = hide_repair_flag)]
    Check {
        #[command(flatten)]
        wait: WaitFlag,
        #[command(flatten)]
        output: Output,
        #[command(flatten)]
        options: Flags,
    },
    /// Show what fix would change, and change nothing
    #[command(after_help = "\
Examples:
  kopsan plan
  kopsan plan --via ssh --out repair.json

Exit codes:
  0  Nothing to change, and no error findings
  1  Could not tell, unreadable input or bad usage
  2  Changes pending, or error findings")]
    Plan {
        /// Save the plan, for `fix --plan`
        #[arg(long, value_name = "FILE")]
        out: Option<PathBuf>,
        #[command(flatten)]
        output: Output,
        #[command(flatten)]
        options: Flags,
    },
    /// Plan, ask, repair and verify
    #[command(after_help = "\
Examples:
  kopsan fix
  kopsan fix --yes --wait 10m --via ssm
  kopsan fix --yes --kubeconfig - <old.yaml >new.yaml

Exit codes:
  0  No error findings remain
  1  Could not tell, bad input, a failed step, a stale plan, or no consent
  2  It applied what it could, and error findings remain")]
    Fix {
        /// Do not ask
        #[arg(long, short)]
        yes: bool,
        /// Go on only if the steps equal those of this saved plan
        #[arg(long, value_name = "FILE", value_parser = input())]
        plan: Option<Input>,
        #[command(flatten)]
        wait: WaitFlag,
        #[command(flatten)]
        output: Output,
        #[command(flatten)]
        options: Flags,
    },
    /// Take back the last fix, except what has changed since
    #[command(after_help = "\
Examples:
  kopsan undo
  kopsan undo demo.k8s.local --yes

Exit codes:
  0  Taken back or skipped, or there was nothing to undo
  1  A step failed, bad usage, or no consent")]
    Undo {
        /// Only this cluster [default: the last fix, of this folder's cluster if it has one]
        cluster: Option<ClusterName>,
        /// Do not ask
        #[arg(long, short)]
        yes: bool,
        #[command(flatten)]
        output: PlainOutput,
        #[command(flatten)]
        network: NetworkFlags,
    },
    /// Check again and again, and print what changes
    #[command(after_help = "\
Examples:
  kopsan watch --interval 5m
  kopsan watch --all --output json

Exit codes:
  0  Stopped by SIGINT or SIGTERM
  1  Bad usage")]
    #[command(mut_args = hide_repair_flag)]
    Watch {
        /// Time between rounds
        #[arg(long, value_name = "DURATION", value_parser = duration, default_value = "30s")]
        interval: Duration,
        #[command(flatten)]
        output: PlainOutput,
        #[command(flatten)]
        options: Flags,
    },
    /// Print the API's URL; as JSON, also its TLS server name and CA
    #[command(after_help = "\
Examples:
  kopsan endpoint
  kopsan endpoint --kubectl        For a teammate who has no kopsan
  kopsan endpoint --output json    For Terraform's external data source

Exit codes:
  0  Printed
  1  No address is known, the sources conflict, or bad input")]
    #[command(mut_args = hide_repair_flag)]
    Endpoint {
        /// Print the kubectl command that gives a kubeconfig these values
        #[arg(long, conflicts_with = "output")]
        kubectl: bool,
        #[command(flatten)]
        wait: WaitFlag,
        #[command(flatten)]
        output: PlainOutput,
        #[command(flatten)]
        options: Flags,
    },
    /// Inspect or issue a single certificate
    #[command(
        subcommand,
        after_help = "\
Examples:
  kopsan cert inspect server.crt
  kopsan cert issue --help

Exit codes:
  0  Done
  1  Bad input or usage"
    )]
    Cert(CertCommand),
    /// Print the JSON Schema of `--output json`
    #[command(
        after_help = "Examples:\n  kopsan schema >report.schema.json\n\nExit codes:\n  0  Printed\n  1  Bad usage"
    )]
    Schema,
    /// Print shell completions
    #[command(
        after_help = "Examples:\n  source <(kopsan completions bash)\n\nExit codes:\n  0  Printed\n  1  Bad usage"
    )]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Print the man page
    #[command(
        after_help = "Examples:\n  kopsan man --out ~/.local/share/man/man1\n\nExit codes:\n  0  Done\n  1  Bad usage, or it could not be written"
    )]
    Man {
        /// Write a page for every command into this folder
        #[arg(long, value_name = "FOLDER")]
        out: Option<PathBuf>,
    },
}

#[derive(Debug, Subcommand)]
pub(super) enum CertCommand {
    /// Show the certificates in a file, or those that a server presents
    #[command(after_help = "\
Examples:
  kopsan cert inspect server.crt
  kopsan cert inspect api.example.com:8443 --output json

Exit codes:
  0  Shown, whether or not they are trusted
  1  No certificate could be read")]
    Inspect {
        /// A PEM or DER file, - for stdin, or a server
        #[arg(value_name = "FILE|HOST[:PORT]")]
        source: PathBuf,
        #[command(flatten)]
        output: PlainOutput,
        #[command(flatten)]
        network: NetworkFlags,
    },
    /// Sign an API server certificate into a file
    #[command(after_help = "\
Examples:
  kopsan cert issue --ca-cert ca.crt --ca-key ca.key --from server.crt \\
    --san lb.example.com --out new.crt
  kopsan cert issue --ca-cert ca.crt --ca-key - --cluster demo.k8s.local \\
    --out server.crt --key-out server.key

Exit codes:
  0  Written
  1  Bad input or usage; nothing was written")]
    Issue {
        #[command(flatten)]
        issue: IssueFlags,
        #[command(flatten)]
        output: PlainOutput,
    },
}

#[derive(Debug, Args)]
pub(super) struct WaitFlag {
    /// Retry for this long, while waiting can make the cluster healthy
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    pub(super) wait: Option<Duration>,
}

impl Command {
    pub(super) fn is_for_a_fleet(&self) -> bool {
        match self {
            Self::Check { options, .. }
            | Self::Plan { options, .. }
            | Self::Fix { options, .. }
            | Self::Watch { options, .. } => options.all,
            _ => false,
        }
    }

    pub(super) fn format(&self) -> Format {
        match self {
            Self::Check { output, .. } | Self::Plan { output, .. } | Self::Fix { output, .. } => {
                output.output
            }
            Self::Prepare(Prepare { output, .. })
            | Self::Undo { output, .. }
            | Self::Watch { output, .. }
            | Self::Endpoint { output, .. }
            | Self::Cert(CertCommand::Inspect { output, .. } | CertCommand::Issue { output, .. })
                if output.output == "json" =>
            {
                Format::Json
            }
            _ => Format::Text,
        }
    }

    /// Whether stdout is taken by the repaired kubeconfig.
    pub(super) fn filters_stdin(&self) -> bool {
        matches!(self, Self::Fix { options, .. } if options.kubeconfig == Some(Input::Stdin))
    }

    /// Whether a program that reads the output expects a report even of a failure.
    pub(super) fn answers_with_report(&self) -> bool {
        matches!(
            self,
            Self::Check { .. } | Self::Plan { .. } | Self::Fix { .. } | Self::Undo { .. }
        )
    }
}
