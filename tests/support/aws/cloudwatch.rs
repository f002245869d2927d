//! The stand-in's metrics, and its answers to `GetMetricData`, which are in CBOR.

use std::collections::BTreeMap;

use ciborium::{Value, cbor};
use time::OffsetDateTime;

use super::State;
use crate::support::http::{Request, Response};

/// A value in `AWS/ELB`. As in AWS, a minute with no traffic has no point.
#[derive(Clone, Debug)]
pub struct Point {
    pub balancer: String,
    pub metric: &'static str,
    pub minutes_ago: i64,
    pub value: f64,
}

pub fn cbor_error(status: u16, code: &str) -> Response {
    reply(
        status,
        &cbor!({"__type" => code, "message" => "no"}).unwrap(),
    )
}

pub fn reply(status: u16, body: &Value) -> Response {
    let mut bytes = Vec::new();
    ciborium::into_writer(body, &mut bytes).unwrap();
    Response::new(status, bytes).with("smithy-protocol", "rpc-v2-cbor")
}

impl State {
    pub(super) fn metric_data(&self, request: &Request) -> Response {
        let asked: Value = ciborium::from_reader(&request.body[..]).unwrap();
        let queries = field(&asked, "MetricDataQueries").as_array().unwrap();
        if queries.len() > 500 {
            return cbor_error(400, "ValidationError");
        }
        let span =
            ["StartTime", "EndTime"].map(|key| match field(&asked, key).as_tag().unwrap().1 {
                Value::Float(seconds) => *seconds as i64,
                other => other.deserialized().unwrap(),
            });
        let first = field(&asked, "NextToken")
            .as_text()
            .map_or(0, |token| token.parse().unwrap());
        let (page, mut counted, mut results) = (first..first + self.points_per_page, 0, Vec::new());
        for query in queries {
            let points = self.series(field(query, "MetricStat"), span);
            let own = counted..counted + points.len();
            counted = own.end;
            let shown = points
                .iter()
                .rev()
                .zip(own.clone())
                .filter(|one| page.contains(&one.1));
            let (times, values): (Vec<_>, Vec<_>) = shown
                .map(|((at, value), _)| (Value::Tag(1, Box::new((*at).into())), *value))
                .unzip();
            let status = if own.end > page.end {
                "PartialData"
            } else {
                "Complete"
            };
            let result = cbor!({"Id" => field(query, "Id"), "Timestamps" => times, "Values" => values, "StatusCode" => status});
            results.push(result.unwrap());
        }
        let next = (counted > page.end).then(|| page.end.to_string());
        reply(
            200,
            &cbor!({"MetricDataResults" => results, "NextToken" => next}).unwrap(),
        )
    }

    /// The statistic of each period that has a point, by the period's start.
    fn series(&self, stat: &Value, [start, end]: [i64; 2]) -> BTreeMap<i64, f64> {
        let metric = field(stat, "Metric");
        let dimension = &field(metric, "Dimensions").as_array().unwrap()[0];
        let text = |value, key| field(value, key).as_text().unwrap();
        let wanted = [
            text(metric, "Namespace"),
            text(metric, "MetricName"),
            text(dimension, "Name"),
            text(dimension, "Value"),
        ];
        let period: i64 = field(stat, "Period").deserialized().unwrap();
        let (now, mut series) = (OffsetDateTime::now_utc().unix_timestamp(), BTreeMap::new());
        for point in &self.points {
            let at = now - point.minutes_ago * 60;
            if wanted == ["AWS/ELB", point.metric, "LoadBalancerName", &point.balancer]
                && (start..end).contains(&at)
            {
                let value: &mut f64 = series.entry(at - (at - start) % period).or_default();
                *value = match text(stat, "Stat") {
                    "Sum" => *value + point.value,
                    "Maximum" => value.max(point.value),
                    other => panic!("{other} is no known statistic"),
                };
            }
        }
        series
    }
}

fn field<'a>(map: &'a Value, key: &str) -> &'a Value {
    let mut pairs = map.as_map().unwrap().iter();
    pairs
        .find(|pair| pair.0.as_text() == Some(key))
        .map_or(&Value::Null, |pair| &pair.1)
}
