make() { k create -f - <<<"---"$'\n'"$1"; }
run() { make "{apiVersion: v1, kind: Pod, metadata: {name: $1}, spec: {$3 containers: [{name: c, image: $image, resources: {$2}}]}}"; }
used() { get "quota/$1" '{.status.used}'; }
counted() { k wait "quota/$1" --for='jsonpath={.status.used}' >/dev/null; used "$1"; }
k wait --for=create serviceaccount/default >/dev/null

k create quota compute --hard=pods=2,requests.cpu=1,limits.memory=1Gi,requests.example.test/gpu=1; counted compute
refused 'pods.*' run vague ''
run one 'requests: {cpu: 600m}, limits: {memory: 512Mi}'
refused 'pods.*' run two 'requests: {cpu: 500m}, limits: {memory: 600Mi}'
becomes 1 get quota/compute '{.status.used.pods}'; used compute
k patch pod one --subresource status -p '{"status":{"phase":"Succeeded"}}'
becomes 0 get quota/compute '{.status.used.pods}'; used compute
k delete quota compute

k create quota lazy --hard=pods=1 --scopes=BestEffort; counted lazy
run idle ''; run busy 'requests: {cpu: 1}'; refused 'pods.*' run idler ''
k delete quota lazy

k create quota objects --hard=configmaps=2,services.nodeports=1,services.loadbalancers=0,count/deployments.apps=0,requests.storage=1Gi,gold.storageclass.storage.k8s.io/persistentvolumeclaims=0,resourcequotas=5,count/unknown.example.test=1; counted objects
k create configmap fits; refused 'configmaps.*' k create configmap excess; refused 'configmaps.*' k create configmap excess --dry-run=server
refused 'deployments.apps .*' k create deployment web --image "$image"
k create service clusterip web --tcp 80,81; refused 'services.*' k patch service web -p '{"spec":{"type":"NodePort"}}'
refused 'persistentvolumeclaims .*' make '{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {storageClassName: gold, accessModes: [ReadWriteOnce], resources: {requests: {storage: 2Gi}}}}'
k delete configmap fits; becomes 1 get quota/objects '{.status.used.configmaps}'
