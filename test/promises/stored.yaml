# What a user keeps in the cluster of each fixture.
apiVersion: v1
kind: Namespace
metadata: { name: kept }
---
apiVersion: v1
kind: ConfigMap
metadata: { name: text, namespace: kept }
data: { __proto__: 'é ✓ 𝄞', lines: "one\r\ntwo\n" }
binaryData: { bytes: AAEC/w== }
---
apiVersion: v1
kind: Secret
metadata: { name: password, namespace: kept }
stringData: { value: only-for-this-test }
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: { name: counters.example.test }
spec:
  group: example.test
  scope: Namespaced
  names: { kind: Counter, plural: counters }
  versions:
    - name: v1
      served: true
      storage: true
      schema: { openAPIV3Schema: { type: object, properties: { count: { type: integer } } } }
---
apiVersion: example.test/v1
kind: Counter
metadata: { name: largest, namespace: kept }
count: 9223372036854775807
---
apiVersion: v1
kind: Service
metadata: { name: store, namespace: kept }
spec: { selector: { app: store }, ports: [{ port: 80 }] }
---
apiVersion: apps/v1
kind: StatefulSet
metadata: { name: store, namespace: kept }
spec:
  selector: { matchLabels: { app: store } }
  template:
    metadata: { labels: { app: store } }
    spec: { containers: [{ name: store, image: 'store:1', volumeMounts: [{ name: data, mountPath: /data }] }] }
  volumeClaimTemplates:
    - metadata: { name: data }
      spec: { accessModes: [ReadWriteOnce], resources: { requests: { storage: 1Gi } } }
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: web, namespace: kept }
spec:
  selector: { matchLabels: { app: web } }
  template:
    metadata: { labels: { app: web } }
    spec: { containers: [{ name: web, image: 'web:1' }] }
