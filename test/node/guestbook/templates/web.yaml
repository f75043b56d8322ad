apiVersion: v1
kind: ConfigMap
metadata: { name: pages }
data:
  guests: |
    #!/bin/sh
    echo
    [ -z "$QUERY_STRING" ] || redis-cli -h redis-0.redis rpush guests "$QUERY_STRING" >/dev/null
    redis-cli -h redis-0.redis lrange guests 0 -1
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: web }
spec:
  selector: { matchLabels: { app: web } }
  template:
    metadata: { labels: { app: web } }
    spec:
      containers:
        - name: web
          image: '{{ .Values.image }}'
          ports: [{ name: http, containerPort: 80 }]
          readinessProbe: { httpGet: { port: http }, timeoutSeconds: 20 }
          volumeMounts: [{ name: pages, mountPath: /www/cgi-bin }]
      volumes: [{ name: pages, configMap: { name: pages, defaultMode: 0555 } }]
---
apiVersion: v1
kind: Service
metadata: { name: web }
spec:
  selector: { app: web }
  ports: [{ name: http, port: 8080, targetPort: http }]
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: { name: web }
spec:
  rules:
    - host: '{{ .Values.host }}'
      http:
        paths: [{ path: /, pathType: Prefix, backend: { service: { name: web, port: { name: http } } } }]
