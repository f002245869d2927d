//! A scriptable stand-in for ELB, Auto Scaling, CloudWatch, STS and S3, with the limits of AWS that moto does not have.

mod cloudwatch;
mod query;
mod s3;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use super::http::{self, Request, Response};
pub use cloudwatch::{Point, cbor_error, reply as cbor_reply};
pub use query::{Activity, Balancer, Group, TargetGroup, query_error};
pub use s3::{etag, s3_error};

pub const ACCOUNT: &str = "111122223333";
pub const BUCKET: &str = "kops-state";
pub const VPC: &str = "vpc-0demo";

/// Answers a call in the stand-in's place, or changes the state just before it is answered.
pub type Script = Box<dyn FnMut(&str, &Request, &mut State) -> Option<Response> + Send>;

#[derive(Default)]
pub struct State {
    pub account: String,
    pub balancers: Vec<Balancer>,
    pub groups: Vec<Group>,
    /// The ARN of each target group, whether or not a load balancer has it.
    pub target_groups: Vec<String>,
    pub points: Vec<Point>,
    pub points_per_page: usize,
    /// The objects of [`BUCKET`], the only bucket.
    pub objects: BTreeMap<String, Vec<u8>>,
    pub bucket_region: String,
    pub has_default_encryption: bool,
    pub page_size: usize,
    pub delay: Duration,
    /// Each call, by action. Those of the ELBv2 API end in `V2`.
    pub calls: Vec<(String, Request)>,
    script: Option<Script>,
}

#[derive(Clone)]
pub struct FakeAws {
    pub url: String,
    state: Arc<Mutex<State>>,
}

impl FakeAws {
    pub fn start() -> Self {
        let state = Arc::new(Mutex::new(State {
            account: ACCOUNT.into(),
            page_size: 400,
            points_per_page: 100_800,
            ..State::default()
        }));
        let shared = Arc::clone(&state);
        let port = http::serve(move |request| {
            let delay = shared.lock().unwrap().delay;
            std::thread::sleep(delay);
            shared.lock().unwrap().answer(request)
        });
        Self {
            url: format!("http://127.0.0.1:{port}"),
            state,
        }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// For a server in front of this one.
    pub fn answer(&self, request: &Request) -> Response {
        self.state().answer(request)
    }

    pub fn script(
        &self,
        script: impl FnMut(&str, &Request, &mut State) -> Option<Response> + Send + 'static,
    ) {
        self.state().script = Some(Box::new(script));
    }

    pub fn calls(&self, action: &str) -> Vec<Request> {
        self.state()
            .calls
            .iter()
            .filter(|call| call.0 == action)
            .map(|call| call.1.clone())
            .collect()
    }
}

/// The access key id and the region that a request was signed with.
pub fn signature(request: &Request) -> (String, String) {
    let scope: Vec<_> = request.headers["authorization"]
        .split("Credential=")
        .nth(1)
        .unwrap()
        .split('/')
        .collect();
    (scope[0].to_owned(), scope[2].to_owned())
}

impl State {
    fn answer(&mut self, request: &Request) -> Response {
        let has = |key| request.form.contains_key(key);
        let action = match (
            request.form.get("Action"),
            request.headers.get("x-amz-target"),
            request.method.as_str(),
        ) {
            (Some(action), ..) if request.form["Version"] == "2015-12-01" => format!("{action}V2"),
            (Some(action), ..) => action.clone(),
            (_, Some(target), _) => target.rsplit('.').next().unwrap().to_owned(),
            _ if request.path.ends_with("/operation/GetMetricData") => "GetMetricData".into(),
            _ if has("location") => "GetBucketLocation".into(),
            _ if has("encryption") => "GetBucketEncryption".into(),
            _ if has("list-type") => "ListObjects".into(),
            (.., "HEAD") => "HeadBucket".into(),
            (.., "PUT") => "PutObject".into(),
            (.., "DELETE") => "DeleteObject".into(),
            _ => "GetObject".into(),
        };
        self.calls.push((action.clone(), request.clone()));
        let mut script = self.script.take();
        let scripted = script
            .as_mut()
            .and_then(|script| script(&action, request, self));
        self.script = script;
        scripted.unwrap_or_else(|| {
            if has("Action") {
                self.query(&action, request)
            } else if action == "GetMetricData" {
                self.metric_data(request)
            } else {
                self.s3(&action, request)
            }
        })
    }
}
