a="name: a, image: '$image'"
k create configmap settings --from-literal=a=1 --from-literal=b=2; k create secret generic key --from-literal=id=abc
pod reader "hostname: short, subdomain: sub, hostAliases: [{ip: 192.0.2.1, hostnames: [one, two]}],
  dnsPolicy: None, dnsConfig: {nameservers: [127.0.0.1], searches: [a.test], options: [{name: ndots, value: '2'}, {name: edns0}]},
  containers: [{$a, resources: {requests: {cpu: 20m}, limits: {memory: 64Mi}}, envFrom: [{prefix: P_, configMapRef: {name: settings}}],
    env: [{name: P_b, value: 'over \$(P_a) \$(P_z)'}, {name: P_cpu, valueFrom: {resourceFieldRef: {resource: requests.cpu}}},
      {name: P_mem, valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: 1Mi}}}, {name: P_app, valueFrom: {fieldRef: {fieldPath: \"metadata.labels['app']\"}}},
      {name: P_none, valueFrom: {secretKeyRef: {name: key, key: none, optional: true}}}],
    volumeMounts: [{name: all, mountPath: /all}, {name: maybe, mountPath: /maybe}, {name: work, mountPath: /work}, {name: work, mountPath: /mine, subPathExpr: 'of/\$(P_app)'}]}],
  volumes: [{name: work, emptyDir: {medium: Memory}}, {name: maybe, secret: {secretName: later, optional: true}}, {name: unused, configMap: {name: never}},
    {name: all, projected: {sources: [{configMap: {name: settings, items: [{key: a, path: deep/a, mode: 0400}]}}, {secret: {name: key}},
      {downwardAPI: {items: [{path: labels, fieldRef: {fieldPath: metadata.labels}}]}}, {serviceAccountToken: {path: token, audience: vault}}]}}]"
pod no-key "containers: [{$a, env: [{name: X, valueFrom: {configMapKeyRef: {name: settings, key: z}}}]}]"
pod no-volume "containers: [{$a, volumeMounts: [{name: v, mountPath: /v}]}], volumes: [{name: v, secret: {secretName: later}}]"
ready pod/reader
k exec reader -- sh -c 'env | grep ^P_ | sort; hostname; cat /etc/resolv.conf; sed "s/^10\.[0-9.]*/IP/; s/svc\.[a-z.]*/svc/" /etc/hosts
  stat -Lc "%n %a" /all/deep/a /all/id /all/token; cat /all/labels; echo; ls /maybe; touch /mine/x /all/x 2>&1; find /work -type f'
k exec reader -- cat /all/token | cut -d. -f2 | node -p 'const c = JSON.parse(Buffer.from(fs.readFileSync(0, "utf8"), "base64url")); `${c.aud} ${c.sub} ${c["kubernetes.io"].pod.name}`'
becomes "couldn't find key z in ConfigMap default/settings" get pod/no-key '{..state.waiting.message}'
becomes 'MountVolume.SetUp failed for volume "v" : secret "later" not found' get events '{.items[0].message}' --field-selector involvedObject.name=no-volume,reason=FailedMount
refused 'is waiting to start: ContainerCreating' k logs no-volume
k create secret generic later --from-literal=here=now; k label pod reader tier=back
becomes now k exec reader -- cat /maybe/here
becomes 'tier="back"' k exec reader -- tail -1 /all/labels
ready pod/no-volume
