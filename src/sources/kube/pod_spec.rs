//! The pod that `--via pod` runs on an API node. It has no more rights than the repair needs.

use std::time::Duration;

use serde_json::{Value, json};

use crate::kops::CERTIFICATE_FOLDER;

/// busybox 1.37.0-2, as the Kubernetes project publishes it. The digest is from
/// `registry.k8s.io/images/k8s-staging-e2e-test-images/images.yaml` in the kubernetes/k8s.io repository.
pub(crate) const DEFAULT_IMAGE: &str = "registry.k8s.io/e2e-test-images/busybox@sha256:690925c6f3493b235eb590113f8c481564dcd4f1962cf7d5b321f185980721ef";
/// The API server's manifest says which file it serves, and on which port.
const MANIFESTS: &str = "/etc/kubernetes/manifests";
pub(super) const CONTAINER: &str = "kopsan";
/// Every such pod has this label. Its value tells one run's pods from another's.
pub(super) const RUN_LABEL: &str = "kopsan-via-pod";

/// The pod ends by itself after `lifetime`, in case kopsan is killed before it can delete it.
pub(super) fn manifest(
    name: &str,
    node: &str,
    image: &str,
    run: &str,
    lifetime: Duration,
) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "labels": {"app.kubernetes.io/managed-by": "kopsan", RUN_LABEL: run}},
        "spec": {
            "nodeName": node,
            "hostNetwork": true,
            "dnsPolicy": "Default",
            "tolerations": [{"operator": "Exists"}],
            "restartPolicy": "Never",
            "activeDeadlineSeconds": lifetime.as_secs(),
            "terminationGracePeriodSeconds": 0,
            "automountServiceAccountToken": false,
            "enableServiceLinks": false,
            "containers": [{
                "name": CONTAINER,
                "image": image,
                "imagePullPolicy": "IfNotPresent",
                "command": ["sleep", lifetime.as_secs().to_string()],
                "securityContext": {
                    "runAsUser": 0,
                    "runAsGroup": 0,
                    "privileged": false,
                    "allowPrivilegeEscalation": false,
                    "readOnlyRootFilesystem": true,
                    "capabilities": {"drop": ["ALL"]},
                    // As kops's own pods have it, so that SELinux lets it use the host's files.
                    "seLinuxOptions": {"type": "spc_t", "level": "s0"},
                },
                "volumeMounts": [
                    {"name": "certificate", "mountPath": CERTIFICATE_FOLDER},
                    {"name": "manifests", "mountPath": MANIFESTS, "readOnly": true},
                ],
            }],
            "volumes": [
                {"name": "certificate", "hostPath": {"path": CERTIFICATE_FOLDER, "type": "Directory"}},
                {"name": "manifests", "hostPath": {"path": MANIFESTS, "type": "Directory"}},
            ],
        },
    })
}
