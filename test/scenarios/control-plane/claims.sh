make() { k create -f - >/dev/null <<<"---"$'\n'"$1"; }
volume() { make "{apiVersion: v1, kind: PersistentVolume, metadata: {name: $1}, spec: {capacity: {storage: $2}, accessModes: [ReadWriteOnce], ${3:-hostPath: {path: /srv/$1\}}}}"; becomes Available get "pv/$1" '{.status.phase}' >/dev/null; }
claim() { make "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: $1}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: $2}}, $3}}"; }
class() { make "{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: $1}, $2}"; }
told() { local which=(--field-selector "involvedObject.name=$1,reason=$2"); becomes 1 count events "${which[@]}" >/dev/null; get events '{.items[0].type} {.items[0].reason} {.items[0].source.component}: {.items[0].message}' "${which[@]}" | sed 's/\. If .*//'; }
using() { pod "$1" "volumes: [{name: data, $2}], containers: [{name: c, image: $image}]"; }
# Keeps the nodes alive on a slow machine.
beat() { for name in a b; do printf -- '---\n{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: %s}, spec: {renewTime: "%s"}}\n' $name "$(date -u +%FT%T.000000Z)"; done | k apply -n kube-node-lease --server-side -f - >/dev/null; }
k wait --for=create serviceaccount/default >/dev/null
for name in a b; do make "{apiVersion: v1, kind: Node, metadata: {name: $name, labels: {disk: $name}}, status: {allocatable: {pods: 9}, conditions: [{type: Ready, status: 'True'}]}}"; done

volume large 5Gi; volume small 2Gi
claim first 1Gi; becomes Bound get pvc/first '{.status.phase}'
get pvc/first '{.spec.volumeName} {.status} {.metadata.annotations} {.metadata.finalizers}'
get pv/small '{.status.phase} {.spec.claimRef.kind} {.spec.claimRef.name} {.metadata.annotations}'
claim greedy 9Gi; told greedy FailedBinding
claim picky 9Gi 'volumeName: large'; told picky VolumeMismatch
claim late-comer 1Gi 'volumeName: small'; told late-comer FailedBinding
claim classless 1Gi 'storageClassName: absent'; told classless ProvisioningFailed

beat; using user 'persistentVolumeClaim: {claimName: first}'; k wait pod/user --for=condition=PodScheduled
k delete pvc first --wait=false; get pvc/first '{.status.phase} {.metadata.finalizers}'
k delete pod user --force 2>/dev/null; becomes Released get pv/small '{.status.phase}'
k patch pv small -p '{"spec":{"persistentVolumeReclaimPolicy":"Delete"}}'; becomes Failed get pv/small '{.status.phase}'; get pv/small '{.status.message}'
k delete pv small

beat; class outside 'provisioner: example.test/disks, allowVolumeExpansion: true'
claim ordered 1Gi 'storageClassName: outside'; told ordered ExternalProvisioning; get pvc/ordered '{.metadata.annotations}'
make '{apiVersion: v1, kind: PersistentVolume, metadata: {name: made}, spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], storageClassName: outside, csi: {driver: example.test, volumeHandle: x}, claimRef: {namespace: default, name: ordered}}}'
becomes Bound get pvc/ordered '{.status.phase}'; get pv/made '[{.metadata.annotations}]'
k patch pvc ordered -p '{"spec":{"resources":{"requests":{"storage":"2Gi"}}}}'; told ordered ExternalExpanding; get pvc/ordered '{.status} {.metadata.annotations}'
k delete pv made --wait=false; k patch pv made --type=merge -p '{"metadata":{"finalizers":null}}'
becomes Lost get pvc/ordered '{.status.phase}'; get pvc/ordered '{.status}'; told ordered ClaimLost

beat; class local 'provisioner: kubernetes.io/no-provisioner, volumeBindingMode: WaitForFirstConsumer'
volume on-b 1Gi 'storageClassName: local, local: {path: /srv}, nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: disk, operator: In, values: [b]}]}]}}'
claim patient 1Gi 'storageClassName: local'; told patient WaitForFirstConsumer
using consumer 'persistentVolumeClaim: {claimName: patient}'; becomes b get pod/consumer '{.spec.nodeName}'; get pvc/patient '{.spec.volumeName}'
claim left-out 1Gi 'storageClassName: local'; told left-out WaitForFirstConsumer; using second 'persistentVolumeClaim: {claimName: left-out}'
becomes False get pod/second '{.status.conditions[0].status}'; get pod/second '{.status.conditions[0].message}'

beat; class lazy 'provisioner: example.test/disks, volumeBindingMode: WaitForFirstConsumer, allowedTopologies: [{matchLabelExpressions: [{key: disk, values: [a]}]}]'
using scratch 'ephemeral: {volumeClaimTemplate: {metadata: {labels: {use: scratch}}, spec: {storageClassName: lazy, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}}'
told scratch-data ExternalProvisioning
get pvc/scratch-data '{.metadata.labels} {.metadata.annotations} {.metadata.ownerReferences[0].name}'; get pod/scratch '[{.spec.nodeName}]'
k annotate storageclass outside storageclass.kubernetes.io/is-default-class=true
k label pvc greedy nudged=yes; becomes outside get pvc/greedy '{.spec.storageClassName}'
