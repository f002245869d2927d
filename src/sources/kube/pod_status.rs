//! How far a pod has got, and why the cluster refused it or could not start it.

use serde_json::Value;

use super::pod_spec::CONTAINER;
use crate::kops::NAMESPACE;
use crate::support::error::{Error, ErrorKind};

pub(super) const OTHER_WAYS: &str = "Or use --via ssh or --via ssm.";
pub(super) const IMAGE_NEEDS: &str =
    "The image of --pod-image needs sh, sleep and the other tools of busybox.";
const PULL_FAILURES: [&str; 5] = [
    "ErrImagePull",
    "ImagePullBackOff",
    "InvalidImageName",
    "ErrImageNeverPull",
    "RegistryUnavailable",
];

#[derive(Debug, PartialEq)]
pub(super) enum PodState {
    /// The kubelet has not reported on it.
    Unnoticed,
    Starting,
    Running,
    /// This variant and the next hold the kubelet's reason.
    ImageNotPulled(String),
    Failed(String),
}

impl PodState {
    pub(super) fn of(status: &Value) -> Self {
        let mut containers = status["containerStatuses"].as_array().into_iter().flatten();
        let state = containers
            .find(|one| one["name"] == CONTAINER)
            .map_or(&Value::Null, |one| &one["state"]);
        if state["terminated"].is_object() {
            return Self::Failed(reason_in(&state["terminated"]));
        }
        if status["phase"] == "Failed" {
            return Self::Failed(reason_in(status));
        }
        let waiting = &state["waiting"];
        match (waiting["reason"].as_str(), state["running"].is_object()) {
            (_, true) => Self::Running,
            (None, false) => Self::Unnoticed,
            (Some("ContainerCreating" | "PodInitializing"), false) => Self::Starting,
            (Some(reason), false) if PULL_FAILURES.contains(&reason) => {
                Self::ImageNotPulled(reason_in(waiting))
            }
            (Some(_), false) => Self::Failed(reason_in(waiting)),
        }
    }
}

/// The `reason` and `message` of a status or an event.
pub(super) fn reason_in(object: &Value) -> String {
    let parts = ["reason", "message"].map(|key| object[key].as_str());
    Vec::from_iter(parts.into_iter().flatten()).join(": ")
}

/// Says who refused a request about a pod. Only the API's message tells RBAC from admission.
pub(super) fn refusal(error: Error) -> Error {
    let says = |words: &str| error.cause.contains(words);
    let (who, remedy) = if says("violates PodSecurity") {
        (
            "Pod Security admission",
            format!(
                "The pod mounts a folder of the host, so {NAMESPACE} must be at the `privileged` level, or this user must be exempt."
            ),
        )
    } else if says(" cannot ") && says(" resource ") {
        (
            "RBAC",
            format!(
                "In {NAMESPACE} this user needs create, get, list and delete on pods, and get and create on pods/exec and pods/portforward."
            ),
        )
    } else if says("answered 400") || says("answered 403") || says("answered 422") {
        (
            "the cluster's admission control",
            format!(
                "Allow a pod in {NAMESPACE} that runs as root on the host's network and mounts a folder of the host."
            ),
        )
    } else {
        return error;
    };
    Error {
        cause: format!("{who} refused kopsan's pod, and {}", error.cause),
        remedy: format!("{remedy} {OTHER_WAYS}"),
        kind: ErrorKind::Denied,
        ..error
    }
}
