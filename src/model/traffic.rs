//! What CloudWatch holds about a Classic load balancer. A period with no traffic has no point.

use std::collections::BTreeMap;
use std::sync::Arc;

use time::OffsetDateTime;

/// The start of each period that has a value, and that value.
pub(crate) type Points = Vec<(OffsetDateTime, f64)>;

pub(crate) type MetricsByName = Arc<BTreeMap<String, ClassicMetrics>>;

#[derive(Clone, Debug)]
pub(crate) struct ClassicMetrics {
    /// Where both spans end.
    pub(crate) until: OffsetDateTime,
    pub(crate) week_by_hour: Span,
    pub(crate) hour_by_minute: Span,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Span {
    /// Connections that reached an instance.
    pub(crate) connections: Points,
    /// Connections that waited for an instance, or were refused.
    pub(crate) attempts: Points,
    /// Only for the hour. A watch is one connection, however long it lasts.
    pub(crate) open: Points,
    /// Only for the week. It has a point whenever an instance is registered.
    pub(crate) healthy_hosts: Points,
}
