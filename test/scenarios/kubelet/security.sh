a="name: a, image: '$image'"
once() { pod "$1" "restartPolicy: Never, $2"; }
show() { echo "== $1"; k wait --for='jsonpath={.status.containerStatuses[0].state.terminated}' pod/$1 --timeout=60s >/dev/null; k logs $1 -c a; }
status='grep -E \"^(Cap(Prm|Eff|Bnd|Amb|Inh)|NoNewPrivs|Seccomp|Umask|SigIgn|SigBlk):\" /proc/self/status'
once plain "containers: [{$a, command: [sh, -c, \"id; $status; pwd; echo \$HOME \$PATH; ls /dev /proc/self/fd; wc -c </proc/timer_list; (echo x >/proc/sys/kernel/hostname) 2>&1; stat -c '%n %a %u' / /tmp /dev/shm /etc/hosts /etc/resolv.conf /dev/termination-log; df -k /dev/shm | awk '{print \$2}'; env | cut -d= -f1 | sort; echo >/dev/stdout; cat /proc/self/oom_score_adj; mknod /tmp/n c 1 3 && echo made\"]}]"
once user "securityContext: {runAsUser: 1000, runAsGroup: 3000, fsGroup: 2000, supplementalGroups: [4000]}, containers: [{$a, securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL], add: [NET_BIND_SERVICE]}, seccompProfile: {type: RuntimeDefault}}, command: [sh, -c, \"id; $status; echo \$HOME; echo reopened >/dev/stdout; echo also >/proc/1/fd/1; unshare -U true 2>&1\"]}]"
once nobody "containers: [{$a, workingDir: /new/place, securityContext: {runAsUser: 65534}, command: [sh, -c, 'id; pwd; stat -c \"%a %u\" .']}]"
once admin "containers: [{$a, securityContext: {capabilities: {add: [NET_ADMIN], drop: [CHOWN]}}, command: [sh, -c, \"$status; ip link set lo down && echo lowered; chown 1 /www 2>&1; ls /sys/class/net\"]}]"
once sealed "containers: [{$a, securityContext: {readOnlyRootFilesystem: true}, command: [sh, -c, 'for f in /x /etc/hosts /etc/hostname /etc/resolv.conf /dev/shm/x /var/run/secrets/kubernetes.io/serviceaccount/x; do touch \$f 2>&1; done']}]"
once tuned "securityContext: {sysctls: [{name: kernel.shm_rmid_forced, value: '1'}, {name: net/ipv4/tcp_keepalive_time, value: '99'}]}, containers: [{$a, command: [cat, /proc/sys/kernel/shm_rmid_forced, /proc/sys/net/ipv4/tcp_keepalive_time]}]"
once together "shareProcessNamespace: true, containers: [{$a, command: [sh, -c, 'until pidof httpd >/dev/null; do sleep 0.1; done; [ \$\$\$\$ != 1 ] && echo not first; killall httpd && echo signalled']}, {name: b, image: '$image'}]"
once group-only "containers: [{$a, securityContext: {runAsGroup: 7}, command: [id]}]"
once no-profile "containers: [{$a, securityContext: {seccompProfile: {type: Localhost, localhostProfile: none.json}}}]"
for name in plain user nobody admin sealed tuned together; do show $name; done
get pods '{range .items[*]}{.metadata.name} {.status.qosClass}{"\n"}{end}'
get pod/group-only '{.status.phase} {..waiting.reason}'
becomes CreateContainerError get pod/no-profile '{..waiting.reason}'
