a="name: a, image: '$image'"
serve='hostname >/www/index.html; mkdir /www/cgi-bin; printf "#!/bin/sh\necho; echo \$REMOTE_ADDR" >/www/cgi-bin/peer; chmod +x /www/cgi-bin/peer; exec httpd -f -p 0.0.0.0:80 -h /www'
k create deployment web --image=$image --replicas=2 -- sh -c "$serve"
service() { echo "---
{apiVersion: v1, kind: Service, metadata: {name: $1}, spec: {$2}}" | k apply -f - >/dev/null; get service/$1 '{.spec.clusterIP}' >$1.ip; }
service both 'type: NodePort, selector: {app: web}, externalIPs: [10.96.250.250], ports: [{name: t, port: 53, targetPort: 80, nodePort: 30053}, {name: u, port: 53, protocol: UDP, nodePort: 30053}]'
service sticky 'selector: {app: web}, sessionAffinity: ClientIP, ports: [{port: 80}]'
service empty 'selector: {app: none}, ports: [{port: 80}]'
service named 'selector: {app: client}, ports: [{name: http, port: 81, targetPort: page}]'
service manual 'ports: [{port: 80}]'
pod client "containers: [{$a, ports: [{name: page, containerPort: 80, hostPort: 7080}]}]"
pod on-node "hostNetwork: true, containers: [{$a, command: [httpd, -f, -p, '7081', -h, /www]}]"
k rollout status deployment web --timeout=60s | tail -1; ready pod/client pod/on-node
node=$(get pod/client '{.status.hostIP}'); client=$(get pod/client '{.status.podIP}')
from() { k exec $1 -- timeout 3 wget -qO- "$2"; }
kinds() { k exec client -- sh -c "for i in \$(seq 30); do timeout 1 wget -qO- $1 || break; done" | sort -u | wc -l; }
becomes 2 kinds $(<both.ip):53; becomes 2 kinds $node:30053; becomes 1 kinds $(<sticky.ip)
k patch service sticky -p '{"spec":{"sessionAffinity":"None"}}'; becomes 2 kinds $(<sticky.ip)
[ "$(from client $(<sticky.ip)/cgi-bin/peer)" = $client ] && echo 'the source address is kept'
from client $(<empty.ip) 2>&1 | grep -o 'Connection refused'
becomes hello from client $(<named.ip):81; from on-node $(<named.ip):81; from on-node $client; from client $node:7081
[ $(get pod/on-node '{.status.podIP}') = $node ] && echo "the node's address"
echo "---
{apiVersion: v1, kind: Endpoints, metadata: {name: manual}, subsets: [{addresses: [{ip: $node}], ports: [{port: 7081}]}]}" | k apply -f - 2>/dev/null
becomes hello from client $(<manual.ip)
k get --raw /api/v1/namespaces/default/services/named:http/proxy/; k get --raw /api/v1/namespaces/default/pods/client/proxy/index.html
k get --raw /api/v1/namespaces/default/services/manual:80/proxy/ 2>&1; k get --raw /api/v1/namespaces/default/services/empty:80/proxy/ 2>&1
k get --raw /api/v1/namespaces/default/pods/client:81/proxy/ 2>&1 | sed "s/$client/IP/"
k exec client -- ping -c1 -W2 $(get pods '{.items[0].status.podIP}' -l app=web) | grep -o '1 packets received'
kubectl port-forward service/named :81 >forward.log 2>&1 & becomes 1 grep -c 127.0.0.1 forward.log; curl -s --noproxy '*' http://$(grep -oE '127.0.0.1:[0-9]+' forward.log); kill $!
kubectl port-forward pod/client :81 >closed.log 2>&1 & becomes 1 grep -c 127.0.0.1 closed.log; curl -s --noproxy '*' http://$(grep -oE -m1 '127.0.0.1:[0-9]+' closed.log); wait $!; tail -1 closed.log
pod clash "containers: [{$a, ports: [{containerPort: 80, hostPort: 7080}]}]"; becomes Unschedulable get pod/clash '{.status.conditions[0].reason}'
k delete service both; becomes 0 kinds $(<both.ip):53
