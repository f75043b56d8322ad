make() { k create -f - >/dev/null <<<"---"$'\n'"$1"; }
node() { make "{apiVersion: v1, kind: Node, metadata: {name: $1, labels: {kubernetes.io/hostname: $1, zone: $2}}, status: {allocatable: {cpu: 2, memory: 2Gi, pods: 20}, conditions: [{type: Ready, status: 'True'}]}}"; }
asking() { echo "containers: [{name: c, image: $image, resources: {limits: {$1}}}]"; }
plain="containers: [{name: c, image: $image}]"
decided() { k wait "pod/$1" --for='jsonpath={.status.conditions[0].type}=PodScheduled' >/dev/null; get "pod/$1" "$1: {.spec.nodeName}{.status.conditions[0].reason} {.status.conditions[0].message}"; }
try() { pod "$1" "$2"; decided "$1"; }
near() { echo "affinity: {$1: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: $2, labelSelector: {matchLabels: {app: $3}}}]}}"; }
# Keeps the nodes alive on a slow machine.
beat() { for name in a b; do printf -- '---\n{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: %s}, spec: {renewTime: "%s"}}\n' $name "$(date -u +%FT%T.000000Z)"; done | k apply -n kube-node-lease --server-side -f - >/dev/null; }
k wait --for=create serviceaccount/default >/dev/null

try first "nodeSelector: {zone: east}, containers: [{name: c, image: $image, ports: [{containerPort: 80, hostPort: 80}], resources: {requests: {cpu: 1500m}}}]"
node a east; node b west
becomes '' get nodes '{.items[*].spec.taints}'
becomes a get pod/first '{.spec.nodeName}'
becomes 'Successfully assigned default/first to a' get events '{.items[*].message}' --field-selector reason=Scheduled

try huge "$(asking 'cpu: 3, memory: 3Gi, example.test/gpu: 1')"
try crowded "nodeSelector: {zone: east}, $(asking 'cpu: 1')"
try port "nodeSelector: {zone: east}, containers: [{name: c, image: $image, ports: [{containerPort: 80, hostPort: 80, hostIP: 127.0.0.1}]}]"
try beside "$(near podAffinity zone first), $plain"
try lonely "$(near podAffinity zone nobody), $plain"
try apart "$(near podAntiAffinity zone first), $plain"
try torn "nodeSelector: {zone: east}, $(near podAntiAffinity zone first), $plain"
beat
try rackless "topologySpreadConstraints: [{maxSkew: 1, topologyKey: rack, whenUnsatisfiable: DoNotSchedule}], $plain"
try skewed "nodeSelector: {zone: east}, topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule, nodeAffinityPolicy: Ignore, labelSelector: {matchExpressions: [{key: app, operator: In, values: [first, skewed]}]}}], $plain"
try pinned "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [a]}]}]}}}, $(asking 'cpu: 1')"
try claimless "volumes: [{name: v, persistentVolumeClaim: {claimName: absent}}], $plain"
make '{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: unbound}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}'
try unbound "volumes: [{name: v, persistentVolumeClaim: {claimName: unbound}}], $plain"
try gated "schedulingGates: [{name: example.test/hold}], nodeSelector: {zone: west}, $plain"
k patch pod gated --type=merge -p '{"spec":{"schedulingGates":null}}'; becomes b get pod/gated '{.spec.nodeName}'
pod foreign "schedulerName: other, $plain"

beat; k cordon a; k taint node b team=blue:NoSchedule
try shut-out "$plain"
try tolerant "tolerations: [{key: team, operator: Exists}], $plain"
k uncordon a; becomes a get pod/shut-out '{.spec.nodeName}'
get pod/foreign '[{.spec.nodeName}{.status.conditions}]'

k delete pod crowded pinned port torn skewed >/dev/null
beat; k create priorityclass high --value 100; k create priorityclass polite --value 100 --preemption-policy Never
try polite "priorityClassName: polite, $(asking 'cpu: 2')"
k delete pod polite >/dev/null
pod urgent "priorityClassName: high, $(asking 'cpu: 2')"
becomes a get pod/urgent '{.status.nominatedNodeName}'
becomes 1 get pod/first '{.metadata.deletionGracePeriodSeconds}'
get pod/first '{range .status.conditions[?(@.type=="DisruptionTarget")]}{.status} {.reason} {.message}{end}'
becomes first get events '{.items[*].involvedObject.name}' --field-selector reason=Preempted
k delete pod first --force 2>/dev/null; becomes a get pod/urgent '{.spec.nodeName}'
