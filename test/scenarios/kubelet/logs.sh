a="name: a, image: '$image'"
pod talker "containers: [{$a, command: [sh, -c, 'seq 5; printf \"%40000s\\n\" x; printf \"cr\\r\\n\\377\\n\"; echo end; until [ -e /tmp/go ]; do sleep 0.1; done; echo more; printf unfinished; exit 1']}, {name: b, image: '$image', command: [sh, -c, 'echo from b; sleep 600']}]"
pod reader "restartPolicy: Never, containers: [{$a, stdin: true, stdinOnce: true, command: [sh, -c, 'wc -c; exit 4']}]"
pod terminal "restartPolicy: Never, containers: [{$a, tty: true, stdin: true, command: [sh, -c, 'tty; echo \$TERM; echo err >&2']}]"
ready pod/talker pod/reader; becomes end k logs talker -c a --tail=1
k logs talker 2>&1 | cksum
k logs talker -c a --tail=0 | wc -c; k logs talker -c a --limit-bytes=5; echo
k logs talker -c a --timestamps | head -2 | sed 's/[0-9]/0/g'
k logs talker -c a --since-time=2099-01-01T00:00:00Z | wc -l; k logs talker -c a --since=1h | wc -l
k logs talker --all-containers --prefix --tail=1 | sort; k logs -l app=talker -c b
k logs talker -c a --previous 2>&1; k logs talker -c z 2>&1
k get --raw '/api/v1/namespaces/default/pods/talker/log' 2>&1
k get --raw '/api/v1/namespaces/default/pods/talker/log?container=a&tailLines=-1' 2>&1
k logs talker -c a -f --tail=1 >followed & becomes end cat followed
k exec talker -c a -- touch /tmp/go; wait; cat followed; echo
becomes 1 get pod/talker '{.status.containerStatuses[0].restartCount}'; k logs talker -c a -p --tail=2; echo
k exec talker -c b -- nope 2>&1 | grep -o 'exec: "nope": executable file not found in $PATH'; k exec talker -c b -- nope 2>/dev/null; echo "exit $?"
k exec talker -c b -- /etc/passwd 2>&1 | grep -o 'permission denied'
k exec talker -c b -- sh -c 'kill -9 $$' 2>&1; k exec talker -c b -- sh -c 'kill -TERM $$' 2>&1
k exec talker -c b -- cat; echo "no input: $?"
timeout 20 kubectl exec talker -c b -- sh -c 'sleep 300 >/dev/null 2>&1 & echo left'; k exec talker -c b -- sh -c 'ps | grep -c "[s]leep 300"'
script -qec 'stty rows 31 cols 97; kubectl exec -it talker -c b -- sh -c "sleep 1; stty size; exit 5"' /dev/null < <(sleep 4); echo "exit $?"
head -c 100000 /dev/zero | k attach -i reader 2>/dev/null
becomes Failed get pod/reader '{.status.phase}'; k exec reader -- true 2>&1; k attach reader 2>&1; k port-forward reader :80 2>&1
becomes Succeeded get pod/terminal '{.status.phase}'; k logs terminal | od -An -c
echo 'echo $((2 + 3)); exit 6' | k run quick -i --rm --quiet --restart=Never --image=$image -- sh 2>&1; echo "exit $?"
k run brief --attach --rm --quiet --restart=Never --image=$image -- echo brief 2>/dev/null | uniq
mkdir -p tree/deep; echo leaf >tree/deep/file; k cp tree talker:/tmp/tree -c b; k cp talker:/tmp/tree copy -c b >/dev/null 2>&1; diff -r tree copy && echo 'tree copied'
k debug talker --image=$image --target=b -c look --profile=general -- sh -c 'tr "\0" " " </proc/1/cmdline; cat /proc/1/root/tmp/tree/deep/file' 2>/dev/null; becomes 'sleep 600 leaf' k logs talker -c look
k debug talker --copy-to=twin --profile=general --container=a -- echo twin >/dev/null 2>&1; becomes twin k logs twin -c a
