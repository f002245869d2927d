//! The commands and their help. The flags that they share are in `flags`.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Parser, Subcommand};

use super::cert::IssueFlags;
use super::flags::{Flags, NetworkFlags, WaitFlag, hide_repair_flag};
use super::format::{Format, Output, PlainOutput};
use super::migrate::Migrate;
use super::prepare::Prepare;
use super::values::{duration, input};
use crate::model::ClusterName;
use crate::support::files::Input;

/// kopsan repairs the API certificate and the kubeconfig of kops clusters that are applied with Terraform
#[derive(Debug, Parser)]
#[command(
    name = "kopsan",
    version,
    max_term_width = 100,
    after_help = "\
Examples:
  kopsan prepare  Run this after kops update cluster, so that one terraform apply is enough
  kopsan check    Run this in the Terraform folder to see what is wrong, and why
  kopsan fix      Show a plan, ask you, make the repairs and verify them
  kopsan undo     Take the last fix back
  kopsan migrate  See the next step away from gossip and a Classic load balancer

Exit codes:
  0  No finding has the severity error.
  1  kopsan could not tell, the input or usage was wrong, or a step failed.
  2  A finding has the severity error, or there are changes to make."
)]
pub(super) struct Cli {
    #[command(subcommand)]
    pub(super) command: Command,
    /// Show each file, request and handshake on stderr. Give it twice for more detail
    #[arg(long, short, global = true, action = clap::ArgAction::Count)]
    pub(super) verbose: u8,
}

#[derive(Debug, Subcommand)]
pub(super) enum Command {
    /// Write Terraform that gives nodes the load balancer's addresses in the first apply
    Prepare(Prepare),
    /// Find what is wrong, by comparing Terraform, AWS, the state store, the API server and the kubeconfig
    #[command(after_help = "\
Examples:
  kopsan check
  kopsan check --all --output junit
  kopsan check --all --output prometheus --expiry-warning 60d
  terraform show -json tf.plan | kopsan check --terraform -

Exit codes:
  0  No finding has the severity error.
  1  kopsan could not tell, an input could not be read, or the usage was wrong.
  2  A finding has the severity error.")]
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
  kopsan plan --via pod --out repair.json

Exit codes:
  0  There is nothing to change, and no finding has the severity error.
  1  kopsan could not tell, an input could not be read, or the usage was wrong.
  2  There are changes to make, or a finding has the severity error.")]
    Plan {
        /// Save the plan in this file, for `kopsan fix --plan`
        #[arg(long, value_name = "FILE")]
        out: Option<PathBuf>,
        #[command(flatten)]
        output: Output,
        #[command(flatten)]
        options: Flags,
    },
    /// Show a plan, ask you, make the repairs and verify them
    #[command(after_help = "\
Examples:
  kopsan fix
  kopsan fix --yes --wait 10m --via pod
  kopsan fix --kubeconfig-secret flux-system/prod --kubeconfig-secret argocd/prod
  kopsan fix --yes --kubeconfig - <old.yaml >new.yaml

Exit codes:
  0  No finding with the severity error remains.
  1  kopsan could not tell, an input was wrong, a step failed, the saved plan was stale,
     or you did not agree.
  2  kopsan repaired what it could, and a finding with the severity error remains.")]
    Fix {
        /// Go ahead without asking
        #[arg(long, short)]
        yes: bool,
        /// Make changes only if the steps are the same as in this saved plan
        #[arg(long, value_name = "FILE", value_parser = input())]
        plan: Option<Input>,
        #[command(flatten)]
        wait: WaitFlag,
        #[command(flatten)]
        output: Output,
        #[command(flatten)]
        options: Flags,
    },
    /// Lead the move from gossip and a Classic load balancer, which kops 1.37 refuses, one step at a time
    #[command(mut_args = hide_repair_flag)]
    Migrate(Migrate),
    /// Take back the last fix, but leave alone whatever someone has changed since
    #[command(after_help = "\
Examples:
  kopsan undo
  kopsan undo demo.k8s.local --yes

Exit codes:
  0  Each change was taken back or left alone, or there was nothing to undo.
  1  A step failed, the usage was wrong, or you did not agree.")]
    Undo {
        /// Take back only the last fix of this cluster [default: the cluster of the Terraform in this folder, or else any cluster]
        cluster: Option<ClusterName>,
        /// Go ahead without asking
        #[arg(long, short)]
        yes: bool,
        #[command(flatten)]
        output: PlainOutput,
        #[command(flatten)]
        network: NetworkFlags,
    },
    /// Check at an interval, and print only what has changed
    #[command(after_help = "\
Examples:
  kopsan watch --interval 5m
  kopsan watch --all --output json

Exit codes:
  0  SIGINT or SIGTERM stopped it.
  1  The usage was wrong.")]
    #[command(mut_args = hide_repair_flag)]
    Watch {
        /// Wait this long between two checks
        #[arg(long, value_name = "DURATION", value_parser = duration, default_value = "30s")]
        interval: Duration,
        #[command(flatten)]
        output: PlainOutput,
        #[command(flatten)]
        options: Flags,
    },
    /// Print the API's URL. The JSON output also has its TLS server name and its CA
    #[command(after_help = "\
Examples:
  kopsan endpoint
  kopsan endpoint --kubectl        Print a line for a teammate who has only kubectl
  kopsan endpoint --output json    Print JSON for Terraform's external data source

Exit codes:
  0  The address was printed.
  1  No address is known, the sources disagree, or an input was wrong.")]
    #[command(mut_args = hide_repair_flag)]
    Endpoint {
        /// Print the kubectl commands that give a kubeconfig this URL, TLS server name and CA. They hold no secret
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
  0  The command succeeded.
  1  The input or usage was wrong."
    )]
    Cert(CertCommand),
    /// Print the JSON Schema of `--output json`
    #[command(
        after_help = "Examples:\n  kopsan schema >report.schema.json\n\nExit codes:\n  0  It was printed.\n  1  The usage was wrong."
    )]
    Schema,
    /// Print shell completions
    #[command(
        after_help = "Examples:\n  source <(kopsan completions bash)\n\nExit codes:\n  0  It was printed.\n  1  The usage was wrong."
    )]
    Completions {
        /// Print them for this shell
        shell: clap_complete::Shell,
    },
    /// Print the man page
    #[command(
        after_help = "Examples:\n  kopsan man --out ~/.local/share/man/man1\n\nExit codes:\n  0  It was printed or written.\n  1  The usage was wrong, or a page could not be written."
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
  0  The certificates were shown, whether or not they are trusted.
  1  No certificate could be read.")]
    Inspect {
        /// Read this PEM or DER file, or connect to this server. Use - for stdin
        #[arg(value_name = "FILE|HOST[:PORT]")]
        source: PathBuf,
        #[command(flatten)]
        output: PlainOutput,
        #[command(flatten)]
        network: NetworkFlags,
    },
    /// Sign an API server certificate, and write it to a file
    #[command(after_help = "\
Examples:
  kopsan cert issue --ca-cert ca.crt --ca-key ca.key --from server.crt \\
    --san lb.example.com --out new.crt
  kopsan cert issue --ca-cert ca.crt --ca-key - --cluster demo.k8s.local \\
    --out server.crt --key-out server.key

Exit codes:
  0  The certificate was written.
  1  The input or usage was wrong, and nothing was written.")]
    Issue {
        #[command(flatten)]
        issue: IssueFlags,
        #[command(flatten)]
        output: PlainOutput,
    },
}

impl Command {
    /// `None` for a command that makes no report of clusters.
    pub(super) fn flags(&self) -> Option<&Flags> {
        match self {
            Self::Check { options, .. }
            | Self::Plan { options, .. }
            | Self::Fix { options, .. }
            | Self::Migrate(Migrate { options, .. })
            | Self::Watch { options, .. } => Some(options),
            _ => None,
        }
    }

    pub(super) fn format(&self) -> Format {
        match self {
            Self::Check { output, .. }
            | Self::Plan { output, .. }
            | Self::Fix { output, .. }
            | Self::Migrate(Migrate { output, .. }) => output.output,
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
            Self::Check { .. }
                | Self::Plan { .. }
                | Self::Fix { .. }
                | Self::Migrate(_)
                | Self::Undo { .. }
        )
    }
}
