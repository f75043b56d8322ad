a="name: a, image: '$image'"
mkdir -p host/local host/plain; echo there >host/file
k create configmap files --from-literal=one=1 --from-literal=two=2 --from-file=bin=<(printf '\0\377'); k create secret generic key --from-literal=id=abc
pod many "containers: [{$a, volumeMounts: [{name: files, mountPath: /c}, {name: key, mountPath: /c/nested}, {name: files, mountPath: /etc/passwd, subPath: two}, {name: disk, mountPath: /disk}, {name: disk, mountPath: /ro, readOnly: true},
    {name: memory, mountPath: /memory}, {name: file, mountPath: /file}, {name: made, mountPath: /made}, {name: about, mountPath: /about}, {name: files, mountPath: /absent, subPath: absent}]}],
  volumes: [{name: files, configMap: {name: files}}, {name: key, secret: {secretName: key, items: [{key: id, path: a/b, mode: 0400}]}}, {name: disk}, {name: memory, emptyDir: {medium: Memory, sizeLimit: 1Mi}},
    {name: file, hostPath: {path: $PWD/host/file, type: File}}, {name: made, hostPath: {path: $PWD/host/made/deep, type: DirectoryOrCreate}},
    {name: about, downwardAPI: {items: [{path: name, fieldRef: {fieldPath: metadata.name}}, {path: cpu, resourceFieldRef: {containerName: a, resource: requests.cpu}}]}}]"
pod grouped "securityContext: {runAsUser: 1000, fsGroup: 2000}, containers: [{$a, command: [sleep, '600'], volumeMounts: [{name: files, mountPath: /c}, {name: key, mountPath: /k}, {name: disk, mountPath: /disk}, {name: disk, mountPath: /sub, subPath: x/y}, {name: memory, mountPath: /memory}, {name: plain, mountPath: /plain}]}],
  volumes: [{name: files, configMap: {name: files}}, {name: key, secret: {secretName: key, defaultMode: 0400}}, {name: disk}, {name: memory, emptyDir: {medium: Memory}}, {name: plain, hostPath: {path: $PWD/host/plain}}]"
pod wrong-type "containers: [{$a, volumeMounts: [{name: v, mountPath: /v}]}], volumes: [{name: v, hostPath: {path: $PWD/host/file, type: Directory}}]"
pod no-key "containers: [{$a, volumeMounts: [{name: v, mountPath: /v}]}], volumes: [{name: v, configMap: {name: files, items: [{key: z, path: z}]}}]"
pod linked "initContainers: [{name: i, image: '$image', command: [ln, -s, $PWD/host, /v/out], volumeMounts: [{name: v, mountPath: /v}]}], containers: [{$a, volumeMounts: [{name: v, mountPath: /v, subPath: out}]}], volumes: [{name: v}]"
node=$(get nodes '{.items[0].metadata.name}')
k apply -f - <<YAML
{apiVersion: v1, kind: PersistentVolume, metadata: {name: local}, spec: {storageClassName: own, capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], local: {path: $PWD/host/local},
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [$node]}]}]}}}}
YAML
echo '{"apiVersion":"v1","kind":"PersistentVolumeClaim","metadata":{"name":"data"},"spec":{"storageClassName":"own","accessModes":["ReadWriteOnce"],"resources":{"requests":{"storage":"1Gi"}}}}' | k apply -f -
claimed() { pod $1 "restartPolicy: Never, securityContext: {runAsUser: 1000, fsGroup: $2}, containers: [{$a, command: [sh, -c, '$3'], volumeMounts: [{name: v, mountPath: /v}]}], volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]"; becomes Succeeded get pod/$1 '{.status.phase}'; k logs $1; k delete pod $1 >/dev/null; }
ready pod/many pod/grouped
k exec many -- sh -c 'stat -c "%n %a" /c/nested /c/nested/a/ /c/nested/a/b /disk /memory /made /about /c/..data/; readlink /c/one; ls -A /c | grep -v 20; od -An -tx1 /c/bin; cat /etc/passwd /file /about/name /about/cpu; echo
  stat -fc %T /memory; touch /disk/x /ro/y /c/z /made/here 2>&1; ls /ro; dd if=/dev/zero of=/memory/big bs=1M count=2 2>&1 | grep -o "No space.*"; ls /var/run/secrets/kubernetes.io/serviceaccount; cp /bin/busybox /disk/true; /disk/true && echo ran'
ls host/made/deep
k exec grouped -- sh -c 'stat -Lc "%n %a %u %g" /c/one /c/..data /k /k/id /disk /disk/x /sub /memory /plain /var/run/secrets/kubernetes.io/serviceaccount/*'
k patch configmap files --type=json -p '[{"op":"remove","path":"/data/one"},{"op":"add","path":"/data/three","value":"3"}]'; k annotate pod many nudge=1
becomes 3 k exec many -- cat /c/three; k exec many -- ls /c /c/nested
message() { get events '{.items[0].message}' --field-selector "involvedObject.name=$1,reason=FailedMount" | sed "s|$PWD||"; }
becomes 'MountVolume.SetUp failed for volume "v" : hostPath type check failed: /host/file is not a directory' message wrong-type; message no-key
becomes CreateContainerConfigError get pod/linked '{.status.containerStatuses[0].state.waiting.reason}'; get pod/linked '{.status.containerStatuses[0].state.waiting.message}' | cut -d: -f1
claimed writer 2000 'echo kept >/v/note; stat -c "%n %a %g" /v /v/note'
claimed next 3000 'cat /v/note; stat -c "%n %a %g" /v /v/note'
k get pod many -o json | js 'o.status.containerStatuses[0].volumeMounts.slice(0, 5)'
