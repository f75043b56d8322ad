# Workloads in every state, for a simulated cluster.
apiVersion: v1
kind: Namespace
metadata: { name: shop }
---
apiVersion: v1
kind: Secret
metadata: { name: payments, namespace: shop }
stringData: { password: hunter2-hunter2 }
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: web, namespace: shop }
spec:
  replicas: 12
  selector: { matchLabels: { app: web } }
  template:
    metadata:
      labels: { app: web }
      annotations: { simulate.pinnace/cpu: 900m, simulate.pinnace/memory: 2Gi }
    spec:
      containers:
        - name: web
          image: example.test/web:1
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: checkout, namespace: shop }
spec:
  replicas: 2
  selector: { matchLabels: { app: checkout } }
  template:
    metadata:
      labels: { app: checkout }
    spec:
      containers:
        - name: checkout
          image: example.test/checkout:1
          env: [{ name: TOKEN, valueFrom: { secretKeyRef: { name: payments, key: token } } }]
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: search, namespace: shop }
spec:
  replicas: 4
  selector: { matchLabels: { app: search } }
  template:
    metadata:
      labels: { app: search }
      annotations: { simulate.pinnace/ready: 'false' }
    spec:
      containers:
        - name: search
          image: example.test/search:1
---
apiVersion: apps/v1
kind: StatefulSet
metadata: { name: database, namespace: shop }
spec:
  replicas: 3
  selector: { matchLabels: { app: database } }
  template:
    metadata:
      labels: { app: database }
    spec:
      containers:
        - name: database
          image: example.test/database:1
---
apiVersion: batch/v1
kind: Job
metadata: { name: migrate, namespace: shop }
spec:
  completions: 3
  template:
    metadata:
      labels: { app: migrate }
    spec:
      restartPolicy: Never
      containers:
        - name: migrate
          image: example.test/migrate:1
---
apiVersion: apps/v1
kind: DaemonSet
metadata: { name: log-agent, namespace: default }
spec:
  selector: { matchLabels: { app: log-agent } }
  template:
    metadata:
      labels: { app: log-agent }
    spec:
      containers:
        - name: log-agent
          image: example.test/log-agent:1
