//! What the stand-in API servers answer: `/readyz` and the list of Nodes.

use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};

use super::http::{Request, Response};

/// Answers a request in the stand-in's place.
type Script = Arc<dyn Fn(&Request) -> Option<Response> + Send + Sync>;

#[derive(Clone)]
pub struct FakeApi(Arc<Mutex<State>>);

pub struct State {
    /// The checks of `/readyz` that fail.
    pub failing: Vec<&'static str>,
    pub refuses: bool,
    pub nodes: Vec<Node>,
    pub page_size: usize,
    pub calls: Vec<Request>,
    script: Option<Script>,
}

#[derive(Clone, Debug)]
pub struct Node {
    pub instance: String,
    /// `control-plane` or `node`.
    pub role: &'static str,
    pub is_karpenters: bool,
    pub is_ready: bool,
    pub is_cordoned: bool,
    pub minutes_old: i64,
    pub kubernetes: u32,
    pub address: String,
}

pub const DAY: i64 = 24 * 60;

impl Node {
    pub fn new(instance: &str, role: &'static str) -> Self {
        Self {
            instance: instance.to_owned(),
            role,
            is_karpenters: false,
            is_ready: true,
            is_cordoned: false,
            minutes_old: 30 * DAY,
            kubernetes: 36,
            address: "172.20.1.10".into(),
        }
    }

    pub fn json(&self) -> Value {
        let mut labels = json!({format!("node-role.kubernetes.io/{}", self.role): ""});
        if self.is_karpenters {
            labels["karpenter.sh/nodepool"] = "nodes".into();
        }
        json!({
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": {"name": self.instance, "labels": labels, "creationTimestamp": ago(self.minutes_old)},
            "spec": {"providerID": format!("aws:///us-east-1a/{}", self.instance), "unschedulable": self.is_cordoned},
            "status": {
                "addresses": [{"type": "InternalIP", "address": self.address}],
                "conditions": [{"type": "Ready", "status": if self.is_ready { "True" } else { "Unknown" }}],
                "nodeInfo": {"kubeletVersion": format!("v1.{}.0", self.kubernetes)},
            },
        })
    }
}

/// In RFC 3339.
pub fn ago(minutes: i64) -> String {
    let then = time::OffsetDateTime::now_utc() - time::Duration::minutes(minutes);
    humantime::format_rfc3339_seconds(then.into()).to_string()
}

impl Default for FakeApi {
    fn default() -> Self {
        Self(Arc::new(Mutex::new(State {
            failing: Vec::new(),
            refuses: false,
            nodes: vec![
                Node::new("i-0a", "control-plane"),
                Node::new("i-0b", "node"),
            ],
            page_size: 500,
            calls: Vec::new(),
            script: None,
        })))
    }
}

impl FakeApi {
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    pub fn script(&self, script: impl Fn(&Request) -> Option<Response> + Send + Sync + 'static) {
        self.state().script = Some(Arc::new(script));
    }

    pub(super) fn answer(&self, request: &Request) -> Response {
        self.state().calls.push(request.clone());
        let script = self.state().script.clone();
        if let Some(response) = script.and_then(|script| script(request)) {
            return response;
        }
        let state = self.state();
        match request.path.as_str() {
            _ if state.refuses => Response::new(401, "Unauthorized"),
            "/readyz" if state.failing.is_empty() => Response::new(200, "ok"),
            "/readyz" => {
                let line = |check| format!("[-]{check} failed: reason withheld\n");
                let lines: String = state.failing.iter().map(line).collect();
                Response::new(500, format!("[+]ping ok\n{lines}readyz check failed\n"))
            }
            "/api/v1/nodes" => {
                let start = request
                    .form
                    .get("continue")
                    .map_or(0, |token| token.parse().unwrap());
                let end = state.nodes.len().min(start + state.page_size);
                let next = (end < state.nodes.len()).then(|| end.to_string());
                let items = Value::from_iter(state.nodes[start..end].iter().map(Node::json));
                let list =
                    json!({"metadata": {"continue": next.unwrap_or_default()}, "items": items});
                Response::new(200, list.to_string())
            }
            _ => Response::new(200, "{}"),
        }
    }
}
