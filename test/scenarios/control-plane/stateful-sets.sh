# There is no node, so the script says when a pod is ready.
start() { k patch pod "$1" --subresource=status -p '{"status":{"phase":"Running","conditions":[{"type":"Ready","status":"True"}]}}' >/dev/null; }
pods() { get pods '{range .items[*]}{.metadata.name}:{.spec.containers[0].image} {end}'; }
unhashed() { sed -E 's/[4-9bcdf]{6,10}/HASH/g'; }

k apply -f - <<'YAML'
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: store}
spec:
  replicas: 2
  serviceName: peers
  selector: {matchLabels: {app: store}}
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete, whenScaled: Delete}
  template: {metadata: {labels: {app: store}}, spec: {automountServiceAccountToken: false, containers: [{name: a, image: one}], volumes: [{name: tmp, emptyDir: {}}]}}
  volumeClaimTemplates: [{metadata: {name: data, labels: {tier: disk}}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]
YAML
becomes 1 get statefulset/store '{.status.replicas}'
get statefulset/store '{.status}' | unhashed
get pod/store-0 '{.metadata.generateName} {.metadata.labels} {.spec.hostname} {.spec.subdomain} {.spec.volumes}' | unhashed
becomes StatefulSet get pvc/data-store-0 '{.metadata.ownerReferences[*].kind}'
get pvc/data-store-0 '{.metadata.labels} {.metadata.ownerReferences[0].controller} {.metadata.ownerReferences[0].blockOwnerDeletion}'
k get controllerrevisions -o json | js 'o.items.map(r => [r.metadata.labels, Object.keys(r.metadata.annotations), r.revision, r.data.spec.template.$patch])' | unhashed
start store-0; becomes 'store-0:one store-1:one ' pods; start store-1

echo 'a partition keeps the old revision, also for a pod that is made again:'
k patch statefulset store -p '{"spec":{"updateStrategy":{"rollingUpdate":{"partition":1}},"template":{"spec":{"containers":[{"name":"a","image":"two"}]}}}}'
becomes 'store-0:one store-1:two ' pods; start store-1
k delete pod store-0 --wait=false
becomes Pending get pod/store-0 '{.status.phase}'; start store-0
becomes '2 1 1' get statefulset/store '{.status.readyReplicas} {.status.currentReplicas} {.status.updatedReplicas}'
pods
k rollout undo statefulset/store 2>/dev/null
becomes 'store-0:one store-1:one ' pods; start store-1
k rollout history statefulset/store

echo 'claims go as the retention policy says:'
k scale statefulset store --replicas=1
becomes data-store-0 get pvc '{.items[*].metadata.name}'
k get events --field-selector involvedObject.kind=StatefulSet,type=Normal -o json | js '[...new Set(o.items.map(e => e.reason + ": " + e.message))].sort()'
k delete statefulset store
becomes 0 count pods,pvc,controllerrevisions
