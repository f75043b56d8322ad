make() { k create -f - >/dev/null <<<"---"$'\n'"$1"; }
budget() { k get pdb "$1" -o json | js '({...o.status, conditions: o.status.conditions.map((c) => [c.type, c.status, c.reason, c.message, c.observedGeneration])})'; }
scaler() { k get hpa "$1" -o json | js '({...o.status, lastScaleTime: undefined, conditions: o.status.conditions.map((c) => [c.type, c.status, c.reason, c.message])})'; }
taints() { k get node "$1" -o json | js '(o.spec.taints ?? []).map((t) => `${t.key}:${t.effect}`).sort()'; }
says() { k patch node "$1" --subresource status -p "{\"status\":{\"conditions\":[{\"type\":\"$2\",\"status\":\"$3\"}]}}" >/dev/null; }
k wait --for=create serviceaccount/default >/dev/null
k create deployment web --image "$image" --replicas 3; k create deployment big --image "$image" --replicas 3
k autoscale deployment web --min 1 --max 5 --cpu 50%; k autoscale deployment big --min 1 --max 2
becomes 3 count pods -l app=web

k create pdb half --selector app=web --min-available 50%; becomes 3 get pdb/half '{.status.expectedPods}'; budget half
for name in $(k get pods -l app=web -o name); do k patch "$name" --subresource status -p '{"status":{"phase":"Running","conditions":[{"type":"Ready","status":"True"}]}}' >/dev/null; done
becomes 3 get pdb/half '{.status.currentHealthy}'; budget half
k create pdb nobody --selector app=none --max-unavailable 1; becomes 1 get pdb/nobody '{.status.observedGeneration}'; budget nobody

for name in a b; do make "{apiVersion: v1, kind: Node, metadata: {name: $name, labels: {kubernetes.io/os: linux}}, status: {conditions: [{type: Ready, status: 'True'}]}}"; done
becomes '[]' taints a; becomes linux get node/a '{.metadata.labels.beta\.kubernetes\.io/os}'
says a MemoryPressure True; k cordon a
becomes '["node.kubernetes.io/memory-pressure:NoSchedule","node.kubernetes.io/unschedulable:NoSchedule"]' taints a
says a MemoryPressure False; k uncordon a; says a Ready False
becomes '["node.kubernetes.io/not-ready:NoExecute","node.kubernetes.io/not-ready:NoSchedule"]' taints a
says a Ready True; becomes '[]' taints a

pod evicted "nodeName: b, containers: [{name: c, image: $image}]"
pod stays "nodeName: b, tolerations: [{key: repair, operator: Exists}], containers: [{name: c, image: $image}]"
k taint node b repair:NoExecute; becomes 1 get pod/evicted '{.metadata.deletionGracePeriodSeconds}'
get pod/evicted '{range .status.conditions[*]}{.type} {.status} {.reason} {.message}{end}'; get pod/stays '[{.metadata.deletionTimestamp}]'

becomes False get hpa/web '{.status.conditions[1].status}'; scaler web
becomes 2 get deployment/big '{.spec.replicas}'
becomes 'New size: 2; reason: Current number of replicas above Spec.MaxReplicas' get events '{.items[*].message}' --field-selector reason=SuccessfulRescale
