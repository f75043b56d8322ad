# There is no node, so the script says when a pod is ready.
start() { for pod in $(k get pods -o name "$@"); do k patch "$pod" --subresource=status -p '{"status":{"phase":"Running","conditions":[{"type":"Ready","status":"True"}]}}' >/dev/null; done; }
sets() { k get rs -l app=web -o json | js 'o.items.map(r => r.metadata.annotations["deployment.kubernetes.io/revision"] + ":" + r.status.replicas).sort().join(" ")' | tr -d '"'; }
conditions() { get "$1" '{range .status.conditions[*]}{.type}={.status}/{.reason} {end}'; }
unhashed() { sed -E 's/[4-9bcdf]{6,10}(-[a-z0-9]{5})?/HASH/g'; }

k create deployment web --image=example.test/web:1 --replicas=4
becomes 1:4 sets
becomes 'Available=False/MinimumReplicasUnavailable Progressing=True/ReplicaSetUpdated ' conditions deployment/web
get deployment/web '{.metadata.generation} {.metadata.annotations} {.status.unavailableReplicas}'
k get rs -o json | js 'o.items.map(r => [r.metadata.name, r.metadata.labels, r.metadata.annotations, r.spec.selector, r.status])' | unhashed
start
becomes 'Available=True/MinimumReplicasAvailable Progressing=True/NewReplicaSetAvailable ' conditions deployment/web
get deployment/web '{.status.conditions[*].message}' | unhashed

echo 'a rollout that is stuck, and then scaled in proportion:'
k set image deployment/web web=example.test/web:2
becomes '1:3 2:2' sets
k scale deployment web --replicas=12
becomes '1:9 2:6' sets
k get events --field-selector involvedObject.kind=Deployment -o json | js 'o.items.map(e => e.reason + e.message.replace(/.* set \S+/, "")).sort()'
k patch deployment web -p '{"spec":{"progressDeadlineSeconds":1}}'
refused 'exceeded its progress deadline' k rollout status deployment/web --timeout=30s

echo 'a rollback, and a pause:'
k scale deployment web --replicas=0
becomes '1:0 2:0' sets
k rollout undo deployment/web
becomes '2:0 3:0' sets
k get rs -o json | js 'o.items.flatMap(r => r.metadata.annotations["deployment.kubernetes.io/revision-history"] ?? [])'
becomes 'Available=True/MinimumReplicasAvailable Progressing=True/NewReplicaSetAvailable ' conditions deployment/web
k rollout pause deployment/web
k patch deployment web -p '{"spec":{"replicas":1,"revisionHistoryLimit":0}}'
becomes 3:1 sets
get deployment/web '{.status.conditions[?(@.type=="Progressing")].reason}'

echo 'pods that are refused:'
k apply -f - <<'YAML'
apiVersion: v1
kind: ReplicationController
metadata: {name: refused}
spec: {replicas: 2, template: {metadata: {labels: {app: refused}}, spec: {serviceAccountName: absent, containers: [{name: a, image: a}]}}}
YAML
becomes 'ReplicaFailure=True/FailedCreate ' conditions rc/refused
get rc/refused '{.status.conditions[0].message}'
