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
    let clients = seen.clients.iter().enumerate();
    let left: Vec<_> = clients
        .filter(|(_, client)| observer.could_ask_elsewhere(client))
        .collect();
    if left.is_empty() {
        return;
    }
    let servers: Vec<_> = {
        let cluster = resolve(seen, OffsetDateTime::now_utc());
        let server = |(index, _): &(usize, _)| cluster.verified_server(&cluster.clients[*index]);
        left.iter().map(server).collect()
    };
    let mut answers = Vec::new();
    for ((index, client), server) in left.into_iter().zip(servers) {
        let server = server.and_then(|server| {
            let mut probes = client.at_api.iter().chain(&client.probe);
            let probe = probes.find(|probe| probe.target.address == server.address)?;
            Some((probe.as_ref(), server.name))
        });
        answers.push((index, observer.ask(&client.entry, server).await));
    }
    for (index, asked) in answers {
        seen.clients[index].asked = asked;
    }
}
