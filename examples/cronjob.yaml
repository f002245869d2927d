# Repairs the kubeconfig in one Secret every 15 minutes. Its account may read and update that
# Secret and nothing else. To only check, run `check` without --yes and drop `update`.
# To check the cluster that the pod runs in, run `check --in-cluster`, which needs no Role at all.
#
# Copy the release's image to your registry, and name it below:
#   skopeo copy oci-archive:kopsan-0.1.0-image.tar docker://registry.example.com/kopsan:0.1.0
# Give the account AWS credentials with iam/check.json, so that it can find the load balancer.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: kopsan
  namespace: default
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: kopsan
  namespace: default
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [demo-kubeconfig]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: kopsan
  namespace: default
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: kopsan
subjects:
  - kind: ServiceAccount
    name: kopsan
    namespace: default
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: kopsan
  namespace: default
spec:
  schedule: "*/15 * * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 0
      template:
        spec:
          serviceAccountName: kopsan
          restartPolicy: Never
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: kopsan
              image: registry.example.com/kopsan:0.1.0
              args: [fix, --yes, --only=kubeconfig, --kubeconfig-secret=default/demo-kubeconfig]
              env:
                - {name: AWS_REGION, value: us-east-1}
                # The undo journal. Mount a persistent volume here to keep it.
                - {name: XDG_STATE_HOME, value: /state}
              volumeMounts:
                - {name: state, mountPath: /state}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
          volumes:
            - {name: state, emptyDir: {}}
