//! Finds and repairs the API address, certificate and kubeconfig of kops clusters that are applied
//! with Terraform.
//!
//! The product is the `kopsan` command. This library is its read-only half, for programs that want
//! the findings as values. It neither prints nor exits; only [`cli`] does.
//!
//! ```no_run
//! # async fn example() -> Result<(), kopsan::Error> {
//! let report = kopsan::Check::new().terraform("infra/cluster").offline().run().await?;
//! for finding in report.clusters.iter().flat_map(|cluster| &cluster.findings) {
//!     println!("{}: {}", finding.id, finding.message);
//! }
//! # Ok(())
//! # }
//! ```

pub mod cli;
pub mod report;

// `docs/architecture.md` has the order of these layers.
mod advise;
mod apply;
mod diagnose;
mod kops;
mod model;
mod observe;
mod pipeline;
mod pki;
mod plan;
mod resolve;
mod sources;
mod support;

#[cfg(test)]
mod mutation_tests;

use std::path::PathBuf;
use std::str::FromStr;

use model::Options;
use report::Report;
pub use support::error::Error;
use support::files::Input;

/// `kopsan check`, as a library call. Whatever is not set is found as the command finds it.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
#[must_use]
pub struct Check {
    options: Options,
    /// The first value that could not be parsed.
    invalid: Option<Error>,
}

impl Check {
    /// A check of the cluster in the current folder, or of the current context.
    pub fn new() -> Self {
        Self::default()
    }

    /// The kops cluster name.
    pub fn cluster(mut self, name: &str) -> Self {
        self.options.cluster = self.parse("cluster", name);
        self
    }

    /// As `--terraform`.
    pub fn terraform(mut self, path: impl Into<PathBuf>) -> Self {
        self.options.terraform = Some(Input::File(path.into()));
        self
    }

    /// As `--state`.
    pub fn state(mut self, url: &str) -> Self {
        self.options.state = self.parse("state", url);
        self
    }

    /// As `--kubeconfig`.
    pub fn kubeconfig(mut self, path: impl Into<PathBuf>) -> Self {
        self.options.kubeconfig = Some(Input::File(path.into()));
        self
    }

    /// As `--endpoint`.
    pub fn endpoint(mut self, address: &str) -> Self {
        self.options.endpoint = self.parse("endpoint", address);
        self
    }

    /// As `--login`.
    pub fn login(mut self) -> Self {
        self.options.login = true;
        self
    }

    /// As `--no-api`.
    pub fn no_api(mut self) -> Self {
        self.options.no_api = true;
        self
    }

    /// As `--offline`.
    pub fn offline(mut self) -> Self {
        self.options.offline = true;
        self
    }

    /// Runs it, inside a Tokio runtime. The future is not `Send`.
    ///
    /// # Errors
    ///
    /// If a value is malformed, or no cluster can be named. A source that cannot be read is in
    /// the report instead.
    pub async fn run(self) -> Result<Report, Error> {
        match self.invalid {
            Some(error) => Err(error),
            None => {
                pipeline::Run::new(self.options, None, &model::Silent)?
                    .check()
                    .await
            }
        }
    }

    fn parse<T: FromStr<Err = String>>(&mut self, what: &str, text: &str) -> Option<T> {
        let parsed = text
            .parse()
            .map_err(|cause| Error::new(what, cause, "Correct that value."));
        self.invalid = self.invalid.take().or(parsed.as_ref().err().cloned());
        parsed.ok()
    }
}
