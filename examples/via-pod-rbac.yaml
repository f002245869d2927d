# What `kopsan fix --via pod` and its `undo` need. An administrator has all of this already.
# Bind both roles to whoever runs kopsan. Treat that user as an administrator: anyone who may create
# a pod in kube-system can read the keys on the control plane nodes.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kopsan-via-pod
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: kopsan-via-pod
  namespace: kube-system
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, get, list, delete]
  # A WebSocket begins with a GET request. Newer API servers also ask for create.
  - apiGroups: [""]
    resources: [pods/exec, pods/portforward]
    verbs: [get, create]
  # Optional. With this, kopsan can say at once that a node lacks the folder that the pod mounts.
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
