//! Reads the API nodes for `--via`. How to find them depends on conclusions of `resolve`.

use time::OffsetDateTime;

use crate::observe::{NodeSearch, Observation, Observer, Purpose};
use crate::resolve::resolve;

pub(super) async fn read(observer: &Observer, seen: &mut Observation) {
    if let Some(via) = observer.options.via
        && observer.purpose == Purpose::Plan
        && seen.failure().is_none()
    {
        let cluster = resolve(seen, OffsetDateTime::now_utc());
        let search = NodeSearch {
            via,
            load_balancer: cluster.endpoint.live().cloned(),
            servers: cluster
                .clients
                .iter()
                .map(|client| cluster.verified_server(client))
                .collect(),
        };
        seen.nodes = Some(observer.nodes(seen, search).await);
    }
}
