apiVersion: batch/v1
kind: Job
metadata:
  name: first-guest
  annotations: { helm.sh/hook: post-install, helm.sh/hook-delete-policy: hook-succeeded }
spec:
  template:
    spec:
      restartPolicy: OnFailure
      containers: [{ name: sign, image: '{{ .Values.image }}', command: [redis-cli, -h, redis, rpush, guests, hook] }]
---
apiVersion: v1
kind: Pod
metadata:
  name: test-page
  annotations: { helm.sh/hook: test }
spec:
  restartPolicy: Never
  containers:
    - name: fetch
      image: '{{ .Values.image }}'
      command: [sh, -c, 'wget -qO- web.{{ .Release.Namespace }}:8080/cgi-bin/guests | grep hook']
