k delete serviceaccount default; k patch configmap kube-root-ca.crt -p '{"data":{"more":"x"}}'
becomes 1 count serviceaccounts
becomes '["ca.crt"]' eval "k get configmap kube-root-ca.crt -o json | js 'Object.keys(o.data)'"

echo 'a token Secret is filled, works, and goes with its account:'
k create serviceaccount robot
k create -f - <<<'{"apiVersion":"v1","kind":"Secret","type":"kubernetes.io/service-account-token","metadata":{"name":"robot","annotations":{"kubernetes.io/service-account.name":"robot"}}}'
becomes ZGVmYXVsdA== get secret/robot '{.data.namespace}'
k get secret robot -o json | js '[Object.keys(o.data), Object.keys(o.metadata.annotations)]'
k config view --raw --minify -o json | js "(o.users[0].user = {token: '$(get secret/robot '{.data.token}' | base64 -d)'}, o)" >robot.json
becomes system:serviceaccount:default:robot kubectl --kubeconfig robot.json auth whoami -o 'jsonpath={.status.userInfo.username}'
k delete serviceaccount robot
becomes 0 count secrets

echo 'roles are aggregated:'
k create clusterrole sum --aggregation-rule=part=yes
k create clusterrole b --verb=get --resource=pods; k create clusterrole a --verb=list --resource=nodes
k label clusterrole a b part=yes
becomes 'nodes pods' get clusterrole/sum '{.rules[*].resources[*]}'
k delete clusterrole a b
becomes '[]' get clusterrole/sum '[{.rules[*].resources}]'
