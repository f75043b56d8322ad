# What admission adds to a pod, and the words in which it refuses one.
said() { "$@" 2>&1; }
try() { printf '{apiVersion: v1, kind: Pod, metadata: {name: try}, spec: {%s}}' "$1" | said k create -f - --dry-run=server "${@:2}"; }
standard() { k label namespace default --overwrite "pod-security.kubernetes.io/enforce=$1" "pod-security.kubernetes.io/enforce-version=$2" >/dev/null; }
becomes 1 count serviceaccount default

k create -f - <<'YAML'
apiVersion: v1
kind: LimitRange
metadata: {name: bounds}
spec:
  limits:
    - {type: Container, default: {cpu: 500m, memory: 64Mi}, defaultRequest: {cpu: 200m}, min: {cpu: 100m}, maxLimitRequestRatio: {cpu: 4}}
    - {type: Pod, max: {cpu: 1}}
---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: usual}, value: 7, globalDefault: true, preemptionPolicy: Never}
---
{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: sandbox}, handler: vm, overhead: {podFixed: {cpu: 10m}}, scheduling: {nodeSelector: {sandbox: vm}, tolerations: [{key: sandbox, operator: Exists}]}}
YAML
plain='containers: [{name: a, image: app}]'
becomes 7 try "runtimeClassName: sandbox, $plain" -o 'jsonpath={.spec.priority}'
try "runtimeClassName: sandbox, tolerations: [{key: sandbox, operator: Equal, value: vm}], initContainers: [{name: i, image: app, resources: {limits: {cpu: 300m}}}], $plain" -o json |
  js '[o.metadata.annotations, o.spec.containers[0].resources, o.spec.preemptionPolicy, o.spec.overhead, o.spec.nodeSelector, o.spec.tolerations]'
try 'containers: [{name: a, image: app, resources: {requests: {cpu: 50m}}}]'
try 'containers: [{name: a, image: app}, {name: b, image: app}, {name: c, image: app}]'
try "priority: 1, $plain"
try "priorityClassName: absent, $plain"
try "serviceAccountName: absent, $plain"
try "runtimeClassName: absent, $plain"
try "runtimeClassName: sandbox, nodeSelector: {sandbox: none}, $plain"
try "overhead: {cpu: 1}, $plain"
said k create configmap lost -n absent
said k delete namespace kube-public

reckless='hostPID: true, hostUsers: true, volumes: [{name: h, hostPath: {path: /}}, {name: s, nfs: {server: a, path: /}}],
  securityContext: {runAsUser: 0, runAsNonRoot: false, seLinuxOptions: {type: spc_t, user: u}, appArmorProfile: {type: Unconfined}, sysctls: [{name: net.core.somaxconn, value: "1"}]},
  containers: [
    {name: a, image: app, ports: [{containerPort: 80, hostPort: 80}, {containerPort: 81, hostPort: 81}], livenessProbe: {httpGet: {host: b, port: 80}},
      securityContext: {privileged: true, capabilities: {add: [SYS_ADMIN, CHOWN]}, seLinuxOptions: {role: r, type: other_t}}},
    {name: b, image: app, securityContext: {runAsUser: 0, seccompProfile: {type: Unconfined}}}]'
enforced() { try "$reckless" | grep -oE '"[a-z]+:[a-z0-9.]+"'; }
for each in baseline:v1.18 baseline:latest restricted:v1.21 restricted:latest; do
  standard "${each%:*}" "${each#*:}"
  becomes "\"$each\"" enforced
  try "$reckless"
done
said k create deployment web --image app --dry-run=server
