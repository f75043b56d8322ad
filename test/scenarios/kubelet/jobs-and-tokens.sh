job() { echo "---
{apiVersion: batch/v1, kind: Job, metadata: {name: $1}, spec: {$2 template: {spec: {terminationGracePeriodSeconds: 1, $3 containers: [{name: a, image: '$image', command: [sh, -c, '$4']}]}}}}" | k apply -f - >/dev/null; }
verdict() { get job/$1 '{.status.conditions[-1:].type} {.status.conditions[-1:].reason}'; }
job indexed 'completionMode: Indexed, completions: 3, parallelism: 3,' 'restartPolicy: Never,' 'echo $JOB_COMPLETION_INDEX $(hostname)'
job in-place 'backoffLimit: 1,' 'restartPolicy: OnFailure,' 'exit 1'
job by-code 'podFailurePolicy: {rules: [{action: FailJob, onExitCodes: {operator: In, values: [42]}}]},' 'restartPolicy: Never,' 'exit 42'
job overdue 'activeDeadlineSeconds: 3,' 'restartPolicy: Never,' 'sleep 600'
job helped '' "restartPolicy: Never, initContainers: [{name: side, restartPolicy: Always, image: '$image', startupProbe: {tcpSocket: {port: 80}, periodSeconds: 1, failureThreshold: 60}}]," 'wget -qO- localhost'
k create serviceaccount reader; k create role reader --verb=get --resource=configmaps; k create rolebinding reader --role=reader --serviceaccount=default:reader
pod caller "serviceAccountName: reader, containers: [{name: a, image: '$image'}]"
pod bare "automountServiceAccountToken: false, enableServiceLinks: false, containers: [{name: a, image: '$image'}]"
becomes 'Complete CompletionsReached' verdict indexed; k logs -l job-name=indexed | sort
becomes 'Failed BackoffLimitExceeded' verdict in-place; becomes 'Failed PodFailurePolicy' verdict by-code; becomes 'Failed DeadlineExceeded' verdict overdue
becomes 'Complete CompletionsReached' verdict helped; k logs job/helped -c a
ready pod/caller pod/bare; k exec bare -- ls /var/run/secrets 2>&1
call() { k exec caller -- sh -c "timeout 10 wget -qO- --header \"Authorization: Bearer \$(cat /var/run/secrets/kubernetes.io/serviceaccount/token)\" https://\$KUBERNETES_SERVICE_HOST/api/v1/namespaces/default/$1" 2>&1; }
call configmaps/kube-root-ca.crt | grep -o '"kind": *"ConfigMap"' | tr -d ' '; call secrets | grep -o '403 Forbidden'
token=$(k exec caller -- cat /var/run/secrets/kubernetes.io/serviceaccount/token); server=$(k config view -o 'jsonpath={..server}')
whoami() { kubectl --kubeconfig /dev/null --server $server --insecure-skip-tls-verify --token $token auth whoami -o 'jsonpath={.status.userInfo.username}' 2>&1 | grep -oE 'system:.*|Unauthorized'; }
whoami; k delete pod caller; becomes Unauthorized whoami
k debug $(k get nodes -o name) --image=$image --profile=general -- sh -c 'ls -d /host/etc; [ $$ != 1 ] && echo among others' >/dev/null; debugger=$(k get pods -o name | grep node-debugger)
becomes Succeeded get $debugger '{.status.phase}'; k logs $debugger
