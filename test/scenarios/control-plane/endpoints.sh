make() { k create -f - >/dev/null <<<"---"$'\n'"$1"; }
running() { make "{apiVersion: v1, kind: Pod, metadata: {name: $1, labels: {app: web}}, spec: {nodeName: a, hostname: $1, subdomain: named, tolerations: [{operator: Exists}], containers: [{name: c, image: $image, ports: [{name: http, containerPort: $3}]}]}}"
  k patch pod "$1" --subresource status -p "{\"status\":{\"phase\":\"Running\",\"podIP\":\"$2\",\"podIPs\":[{\"ip\":\"$2\"}],\"conditions\":[{\"type\":\"Ready\",\"status\":\"$4\"}]}}" >/dev/null; }
slices() { k get endpointslices -l "kubernetes.io/service-name=$1" -o json | js "o.items.map((s) => $2).sort()"; }
members() { slices "$1" 's.endpoints?.map((e) => e.addresses[0]).sort().join(" ")'; }
shown() { k get "$@" -o json 2>/dev/null | js '(o.items ?? [o]).map(({metadata: m, ...rest}) => (rest.endpoints?.sort((a, b) => a.addresses[0].localeCompare(b.addresses[0])), [m.generateName, m.labels, m.annotations?.note, m.ownerReferences?.[0].kind, rest]))' | sed -E 's/"uid":"[^"]*"/UID/g'; }
# Keeps the node alive on a slow machine.
beat() { for name in a; do printf -- '---\n{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: %s}, spec: {renewTime: "%s"}}\n' $name "$(date -u +%FT%T.000000Z)"; done | k apply -n kube-node-lease --server-side -f - >/dev/null; }
k wait --for=create serviceaccount/default >/dev/null
make '{apiVersion: v1, kind: Node, metadata: {name: a, labels: {topology.kubernetes.io/zone: east}}, status: {conditions: [{type: Ready, status: "True"}]}}'

make '{apiVersion: v1, kind: Service, metadata: {name: web, labels: {team: blue}}, spec: {selector: {app: web}, ports: [{name: http, port: 80, targetPort: http}]}}'
becomes '[null]' members web; shown endpoints web; shown endpointslices -l kubernetes.io/service-name=web
running one 10.244.0.1 8080 True; running two 10.244.0.2 8080 False
becomes '["10.244.0.1 10.244.0.2"]' members web; becomes 10.244.0.2 get endpoints/web '{.subsets[0].notReadyAddresses[0].ip}'
shown endpoints web; shown endpointslices -l kubernetes.io/service-name=web

make '{apiVersion: v1, kind: Service, metadata: {name: named}, spec: {clusterIP: None, selector: {app: web}, publishNotReadyAddresses: true, trafficDistribution: PreferSameNode}}'
becomes '["10.244.0.1 10.244.0.2"]' members named; shown endpoints named; shown endpointslices -l kubernetes.io/service-name=named

beat; running three 10.244.0.3 9090 True
becomes '["10.244.0.1 10.244.0.2","10.244.0.3"]' members web
k delete pod one --wait=false
becomes '["false true true","true true false"]' slices web 'Object.values(s.endpoints.find((e) => e.conditions.serving).conditions).join(" ")'
becomes 10.244.0.3 get endpoints/web '{.subsets[*].addresses[*].ip}'
k delete service web; becomes '[]' members web; becomes 0 count endpoints -l team=blue

make '{apiVersion: v1, kind: Service, metadata: {name: manual}, spec: {ports: [{port: 80}]}}'
make '{apiVersion: v1, kind: Endpoints, metadata: {name: manual, labels: {team: red}, annotations: {note: kept}}, subsets: [{addresses: [{ip: 10.1.2.3}], notReadyAddresses: [{ip: 10.1.2.4}], ports: [{port: 80}]}]}' 2>/dev/null
becomes '["10.1.2.3 10.1.2.4"]' members manual; shown endpointslices -l kubernetes.io/service-name=manual
k label endpoints manual endpointslice.kubernetes.io/skip-mirror=true 2>/dev/null; becomes '[]' members manual
