//! Asks an API server for `/readyz` and for its Nodes. No request is repeated, no redirect is
//! followed, and no error quotes an answer, since that could hold the credentials.

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::future::join_all;
use http::{Request, StatusCode};
use http_body_util::{BodyExt, Limited};
use hyper_util::rt::TokioExecutor;
use kube::client::{Body, ConfigExt};
use kube::{Client, Config};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use tokio::sync::SemaphorePermit;
use tower::{BoxError, ServiceBuilder};

use super::access::{call, explain};
use super::credentials::Credentials;
use super::node_list::Page;
use crate::model::{Address, ApiReply, Node, Readiness};
use crate::sources::kubeconfig::Entry;
use crate::sources::probe::{Connector, reserve, within};
use crate::support::error::{Error, ErrorKind, Result};

/// kubectl's page size.
const PAGE: usize = 500;
/// Four times what Kubernetes supports.
const MAX_NODES: usize = 20_000;
const MAX_PAGE_BYTES: usize = 32 << 20;
const MAX_READYZ_BYTES: usize = 64 << 10;
/// New connections after one has met a server that is not ready, since a load balancer may have others.
const MORE_CONNECTIONS: usize = 3;
const MAX_CHECKS: usize = 8;

/// `connectors` lead to `server`, and must not be empty.
pub(crate) async fn ask(
    credentials: Credentials,
    entry: &Entry,
    server: &Address,
    connectors: &[Connector],
    timeout: Duration,
) -> Result<ApiReply> {
    let config = &credentials.load(entry, server, timeout).await?;
    let look = async |turn: usize| {
        let connector = &connectors[turn % connectors.len()];
        let connection = Connection::open(config, server, connector, timeout).await?;
        let readyz = connection.readyz().await?;
        // A descriptor must be free again before the next connections wait for theirs.
        let is_needed = !matches!(readyz, Answer::Given(Err(_)));
        Ok::<_, Error>((readyz, is_needed.then_some(connection)))
    };
    let (readiness, connection) = match look(0).await? {
        (Answer::Unauthorized, _) => return Ok(ApiReply::Unauthorized),
        (Answer::Withheld, connection) => (None, connection),
        (Answer::Given(Ok(())), connection) => (Some(Readiness::Ready), connection),
        (Answer::Given(Err(checks)), _) => {
            let is_ready = async |turn| matches!(look(turn).await, Ok((Answer::Given(Ok(())), _)));
            let others = join_all((1..=MORE_CONNECTIONS).map(is_ready)).await;
            match others.iter().position(|is_ready| *is_ready) {
                Some(index) => {
                    let connection = look(index + 1).await.ok().and_then(|found| found.1);
                    (Some(Readiness::Mixed(checks)), connection)
                }
                None => (Some(Readiness::NotReady(checks)), None),
            }
        }
    };
    let nodes = match connection {
        Some(connection) => connection.nodes().await,
        None => Ok(Answer::Withheld),
    };
    let nodes = match nodes {
        Ok(Answer::Unauthorized) => return Ok(ApiReply::Unauthorized),
        Ok(Answer::Withheld) => Ok(None),
        Ok(Answer::Given(nodes)) => Ok(Some(nodes)),
        Err(error) => Err(error),
    };
    Ok(ApiReply::Authorized { readiness, nodes })
}

enum Answer<T> {
    Given(T),
    Unauthorized,
    /// The user may not read it, or a gateway does not pass it on.
    Withheld,
}

struct Connection<'a> {
    client: Client,
    server: &'a Address,
    timeout: Duration,
    _descriptor: Option<SemaphorePermit<'static>>,
}

impl<'a> Connection<'a> {
    async fn open(
        config: &Config,
        server: &'a Address,
        connector: &Connector,
        timeout: Duration,
    ) -> Result<Self> {
        let client = || {
            let http = hyper_util::client::legacy::Client::builder(TokioExecutor::new())
                .build(connector.service(config.rustls_client_config()?));
            let service = ServiceBuilder::new()
                .layer(config.base_uri_layer())
                .option_layer(config.auth_layer()?)
                .layer(config.extra_headers_layer()?)
                .map_err(BoxError::from)
                .service(http);
            Ok(Client::new(service, "default"))
        };
        Ok(Self {
            client: client().map_err(|error: kube::Error| explain(server.url(), &error))?,
            server,
            timeout,
            _descriptor: reserve(1).await,
        })
    }

    /// The inner error has the names of the checks that fail.
    async fn readyz(&self) -> Result<Answer<Result<(), Vec<String>>>> {
        let mut answer = self.get("/readyz", "", MAX_READYZ_BYTES).await?;
        // Kubernetes has /readyz from 1.16.
        if answer.0 == StatusCode::NOT_FOUND {
            answer = self.get("/healthz", "", MAX_READYZ_BYTES).await?;
        }
        let checks = failed_checks(&String::from_utf8_lossy(&answer.1));
        match answer.0 {
            StatusCode::OK => Ok(Answer::Given(Ok(()))),
            status if status.is_server_error() && !checks.is_empty() => {
                Ok(Answer::Given(Err(checks)))
            }
            status => self.without_content("/readyz", status),
        }
    }

    /// Each timeout must bring a page's worth of Nodes, so a list without end costs little more than one.
    async fn nodes(&self) -> Result<Answer<Vec<Node>>> {
        const PATH: &str = "/api/v1/nodes";
        let (mut nodes, mut token) = (BTreeMap::new(), String::new());
        while nodes.len() <= MAX_NODES {
            let wanted = nodes.len() + PAGE;
            let some_pages = async {
                while nodes.len() < wanted {
                    let query = match token.as_str() {
                        "" => format!("?limit={PAGE}"),
                        token => format!(
                            "?limit={PAGE}&continue={}",
                            utf8_percent_encode(token, NON_ALPHANUMERIC)
                        ),
                    };
                    let (status, body) = self.get(PATH, &query, MAX_PAGE_BYTES).await?;
                    if status != StatusCode::OK {
                        return match self.without_content(PATH, status)? {
                            Answer::Withheld if !token.is_empty() => {
                                Err(self.refusal(PATH, status))
                            }
                            end => Ok(Some(end)),
                        };
                    }
                    let page = serde_json::from_slice(&body)
                        .ok()
                        .and_then(Page::into_parts);
                    let page =
                        page.ok_or_else(|| self.failure(PATH, "its answer is no list of Nodes"))?;
                    nodes.extend(page.0.into_iter().map(|node| (node.name.clone(), node)));
                    token = page.1;
                    if token.is_empty() {
                        return Ok(Some(Answer::Given(
                            std::mem::take(&mut nodes).into_values().collect(),
                        )));
                    }
                }
                Ok(None)
            };
            let end = within(self.timeout, some_pages).await;
            if let Some(end) = end.unwrap_or_else(|| Err(self.failure(PATH, "it timed out")))? {
                return Ok(end);
            }
        }
        Err(self.failure(PATH, "the list does not end"))
    }

    async fn get(&self, path: &str, query: &str, limit: usize) -> Result<(StatusCode, Vec<u8>)> {
        let request = async {
            let request = Request::get(format!("{path}{query}")).body(Body::empty());
            let response = self
                .client
                .send(request.map_err(kube::Error::HttpError)?)
                .await?;
            let status = response.status();
            let body = Limited::new(response.into_body(), limit).collect().await;
            Ok((
                status,
                body.map_err(kube::Error::Service)?.to_bytes().into(),
            ))
        };
        let answer = call(self.subject(path), self.timeout, request).await;
        answer.map_err(|error| error.in_call(format!("GET {path}")))
    }

    fn without_content<T>(&self, path: &str, status: StatusCode) -> Result<Answer<T>> {
        match status {
            StatusCode::UNAUTHORIZED => Ok(Answer::Unauthorized),
            StatusCode::FORBIDDEN | StatusCode::NOT_FOUND => Ok(Answer::Withheld),
            _ => Err(self.refusal(path, status)),
        }
    }

    fn refusal(&self, path: &str, status: StatusCode) -> Error {
        self.failure(path, &format!("the Kubernetes API answered {status}"))
    }

    fn failure(&self, path: &str, cause: &str) -> Error {
        let remedy = "Run again, allow more time with --timeout, or pass --no-api.";
        Error::new(self.subject(path), cause, remedy)
            .with_kind(ErrorKind::Unavailable)
            .in_call(format!("GET {path}"))
    }

    fn subject(&self, path: &str) -> String {
        format!("{}{path}", self.server.url())
    }
}

/// A failed check has a line such as `[-]etcd failed: reason withheld`.
fn failed_checks(body: &str) -> Vec<String> {
    let is_name = |name: &&str| {
        name.len() <= 80
            && name
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "/-_.".contains(c))
    };
    let names = body
        .lines()
        .filter_map(|line| Some(line.strip_prefix("[-]")?.split_once(" failed")?.0));
    names
        .filter(is_name)
        .take(MAX_CHECKS)
        .map(str::to_owned)
        .collect()
}
