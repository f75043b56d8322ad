a="name: a, image: '$image'"
shape() { k get pod $1 -o json | js 'o.status' | sed -E 's/"20[0-9T:-]+Z"/T/g; s/"10\.[0-9.]+"/IP/g; s|"[a-z]+://[0-9a-f]+"|ID|g; s/[0-9a-f]{64}/SUM/g; s/\([0-9a-f-]{36}\)//g; s/access-[a-z0-9]{5}/access/g' | sed 's/},{/},\n{/g'; }
events() { k get events --field-selector involvedObject.name=$1 -o 'jsonpath={range .items[*]}{.type} {.reason} {.involvedObject.fieldPath} {.message}{"\n"}{end}' | grep -Ev 'Schedul|MissingClusterDNS|FailedMount' | sed -E 's/\([0-9a-f-]{36}\)//; s/10\.244\.[0-9.]+/IP/g' | sort -u; }
pod up "initContainers: [{name: i, image: '$image', command: ['true']}], containers: [{$a, resources: {requests: {cpu: 10m, memory: 16Mi}, limits: {cpu: 100m, memory: 32Mi}}}]"
pod stuck "initContainers: [{name: i, image: '$image', command: [sh, -c, 'exit 3']}], containers: [{$a}]"
pod pulling "containers: [{name: a, image: '127.0.0.1:1/none:1'}]"
pod nope "containers: [{$a, command: [nope]}]"
pod retried "restartPolicy: OnFailure, containers: [{$a, command: [sh, -c, '[ -e /v/x ] || { touch /v/x; exit 1; }'], volumeMounts: [{name: v, mountPath: /v}]}], volumes: [{name: v}]"
pod slow "containers: [{$a, ports: [{name: http, containerPort: 80}], startupProbe: {httpGet: {path: /started, port: http}, periodSeconds: 1, failureThreshold: 99}, readinessProbe: {tcpSocket: {port: 81}, periodSeconds: 1}}]"
pod sleepy "containers: [{$a, readinessProbe: {exec: {command: [sleep, '5']}, periodSeconds: 1}}]"
pod lost-probe "containers: [{$a, livenessProbe: {exec: {command: [nope]}, periodSeconds: 1, failureThreshold: 1}}]"
pod misnamed "containers: [{$a, livenessProbe: {tcpSocket: {port: none}, periodSeconds: 1, failureThreshold: 1}}]"
pod huge "nodeName: $(get nodes '{.items[0].metadata.name}'), containers: [{$a, resources: {requests: {cpu: '999'}}}]"
ready pod/up; shape up; events up
becomes CrashLoopBackOff get pod/stuck '{.status.initContainerStatuses[0].state.waiting.reason}'; events stuck
becomes ImagePullBackOff get pod/pulling '{..waiting.reason}'; events pulling | cut -c-70
becomes CrashLoopBackOff get pod/nope '{..waiting.reason}'; get pod/nope '{..lastState.terminated.reason} {..lastState.terminated.exitCode} {..lastState.terminated.startedAt}'
becomes Succeeded get pod/retried '{.status.phase}'
get pod/slow '{.status.containerStatuses[0].started}'; k exec slow -- touch /www/started; becomes true get pod/slow '{.status.containerStatuses[0].started}'; events slow | grep Startup
events sleepy | grep Unhealthy; for name in lost-probe misnamed; do get pod/$name '{.status.containerStatuses[0].restartCount}'; events $name | grep -v combined | grep Unhealthy | cut -d: -f1 | uniq; done
get pod/huge '{.status.phase} {.status.reason}'
k get pods up stuck retried huge --no-headers | awk '{print $1, $2, $3}' | sed 's/Init:.*/Init/'
k patch pod slow -p '{"metadata":{"finalizers":["example.test/hold"]}}'; k delete pod slow --wait=false; becomes Failed get pod/slow '{.status.phase}'; shape slow
