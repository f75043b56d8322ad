apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: { name: 'team:editor', labels: { team: web }, finalizers: [example.com/audit] }
rules:
  - { apiGroups: ['', apps], resources: [pods, pods/log, deployments/scale], verbs: [get, list, watch] }
  - { apiGroups: [''], resources: [configmaps], resourceNames: [settings, flags], verbs: [update, patch] }
  - { apiGroups: ['*'], resources: ['*/status'], verbs: ['*'] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: { name: empty }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: monitoring, labels: { example.com/aggregate-to-monitoring: 'true' } }
rules:
  - { nonResourceURLs: [/metrics, /healthz/*], verbs: [get] }
  - { apiGroups: [''], resources: [nodes, nodes/metrics], verbs: [get, list] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: gathered }
aggregationRule:
  clusterRoleSelectors:
    - matchLabels: { example.com/aggregate-to-monitoring: 'true' }
    - matchExpressions: [{ key: tier, operator: In, values: [gold, silver] }, { key: retired, operator: DoesNotExist }]
rules: []
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: editors }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: 'team:editor' }
subjects:
  - { kind: User, name: 'developer@example.com' }
  - { kind: Group, apiGroup: rbac.authorization.k8s.io, name: 'cn=web,ou=teams' }
  - { kind: ServiceAccount, name: deployer }
  - { kind: ServiceAccount, name: builder, namespace: ci }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: monitors }
roleRef: { kind: ClusterRole, name: monitoring }
subjects:
  - { kind: ServiceAccount, name: collector, namespace: monitoring }
  - { kind: Group, name: operators }
  - { kind: User, apiGroup: rbac.authorization.k8s.io, name: auditor }
---
apiVersion: authentication.k8s.io/v1
kind: TokenReview
metadata: {}
spec: { token: not-a-token, audiences: [vault] }
---
apiVersion: authentication.k8s.io/v1
kind: SelfSubjectReview
metadata: {}
---
apiVersion: authorization.k8s.io/v1
kind: SubjectAccessReview
metadata: {}
spec:
  user: system:node:worker
  uid: '1'
  groups: [system:nodes, system:authenticated]
  extra: { scopes: [read] }
  resourceAttributes:
    verb: list
    version: v1
    resource: pods
    fieldSelector: { requirements: [{ key: spec.nodeName, operator: In, values: [worker] }] }
    labelSelector: { requirements: [{ key: app, operator: Exists }, { key: tier, operator: NotIn, values: [test] }] }
---
apiVersion: authorization.k8s.io/v1
kind: SubjectAccessReview
metadata: {}
spec:
  user: system:node:worker
  groups: [system:nodes]
  resourceAttributes: { verb: get, resource: secrets, namespace: default, name: password }
---
apiVersion: authorization.k8s.io/v1
kind: SubjectAccessReview
metadata: {}
spec:
  groups: [system:unauthenticated]
  nonResourceAttributes: { verb: get, path: /version }
---
apiVersion: authorization.k8s.io/v1
kind: LocalSubjectAccessReview
metadata: {}
spec:
  user: system:kube-scheduler
  resourceAttributes: { verb: create, resource: pods, subresource: binding, namespace: $NAMESPACE }
---
apiVersion: authorization.k8s.io/v1
kind: SelfSubjectAccessReview
metadata: {}
spec:
  resourceAttributes:
    { verb: watch, group: apps, resource: deployments, fieldSelector: { rawSelector: metadata.name=web } }
---
apiVersion: certificates.k8s.io/v1
kind: CertificateSigningRequest
metadata: { name: builder }
spec:
  signerName: kubernetes.io/kube-apiserver-client
  expirationSeconds: 86400
  usages: [digital signature, key encipherment, client auth]
  username: someone-else
  request: LS0tLS1CRUdJTiBDRVJUSUZJQ0FURSBSRVFVRVNULS0tLS0KTUlJQkVUQ0J1QUlCQURBbE1SRXdEd1lEVlFRS0RBaGlkV2xzWkdWeWN6RVFNQTRHQTFVRUF3d0hZblZwYkdSbApjakJaTUJNR0J5cUdTTTQ5QWdFR0NDcUdTTTQ5QXdFSEEwSUFCRFB2TWFMcExDb3N5YUNvOVlkczNnLzZRb1RkCmNSS1RQSlFUei9Pc0ppb3U1NUNPcWhKWkhJc3RJUVVVSmdRT2tSMGRzbkFKelhSRk5ienphQTk0R0JPZ01UQXYKQmdrcWhraUc5dzBCQ1E0eElqQWdNQjRHQTFVZEVRUVhNQldDRTJKMWFXeGtaWEl1WlhoaGJYQnNaUzVqYjIwdwpDZ1lJS29aSXpqMEVBd0lEU0FBd1JRSWdaYlU5UXkxQmRHVG5oMVp4cXlzMGRINE5HN0FhbTB3NDBGRmd2aDk1Cnd0WUNJUURHWXFMdFIrUG9WRGxXc3BWeU1lQnZ1SGhWcUFpb0ZsQ0RmQ2d6OGZCNVVRPT0KLS0tLS1FTkQgQ0VSVElGSUNBVEUgUkVRVUVTVC0tLS0tCg==
status: { conditions: [{ type: Approved, status: 'True' }] }
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: { name: injector }
webhooks:
  - name: sidecar.injector.example.com
    clientConfig:
      service: { namespace: mesh, name: injector, path: /inject/v1, port: 8443 }
      caBundle: Y2VydGlmaWNhdGU=
    rules:
      - {
          operations: [CREATE, UPDATE],
          apiGroups: [''],
          apiVersions: [v1],
          resources: [pods, pods/status],
          scope: Namespaced,
        }
      - { operations: ['*'], apiGroups: ['*'], apiVersions: ['*'], resources: ['*', '*/scale', deployments/*] }
    failurePolicy: Ignore
    matchPolicy: Exact
    reinvocationPolicy: IfNeeded
    namespaceSelector: { matchLabels: { inject: 'yes' } }
    objectSelector: { matchExpressions: [{ key: inject, operator: NotIn, values: ['no'] }] }
    sideEffects: NoneOnDryRun
    timeoutSeconds: 5
    admissionReviewVersions: [v2, v1, v1beta1]
    matchConditions:
      - { name: not-nodes, expression: '!("system:nodes" in request.userInfo.groups)' }
      - { name: example.com/named, expression: 'object.metadata.name != "skip"' }
  - name: labels.injector.example.com
    clientConfig: { url: 'https://hooks.example.com:8443/labels' }
    sideEffects: None
    admissionReviewVersions: [v1]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: { name: guard }
webhooks:
  - name: exec.guard.example.com
    clientConfig: { url: 'https://[2001:db8::1]/exec' }
    rules:
      [{ operations: [CONNECT, DELETE], apiGroups: ['', apps], apiVersions: [v1], resources: ['*/*'], scope: Cluster }]
    sideEffects: None
    admissionReviewVersions: [v1beta1]
  - name: names.guard.example.com
    clientConfig: { service: { namespace: guard, name: guard } }
    failurePolicy: Fail
    sideEffects: None
    timeoutSeconds: 30
    admissionReviewVersions: [v1]
    matchConditions:
      - { name: unprivileged, expression: '!authorizer.group("").resource("pods").check("delete").allowed()' }
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: { name: v1beta1.weather.example.com }
spec:
  group: weather.example.com
  version: v1beta1
  groupPriorityMinimum: 100
  versionPriority: 10
  service: { namespace: weather, name: api }
  caBundle: Y2VydGlmaWNhdGU=
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: { name: v1.local.example.com }
spec: { group: local.example.com, version: v1, groupPriorityMinimum: 1000, versionPriority: 100 }
