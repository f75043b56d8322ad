node_named() {
  k create -f - <<<"{\"apiVersion\":\"v1\",\"kind\":\"Node\",\"metadata\":{\"name\":\"$1\",\"labels\":{\"role\":\"edge\"}}}"
}
pods() { k get pods -o json | js 'o.items.map(p => p.spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms[0].matchFields[0].values + ":" + p.spec.containers[0].image).sort().join(" ")' | tr -d '"'; }
unhashed() { sed -E 's/[4-9bcdf]{6,10}/HASH/g'; }

node_named a; node_named b
k create -f - <<'YAML'
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent}
spec:
  selector: {matchLabels: {app: agent}}
  template:
    metadata: {labels: {app: agent}}
    spec:
      schedulerName: nobody
      nodeSelector: {role: edge}
      tolerations: [{key: node.kubernetes.io/not-ready, operator: Exists}, {key: node.kubernetes.io/unreachable, operator: Exists}]
      containers: [{name: a, image: one}]
YAML
becomes 'a:one b:one' pods
becomes 2 get daemonset/agent '{.status.currentNumberScheduled}'
get daemonset/agent '{.status}'
k get pods -o json | js '[o.items[0].metadata.labels, o.items[0].spec.tolerations]' | unhashed
k get controllerrevisions -o json | js 'o.items.map(r => [r.metadata.name, r.metadata.labels, r.metadata.annotations, r.revision])' | unhashed

echo 'pods that are not available are replaced at once:'
k set image daemonset/agent a=two
becomes 'a:two b:two' pods
k get pods -o json | js 'o.items.map(p => p.metadata.labels["pod-template-generation"])'
k rollout undo daemonset/agent
becomes 'a:one b:one' pods
k rollout history daemonset/agent

echo 'pods follow the nodes:'
# Kubernetes overlooks a node's change while the pod for it is unscheduled, so the DaemonSet is touched too.
k label node a role-; k annotate daemonset agent touched=once
becomes b:one pods
k taint node b evict=yes:NoExecute; k annotate daemonset agent touched-
becomes 0 count pods
becomes '0 0' get daemonset/agent '{.status.desiredNumberScheduled} {.status.numberMisscheduled}'
