//! Reads what else shows whether the workers have joined. What that is depends on conclusions of `resolve`.

use futures_util::future::join_all;
use time::OffsetDateTime;

use crate::observe::{Observation, Observer};
use crate::resolve::{STARTUP, groups_in_doubt, resolve};

pub(super) async fn read(observer: &Observer, seen: &mut Observation) {
    ask_where_fix_would_point(observer, seen).await;
    let Some(listing) = seen.records.aws.read() else {
        return;
    };
    let since = OffsetDateTime::now_utc() - STARTUP;
    let read = async |group: &str| {
        let activities = observer
            .aws
            .scaling_activities(&listing.region, group, since);
        (group.to_owned(), Box::pin(activities).await)
    };
    let activities = join_all(groups_in_doubt(seen).into_iter().map(read)).await;
    seen.activities = activities.into_iter().collect();
}

/// For each entry whose own server did not verify.
async fn ask_where_fix_would_point(observer: &Observer, seen: &mut Observation) {
    for index in 0..seen.clients.len() {
        let client = &seen.clients[index];
        if !observer.could_ask_elsewhere(client) {
            continue;
        }
        let server = {
            let cluster = resolve(seen, OffsetDateTime::now_utc());
            cluster.verified_server(&cluster.clients[index])
        };
        let server = server.and_then(|server| {
            let mut probes = client.at_api.iter().chain(&client.probe);
            let probe = probes.find(|probe| probe.target.address == server.address)?;
            Some((probe.as_ref(), server.name))
        });
        seen.clients[index].asked = observer.ask(&client.entry, server).await;
    }
}
