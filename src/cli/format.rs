//! `--output`.

use clap::{Args, ValueEnum};

#[derive(Debug, Args)]
pub(super) struct Output {
    /// Print the result in this format. The result goes to stdout, and progress and questions go to stderr
    #[arg(long, short, value_name = "FORMAT", default_value = "text")]
    pub(super) output: Format,
}

#[derive(Debug, Args)]
pub(super) struct PlainOutput {
    /// Print the result in this format. The result goes to stdout, and progress and questions go to stderr
    #[arg(long, short, value_name = "FORMAT", default_value = "text", value_parser = ["text", "json"])]
    pub(super) output: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(super) enum Format {
    Text,
    Json,
    Junit,
    Github,
    Markdown,
    Prometheus,
}
