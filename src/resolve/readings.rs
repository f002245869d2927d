//! What came of reading each source, and whether enough was read to judge by.

use std::sync::Arc;

use super::route::Attempt;
use crate::model::{ApiReply, Location};
use crate::observe::{Asked, NO_ENTRY, Observation, Source, SourceName};
use crate::sources::terraform::Applied;
use crate::support::error::Error;
use crate::support::words::list;

pub(crate) struct Readings<'a> {
    /// The files that describe the cluster.
    pub(crate) terraform: Source<String>,
    pub(crate) aws: Source<AwsScope<'a>>,
    /// The calls that failed although the load balancers could be listed.
    pub(crate) aws_gaps: Vec<&'a Error>,
    pub(crate) store: Source<&'a Location>,
    /// Where the entries came from.
    pub(crate) kubeconfig: &'a Source<String>,
    /// The entry for which the API answered the most. A failure to list the Nodes is in `api_gap`.
    pub(crate) api: Source<&'a Asked>,
    pub(crate) api_gap: Option<&'a Error>,
    /// One attempt for each address, in order.
    pub(crate) attempts: Vec<Attempt<'a>>,
    pub(crate) why_not_probed: Option<&'static str>,
    /// The first thing that had to be read and could not be.
    pub(crate) failure: Option<&'a Error>,
    /// `failure` leaves too little to judge by.
    pub(crate) lacks_input: bool,
    /// Why the nodes, or one of them, could not be read.
    pub(crate) node_failure: Option<&'a Error>,
    pub(crate) notes: &'a [String],
    /// Under `--all` and `--strict`, a source that was tried has to be read.
    pub(crate) must_be_whole: bool,
}

/// Where in AWS kopsan looked.
#[derive(Clone, Copy, Debug)]
pub(crate) struct AwsScope<'a> {
    pub(crate) region: &'a str,
    pub(crate) account: Option<&'a str>,
}

/// Where the cluster lives, by whichever source tells.
pub(crate) struct Place<'a> {
    pub(crate) account: Option<&'a str>,
    pub(crate) region: Option<&'a str>,
    /// The state store, as kops's `--state` takes it.
    pub(crate) store_url: Option<String>,
}

impl<'a> Readings<'a> {
    pub(super) fn of(seen: &'a Observation) -> Self {
        let records = &seen.records;
        let mut attempts = Vec::from_iter(seen.probes().map(Attempt::of));
        attempts.sort_by_key(|one| one.target.address.to_string());
        attempts.dedup_by_key(|one| &one.target.address);
        let api = asked(seen);
        Self {
            api_gap: api.read().copied().and_then(|asked| match &asked.reply {
                ApiReply::Authorized { nodes, .. } => nodes.as_ref().err(),
                ApiReply::Unauthorized => None,
            }),
            api,
            terraform: records.terraform.and_then(|read| match &read.applied {
                Applied::Unreadable(error) => Source::Unreadable(error.clone()),
                _ => Source::Read(list(&read.files)),
            }),
            aws: records.aws.and_then(|listing| {
                Source::Read(AwsScope {
                    region: &listing.region,
                    account: listing.account.as_deref(),
                })
            }),
            aws_gaps: aws_gaps(seen),
            store: records.store.and_then(|view| Source::Read(&view.location)),
            kubeconfig: &seen.kubeconfig,
            attempts,
            why_not_probed: seen.why_not_probed,
            failure: seen.failure(),
            lacks_input: seen.input_failure().is_some(),
            node_failure: seen.node_failure(),
            notes: &seen.notes,
            must_be_whole: seen.options.all || seen.options.strict,
        }
    }

    /// Each source that was tried and could not be read, or not all of it.
    pub(crate) fn unread(&self) -> impl Iterator<Item = (SourceName, &Error)> {
        let of_aws = self
            .aws
            .error()
            .into_iter()
            .chain(self.aws_gaps.iter().copied());
        let others = [
            (SourceName::Store, self.store.error()),
            (SourceName::Kubeconfig, self.kubeconfig.error()),
            (SourceName::Api, self.api.error().or(self.api_gap)),
        ];
        [(SourceName::Terraform, self.terraform.error())]
            .into_iter()
            .chain(of_aws.map(|error| (SourceName::Aws, Some(error))))
            .chain(others)
            .filter_map(|(name, error)| Some((name, error?)))
    }

    /// The first call to AWS that failed.
    pub(crate) fn aws_failure(&self) -> Option<&Error> {
        self.aws.error().or(self.aws_gaps.first().copied())
    }

    /// Why kopsan could not tell. Unlike `failure`, it need not stand in the way of a repair.
    pub(crate) fn why_cannot_tell(&self) -> Option<&Error> {
        let unread = self.unread().next().filter(|_| self.must_be_whole);
        // A file that exists and cannot be read is never passed over.
        let of_a_file = self.terraform.error();
        self.failure
            .or(of_a_file)
            .or(unread.map(|(_, error)| error))
    }
}

impl<'a> Place<'a> {
    pub(super) fn of(seen: &'a Observation) -> Self {
        let records = &seen.records;
        let terraform = records.terraform.read();
        // A kubeconfig may name the clusters of any account.
        let is_recorded =
            terraform.is_some() || records.store.read().is_some() || !records.groups().is_empty();
        let aws = records
            .aws
            .read()
            .filter(|aws| is_recorded || !aws.load_balancers.is_empty());
        let account = aws.and_then(|aws| aws.account.as_deref());
        let store = records.store.read().map(|view| &view.location);
        let store = store.or(seen.options.state.as_ref()).map(Location::url);
        Self {
            account: account.or_else(|| terraform?.account.as_deref()),
            region: records.region(),
            store_url: store.or_else(|| terraform?.store.clone()),
        }
    }
}

fn asked(seen: &Observation) -> Source<&Asked> {
    let rank = |asked: &&Source<Arc<Asked>>| match asked {
        Source::Read(asked) => match &asked.reply {
            ApiReply::Authorized {
                nodes: Ok(Some(_)), ..
            } => 0,
            ApiReply::Authorized { .. } => 1,
            ApiReply::Unauthorized => 2,
        },
        Source::Unreadable(_) | Source::Failed(_) => 3,
        Source::Skipped(_) => 4,
    };
    match seen.clients.iter().map(|one| &one.asked).min_by_key(rank) {
        Some(asked) => asked.and_then(|asked| Source::Read(asked.as_ref())),
        None => Source::Skipped(seen.why_not_probed.unwrap_or(NO_ENTRY).to_owned()),
    }
}

fn aws_gaps(seen: &Observation) -> Vec<&Error> {
    let Some(listing) = seen.records.aws.read() else {
        return Vec::new();
    };
    let failures = [
        seen.targets
            .as_ref()
            .and_then(|targets| targets.as_ref().err()),
        listing.groups.as_ref().err(),
        listing.deleted_target_groups.as_ref().err(),
    ];
    failures
        .into_iter()
        .flatten()
        .chain(&listing.gaps)
        .collect()
}
