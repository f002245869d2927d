//! Short-lived pods on the API nodes: starting them, running a script in one, and deleting them.

use std::io;
use std::time::{Duration, Instant};

use futures_util::future::try_join_all;
use k8s_openapi::api::core::v1::{Event, Node, Pod};
use kube::api::{ApiResource, AttachParams, DeleteParams, DynamicObject, ListParams, PostParams};
use kube::{Api, Client, ResourceExt};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};

use super::access::{Clients, call};
use super::pod_spec::{CONTAINER, RUN_LABEL, manifest};
use super::pod_status::{IMAGE_NEEDS, OTHER_WAYS, PodState, reason_in, refusal};
use crate::kops::{CERTIFICATE_FOLDER, NAMESPACE};
use crate::model::{Host, PodAccess};
use crate::pki::Certificate;
use crate::sources::probe::{Stream, served_chain};
use crate::support::digest::Digest;
use crate::support::error::{Error, ErrorKind, Result};

/// In units of `--timeout`: how long a kubelet has to notice a pod, and to pull its image and start it.
const NOTICE_STEPS: u32 = 2;
const START_STEPS: u32 = 12;
/// A stream passes through the API server, the kubelet and the container runtime.
const STREAM_STEPS: u32 = 3;

/// Tells the pods of one fix, and of its `undo`, from all others.
#[derive(Clone, Debug, Default)]
pub(crate) struct PodRun(String);

impl PodRun {
    pub(crate) fn named(unique: &str) -> Self {
        Self(format!("{:.8}", Digest::of(unique)))
    }
}

/// The pods of one run. Whoever starts one must call [`Self::delete_own`].
pub(crate) struct Pods {
    pub(crate) access: PodAccess,
    clients: Clients,
    timeout: Duration,
    /// Part of each pod's name and label.
    run: String,
}

impl Pods {
    /// Signs in, and makes no pod. It deletes those of `run` that are left, and any that have ended.
    /// A pod of another run that has not ended may be in use on another machine.
    pub(crate) async fn open(access: &PodAccess, run: &PodRun, timeout: Duration) -> Result<Self> {
        let pods = Self {
            access: access.clone(),
            clients: access.api.clients(timeout).await?,
            timeout,
            run: run.0.clone(),
        };
        let is_left =
            |pod: &DynamicObject| pod.labels().get(RUN_LABEL) == Some(&run.0) || has_ended(pod);
        pods.delete_labelled(RUN_LABEL, is_left).await?;
        Ok(pods)
    }

    /// `false` only if the API lists no Node of that name.
    pub(crate) async fn may_have_node(&self, node: &str) -> bool {
        let resource = ApiResource::erase::<Node>(&());
        let api = Api::<DynamicObject>::all_with(self.clients.reads.clone(), &resource);
        let params = ListParams::default().fields(&format!("metadata.name={node}"));
        let listed = self.call(node, api.list(&params)).await;
        !listed.is_ok_and(|nodes| nodes.items.is_empty())
    }

    /// Makes the pod of `node`, unless it is there already, and waits until it runs. `work` is how
    /// long the caller may need it.
    pub(crate) async fn start(&self, node: &str, work: Duration) -> Result<()> {
        let name = self.name(node);
        let lifetime = work + self.timeout * START_STEPS + Duration::from_secs(300);
        let pod = serde_json::from_value(manifest(
            &name,
            node,
            &self.access.image,
            &self.run,
            lifetime,
        ))
        .map_err(|error| Error::new(node, error, "This is a bug: please report it."))?;
        let api = self.api::<Pod>();
        if self.call(node, api.get_opt(&name)).await?.is_none() {
            // The pod does not exist yet. Deleting it now shows that kopsan may delete it afterwards.
            self.delete(node, &name).await?;
            let api = untyped::<Pod>(&self.clients.writes);
            self.call(node, api.create(&PostParams::default(), &pod))
                .await?;
        }
        self.wait_until_running(node).await
    }

    /// Runs a shell script in the pod of `node`, and returns what it printed.
    pub(crate) async fn run(&self, node: &str, script: &str) -> Result<String> {
        let api = Api::<Pod>::namespaced(self.clients.writes.clone(), NAMESPACE);
        let (name, params) = (
            self.name(node),
            AttachParams::default().container(CONTAINER).stdin(true),
        );
        let mut process = self
            .open_stream(node, api.exec(&name, ["sh", "-s"], &params))
            .await?;
        let broken = |cause: String| silent_kubelet(node, &cause);
        let (mut stdin, status) = (process.stdin().zip(process.take_status()))
            .ok_or_else(|| broken("the exec stream has no stdin".to_owned()))?;
        let (stdout, stderr) = (process.stdout(), process.stderr());
        let talk = async {
            // Before Kubernetes 1.30, closing stdin would close the output too.
            let script = format!("{script}exit\n");
            // If the shell has ended, its status says why.
            let write = async { Ok(stdin.write_all(script.as_bytes()).await) };
            let status = async {
                status
                    .await
                    .ok_or_else(|| broken("the exec stream ended early".to_owned()))
            };
            tokio::try_join!(status, read(stdout), read(stderr), write)
        };
        let (status, output, errors, _) = tokio::time::timeout(self.timeout * STREAM_STEPS, talk)
            .await
            .map_err(|_| broken("a command in the pod timed out".to_owned()))??;
        if status.status.as_deref() == Some("Success") {
            return Ok(output);
        }
        let cause = match Vec::from_iter(errors.lines()).join("; ") {
            printed if printed.is_empty() => status.message.unwrap_or_default(),
            printed => printed,
        };
        let remedy = format!("Correct that and run again. {IMAGE_NEEDS}");
        Err(Error::new(
            node,
            format!("a command in kopsan's pod failed: {cause}"),
            remedy,
        ))
    }

    /// The certificate on a port of the node's own loopback, which the pod shares.
    pub(crate) async fn served(&self, node: &str, port: u16) -> Result<Certificate> {
        let (api, name) = (
            Api::<Pod>::namespaced(self.clients.writes.clone(), NAMESPACE),
            self.name(node),
        );
        let open = || async {
            let forwarder = self
                .open_stream(node, api.portforward(&name, &[port]))
                .await;
            let stream = forwarder.map_err(io::Error::other)?.take_stream(port);
            Ok(Box::new(stream.ok_or(io::ErrorKind::BrokenPipe)?) as Stream)
        };
        let loopback = Host::from(std::net::IpAddr::from([127, 0, 0, 1]));
        let handshake =
            tokio::time::timeout(self.timeout * STREAM_STEPS, served_chain(open, &loopback));
        let chain = handshake
            .await
            .unwrap_or_else(|elapsed| Err(elapsed.into()));
        chain.map(|chain| chain.leaf).map_err(|error| {
            error.downcast().unwrap_or_else(|error| {
                let cause =
                    format!("nothing completes a TLS handshake on its port {port}: {error}");
                Error::new(node, cause, "Check that kube-apiserver runs there.")
                    .with_kind(ErrorKind::Unavailable)
            })
        })
    }

    pub(crate) async fn delete_own(&self) -> Result<()> {
        let selector = format!("{RUN_LABEL}={}", self.run);
        self.delete_labelled(&selector, |_| true).await.map_err(|error| Error {
            remedy: format!("They end by themselves. To remove them now, run: kubectl -n {NAMESPACE} delete pods -l {selector}"),
            cause: format!("kopsan could not delete its pods: {}", error.cause),
            ..error
        })
    }

    async fn wait_until_running(&self, node: &str) -> Result<()> {
        let (api, name, start) = (self.api::<Pod>(), self.name(node), Instant::now());
        let within = |steps| humantime::format_duration(self.timeout * steps);
        loop {
            let pod = self.call(node, api.get(&name)).await?;
            let is_past = |steps| start.elapsed() >= self.timeout * steps;
            let state = PodState::of(&pod.data["status"]);
            if state == PodState::Starting
                && is_past(1)
                && let Some(why) = self.failed_mount(&name).await
            {
                let cause = format!("kopsan's pod cannot mount the node's folders ({why})");
                let remedy = format!(
                    "kops makes {CERTIFICATE_FOLDER} from version 1.22. On other nodes, use --via ssh or --via ssm."
                );
                return Err(Error::new(node, cause, remedy));
            }
            let (cause, remedy) = match state {
                PodState::Running => return Ok(()),
                PodState::ImageNotPulled(why) => (
                    format!("the node cannot pull the image {} ({why})", self.access.image),
                    "Name an image that the nodes can pull with --pod-image, such as a copy of busybox in your own registry.".to_owned(),
                ),
                PodState::Failed(why) => (format!("kopsan's pod failed to start ({why})"), format!("{IMAGE_NEEDS} {OTHER_WAYS}")),
                PodState::Unnoticed if is_past(NOTICE_STEPS) => {
                    return Err(silent_kubelet(node, &format!("it did not take up kopsan's pod within {}", within(NOTICE_STEPS))));
                }
                PodState::Starting if is_past(START_STEPS) => (
                    format!("kopsan's pod did not start within {}", within(START_STEPS)),
                    format!("`kubectl -n {NAMESPACE} get events` says why. If the image is slow to pull, raise --timeout."),
                ),
                PodState::Unnoticed | PodState::Starting => {
                    tokio::time::sleep((start.elapsed() / 10).clamp(Duration::from_millis(100), Duration::from_secs(1))).await;
                    continue;
                }
            };
            return Err(Error::new(node, cause, remedy));
        }
    }

    /// Only an event tells of this. A user who may not list events waits for the time limit instead.
    async fn failed_mount(&self, pod: &str) -> Option<String> {
        let params =
            ListParams::default().fields(&format!("involvedObject.name={pod},reason=FailedMount"));
        let events = self
            .call(pod, self.api::<Event>().list(&params))
            .await
            .ok()?;
        events.items.first().map(|event| reason_in(&event.data))
    }

    async fn delete_labelled(
        &self,
        selector: &str,
        is_wanted: impl Fn(&DynamicObject) -> bool,
    ) -> Result<()> {
        let subject = format!("the pods in {NAMESPACE}");
        let pods = self
            .call(
                &subject,
                self.api::<Pod>()
                    .list(&ListParams::default().labels(selector)),
            )
            .await?;
        let names: Vec<_> = pods
            .iter()
            .filter(|pod| is_wanted(pod))
            .map(ResourceExt::name_any)
            .collect();
        try_join_all(names.iter().map(|name| self.delete(&subject, name)))
            .await
            .map(drop)
    }

    /// With no grace period, the pod goes even if its kubelet does not answer.
    async fn delete(&self, subject: &str, pod: &str) -> Result<()> {
        let params = DeleteParams::default().grace_period(0);
        match self
            .call(subject, self.api::<Pod>().delete(pod, &params))
            .await
        {
            Err(error) if error.kind != ErrorKind::NotFound => Err(error),
            _ => Ok(()),
        }
    }

    async fn call<T>(
        &self,
        subject: &str,
        request: impl Future<Output = kube::Result<T>>,
    ) -> Result<T> {
        call(subject, self.timeout, request).await.map_err(refusal)
    }

    /// The API server passes such a request on to the kubelet, and fails it if that does not answer.
    async fn open_stream<T>(
        &self,
        node: &str,
        request: impl Future<Output = kube::Result<T>>,
    ) -> Result<T> {
        let opened = call(node, self.timeout * NOTICE_STEPS, request).await;
        opened.map_err(|error| {
            if error.is_transient() {
                silent_kubelet(node, &error.cause)
            } else {
                refusal(error)
            }
        })
    }

    /// For reads and deletions, which may be repeated.
    fn api<K: kube::Resource<DynamicType = ()>>(&self) -> Api<DynamicObject> {
        untyped::<K>(&self.clients.reads)
    }

    /// A node's own name may be too long for a pod's.
    fn name(&self, node: &str) -> String {
        format!("kopsan-{}-{:.8}", self.run, Digest::of(node))
    }
}

fn has_ended(pod: &DynamicObject) -> bool {
    matches!(
        pod.data["status"]["phase"].as_str(),
        Some("Succeeded" | "Failed")
    )
}

/// Few fields are read, and the typed forms are large.
fn untyped<K: kube::Resource<DynamicType = ()>>(client: &Client) -> Api<DynamicObject> {
    Api::namespaced_with(client.clone(), NAMESPACE, &ApiResource::erase::<K>(&()))
}

fn silent_kubelet(node: &str, evidence: &str) -> Error {
    let remedy =
        "Check the kubelet on that node, and that the API servers can reach its port 10250.";
    Error::new(
        node,
        format!("the node's kubelet does not answer: {evidence}"),
        remedy,
    )
    .with_kind(ErrorKind::Unavailable)
}

async fn read(pipe: Option<impl AsyncRead + Unpin>) -> Result<String> {
    let mut bytes = Vec::new();
    if let Some(pipe) = pipe {
        let _ = pipe.take(1 << 20).read_to_end(&mut bytes).await;
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
