//! Reads the traffic of Classic load balancers from CloudWatch.

use std::collections::BTreeMap;
use std::sync::Arc;

use aws_sdk_cloudwatch::primitives::DateTime;
use aws_sdk_cloudwatch::types::{Dimension, Metric, MetricDataQuery, MetricStat, StatusCode};
use aws_sdk_cloudwatch::{Client, config};
use futures_util::future::try_join_all;
use time::{Duration, OffsetDateTime};

use super::Aws;
use super::failure::AwsFailure;
use super::request_log::RequestLog;
use crate::model::{ClassicMetrics, MetricsByName, Points, Span};
use crate::support::error::{Error, ErrorKind, Result};

const ACTION: &str = "cloudwatch:GetMetricData";
/// The most that one call takes. A week of hours for so many still fits one page.
const QUERIES: usize = 500;

/// A metric's name, its statistic, and where its points go.
type Series = (&'static str, &'static str, fn(&mut Span) -> &mut Points);

const CONNECTIONS: Series = ("RequestCount", "Sum", |span| &mut span.connections);
const WAITING: Series = ("SurgeQueueLength", "Maximum", |span| &mut span.attempts);
const REFUSED: Series = ("SpilloverCount", "Sum", |span| &mut span.attempts);
const HEALTHY: Series = ("HealthyHostCount", "Maximum", |span| {
    &mut span.healthy_hosts
});
const OPEN: Series = ("EstimatedALBActiveConnectionCount", "Maximum", |span| {
    &mut span.open
});

impl Aws {
    /// A fleet names all its load balancers at once, so that it takes a few calls in each region.
    pub(crate) async fn classic_metrics(
        &self,
        region: &str,
        names: Vec<String>,
    ) -> Result<MetricsByName> {
        let key = (region.to_owned(), names.clone());
        let read = async {
            let config = config::Builder::from(&self.logged_in(Some(region)).await);
            let now = OffsetDateTime::now_utc();
            let reader = Reader {
                client: Client::from_conf(config.interceptor(RequestLog).build()),
                subject: format!("AWS {region}"),
                names: &names,
                until: now.truncate_to_minute() + Duration::MINUTE,
            };
            let (weeks, hours) = tokio::try_join!(
                reader.spans(
                    Duration::WEEK,
                    Duration::HOUR,
                    [CONNECTIONS, WAITING, REFUSED, HEALTHY]
                ),
                reader.spans(
                    Duration::HOUR,
                    Duration::MINUTE,
                    [CONNECTIONS, WAITING, REFUSED, OPEN]
                ),
            )?;
            let metrics = weeks
                .into_iter()
                .zip(hours)
                .map(|(week_by_hour, hour_by_minute)| ClassicMetrics {
                    until: reader.until,
                    week_by_hour,
                    hour_by_minute,
                });
            Ok(Arc::new(names.iter().cloned().zip(metrics).collect()))
        };
        self.metrics.get(key, Box::pin(read)).await
    }
}

struct Reader<'a> {
    client: Client,
    subject: String,
    names: &'a [String],
    until: OffsetDateTime,
}

impl Reader<'_> {
    /// One span for each load balancer's name.
    async fn spans(
        &self,
        length: Duration,
        period: Duration,
        series: [Series; 4],
    ) -> Result<Vec<Span>> {
        let pairs = self
            .names
            .iter()
            .flat_map(|name| series.map(|one| (name, one)));
        let queries: Vec<_> = pairs
            .enumerate()
            .map(|(number, (name, one))| query(number, name, one, period))
            .collect();
        let answers = try_join_all(
            queries
                .chunks(QUERIES)
                .map(|some| self.points(some, length)),
        )
        .await?;
        let mut answers = answers.into_iter().flatten();
        let span = |_| {
            let mut span = Span::default();
            for ((.., place), points) in series.into_iter().zip(&mut answers) {
                place(&mut span).extend(points);
            }
            span
        };
        Ok(self.names.iter().map(span).collect())
    }

    /// The points of each query. An answer that is not whole would pass for silence, so it is an error.
    async fn points(&self, queries: &[MetricDataQuery], length: Duration) -> Result<Vec<Points>> {
        let time = |time: OffsetDateTime| DateTime::from_secs(time.unix_timestamp());
        let request = self
            .client
            .get_metric_data()
            .set_metric_data_queries(Some(queries.to_vec()));
        let request = request
            .start_time(time(self.until - length))
            .end_time(time(self.until));
        let pages = request.into_paginator().send().try_collect().await;
        let pages =
            pages.map_err(|error| AwsFailure::from(error).explain(&self.subject, ACTION))?;
        let mut found: BTreeMap<_, (Points, Option<&StatusCode>)> = BTreeMap::new();
        for result in pages.iter().flat_map(|page| page.metric_data_results()) {
            let (points, status) = found.entry(result.id().unwrap_or_default()).or_default();
            let point = |(at, value): (&DateTime, &f64)| {
                Some((OffsetDateTime::from_unix_timestamp(at.secs()).ok()?, *value))
            };
            points.extend(
                result
                    .timestamps()
                    .iter()
                    .zip(result.values())
                    .filter_map(point),
            );
            *status = result.status_code();
        }
        let whole = |query: &MetricDataQuery| match found.remove(query.id().unwrap_or_default()) {
            Some((points, Some(StatusCode::Complete))) => Ok(points),
            other => {
                let status = other
                    .and_then(|one| one.1)
                    .map_or("no result", StatusCode::as_str);
                let error = Error::new(
                    &self.subject,
                    format!("{ACTION} answered a query with {status}"),
                    "Run again.",
                );
                Err(error.with_kind(ErrorKind::Unavailable))
            }
        };
        queries.iter().map(whole).collect()
    }
}

fn query(
    number: usize,
    name: &str,
    (metric, statistic, _): Series,
    period: Duration,
) -> MetricDataQuery {
    let balancer = Dimension::builder().name("LoadBalancerName").value(name);
    let metric = Metric::builder()
        .namespace("AWS/ELB")
        .metric_name(metric)
        .dimensions(balancer.build());
    let stat = MetricStat::builder()
        .metric(metric.build())
        .period(period.whole_seconds() as i32)
        .stat(statistic);
    MetricDataQuery::builder()
        .id(format!("q{number}"))
        .metric_stat(stat.build())
        .build()
}
