//! How the user runs Terraform for this cluster, and what its input was.

use std::collections::BTreeSet;
use std::path::Path;

use crate::model::Program;
use crate::observe::{Records, Source};
use crate::sources::terraform::{Applied, CloudAddress, KopsOutput};
use crate::support::error::Error;

pub(crate) struct Workspace<'a> {
    pub(crate) program: &'a Program,
    /// The folder in which the user runs `apply`. `None` for a state or a plan.
    pub(crate) workdir: Option<&'a Path>,
    /// The folder of kops's output, if that was read.
    pub(crate) folder: Option<&'a Path>,
    pub(crate) output: Option<&'a KopsOutput>,
    /// The version of kops that it names.
    pub(crate) stated_kops: Option<&'a str>,
    /// The folder of kops's output is a download, which Terragrunt or `terraform init` overwrites.
    pub(crate) is_copy: bool,
    /// The cluster is a `kops_cluster` resource of terraform-provider-kops, so kops renders nothing.
    pub(crate) is_kops_provider: bool,
    /// The resource that declares the API's load balancer.
    pub(crate) declared: Option<&'a str>,
    /// On another cloud, the API's address in the state.
    pub(crate) cloud_address: Option<&'a CloudAddress>,
    pub(crate) state: State<'a>,
    /// The resources that make a control plane node, by their addresses in the state.
    pub(crate) control_plane: &'a BTreeSet<String>,
    /// On Hetzner, the resources that give the load balancer its addresses without making a server.
    pub(crate) address_resources: &'a [String],
    /// The files and modules that could not be read.
    pub(crate) skipped: &'a [Error],
}

/// What is known of Terraform's state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum State<'a> {
    Read,
    /// The state has nothing of this cluster.
    Empty,
    Absent,
    /// The state is in a backend of this type.
    Remote(&'a str),
    Unreadable(&'a Error),
}

impl<'a> Workspace<'a> {
    pub(super) fn of(records: &'a Records) -> Source<Self> {
        records.terraform.and_then(|read| {
            Source::Read(Self {
                program: &read.program,
                workdir: read.workdir.as_deref(),
                folder: read.folder.as_deref(),
                output: read.output.as_deref(),
                stated_kops: read.rendered.stated.as_deref(),
                is_copy: read.is_copy,
                is_kops_provider: read.is_kops_provider,
                declared: read.declared.as_ref().map(|one| one.address.as_str()),
                cloud_address: read.cloud_addresses.first(),
                state: match &read.applied {
                    Applied::State { .. } => State::Read,
                    Applied::Nothing => State::Empty,
                    Applied::Unknown | Applied::NoStateFile => State::Absent,
                    Applied::Remote(kind) => State::Remote(kind),
                    Applied::Unreadable(error) => State::Unreadable(error),
                },
                control_plane: &read.attachments.control_plane,
                address_resources: &read.address_resources,
                skipped: &read.skipped,
            })
        })
    }
}
