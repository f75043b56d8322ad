a="name: a, image: '$image'"
mkdir notes; notes="volumes: [{name: v, hostPath: {path: $PWD/notes}}]"; mounted="volumeMounts: [{name: v, mountPath: /v}]"
until_term() { echo "$mounted, command: [sh, -c, 'trap \"sleep $2; echo $1 >>/v/$3; exit 0\" TERM; touch /v/$1.up; while :; do sleep 0.1; done']"; }
held() { k patch pod $1 -p '{"metadata":{"finalizers":["example.test/hold"]}}' >/dev/null; }
pod ordered "terminationGracePeriodSeconds: 30, $notes, initContainers: [{name: s1, restartPolicy: Always, image: '$image', $(until_term s1 0 order)}, {name: s2, restartPolicy: Always, image: '$image', $(until_term s2 1 order)}], containers: [{$a, $(until_term main 2 order)}]"
pod forced "terminationGracePeriodSeconds: 600, $notes, containers: [{$a, $(until_term forced 0 forced)}]"
pod napping "terminationGracePeriodSeconds: 30, $notes, containers: [{$a, $(until_term nap 0 nap), lifecycle: {preStop: {sleep: {seconds: 4}}}}]"
pod pair "restartPolicy: Never, containers: [{$a, command: ['false']}, {name: b, image: '$image', command: [sh, -c, 'until [ -e /tmp/go ]; do sleep 0.1; done']}]"
pod child "restartPolicy: Never, containers: [{$a, command: [sh, -c, 'sleep 600 & echo parent']}]"
pod wordy "restartPolicy: Never, securityContext: {runAsUser: 1000}, containers: [{$a, terminationMessagePath: /tmp/deep/words, command: [sh, -c, 'seq 2000 >/tmp/deep/words']}]"
pod fresh "containers: [{$a, volumeMounts: [{name: v, mountPath: /v}], command: [sh, -c, 'ls /tmp /v; touch /tmp/lost; [ -e /v/kept ] && exec sleep 600; touch /v/kept']}], volumes: [{name: v}]"
pod unbound "containers: [{name: a, image: 'example.test/absent:1', imagePullPolicy: Never}]"
pod greedy "containers: [{$a, command: [sh, -c, 'sleep 1; exec dd if=/dev/zero of=/dev/null bs=200M count=1'], resources: {limits: {memory: 32Mi}}}]"
ready pod/{ordered,forced,napping}; becomes 5 bash -c 'ls notes | wc -l'
k delete pod ordered; cat notes/order
k delete pod forced --force 2>/dev/null; becomes forced cat notes/forced
k delete pod napping --wait=false; [ -e notes/nap ] || echo 'not yet'; becomes nap cat notes/nap
becomes 'Running 1' get pod/pair '{.status.phase} {..state.terminated.exitCode}'; k get pod pair --no-headers | awk '{print $2, $3}'
k exec pair -c b -- touch /tmp/go; becomes Failed get pod/pair '{.status.phase}'
becomes Succeeded get pod/child '{.status.phase}'; k logs child
becomes Succeeded get pod/wordy '{.status.phase}'; get pod/wordy '{..state.terminated.message}' | cksum
becomes 1 get pod/fresh '{..restartCount}'; becomes kept k logs fresh --tail=1; k logs fresh; get pod/fresh '{..lastState.terminated.reason}'
held unbound; k delete pod unbound --wait=false; becomes Failed get pod/unbound '{.status.phase}'; get pod/unbound '{..state.terminated.reason} {..state.terminated.exitCode}'
becomes OOMKilled get pod/greedy '{..lastState.terminated.reason}'
