apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: { name: databases.corpus.pinnace.test }
spec:
  group: corpus.pinnace.test
  scope: Namespaced
  names: { plural: databases, kind: Database, shortNames: [db], categories: [storage] }
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
        scale:
          {
            specReplicasPath: .spec.replicas,
            statusReplicasPath: .status.replicas,
            labelSelectorPath: .status.selector,
          }
      selectableFields: [{ jsonPath: .spec.engine }]
      additionalPrinterColumns:
        - { name: Engine, type: string, jsonPath: .spec.engine }
        - { name: Name, type: string, jsonPath: '.spec.users[?(@.role=="admin")].name' }
        - { name: Replicas, type: integer, format: int32, jsonPath: .spec.replicas }
        - { name: Share, type: number, jsonPath: .spec.share, priority: 1 }
        - { name: Zones, type: string, jsonPath: .spec.zones }
        - { name: Last zone, type: string, jsonPath: '.spec.zones[-1:]' }
        - { name: Team, type: string, jsonPath: '.metadata.labels.corpus\.pinnace\.test/team' }
        - { name: Paused, type: boolean, jsonPath: .spec.paused }
        - { name: Age, type: date, jsonPath: .metadata.creationTimestamp }
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          x-kubernetes-validations:
            - { rule: size(self.metadata.name) <= 40, message: the name is too long }
          properties:
            metadata: { type: object, properties: { name: { type: string, pattern: '^[a-z]' } } }
            spec:
              type: object
              required: [engine]
              x-kubernetes-validations:
                - rule: self.replicas <= self.max__dash__replicas
                  messageExpression: "'at most %d replicas'.format([self.max__dash__replicas])"
                  fieldPath: .replicas
                - rule: self.engine == 'sqlite' || has(self.users) && self.users.exists(u, u.role == 'admin')
                  reason: FieldValueRequired
                  fieldPath: .users
                - {
                    rule: '!has(oldSelf.backup) || has(self.backup)',
                    reason: FieldValueForbidden,
                    message: backups stay,
                  }
              properties:
                engine:
                  type: string
                  enum: [postgres, mysql, sqlite]
                  x-kubernetes-validations: [{ rule: self == oldSelf, message: the engine is fixed }]
                replicas: { type: integer, format: int32, minimum: 0, default: 1 }
                max-replicas: { type: integer, maximum: 100, exclusiveMaximum: true, default: 5 }
                share: { type: number, multipleOf: 0.25, minimum: 0, exclusiveMinimum: true }
                paused: { type: boolean, nullable: true }
                port: { x-kubernetes-int-or-string: true, anyOf: [{ type: integer }, { type: string }] }
                size:
                  type: string
                  maxLength: 20
                  x-kubernetes-validations:
                    - rule: isQuantity(self)
                    - rule: '!quantity(self).isLessThan(quantity(oldSelf))'
                    - rule: '!oldSelf.hasValue() || oldSelf.value() != "0"'
                      optionalOldSelf: true
                zones: { type: array, maxItems: 3, x-kubernetes-list-type: set, items: { type: string, minLength: 1 } }
                allow:
                  type: array
                  maxItems: 10
                  items:
                    type: string
                    maxLength: 43
                    x-kubernetes-validations: [{ rule: cidr(self) == cidr(self).masked() }]
                users:
                  type: array
                  maxItems: 20
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name, host]
                  items:
                    type: object
                    required: [name]
                    x-kubernetes-validations: [{ rule: self.role == oldSelf.role }]
                    properties:
                      name: { type: string, maxLength: 30, pattern: '^[a-z]+$' }
                      host: { type: string, default: localhost, format: hostname }
                      role: { type: string, enum: [admin, reader], default: reader }
                      email: { type: string, format: email }
                settings:
                  type: object
                  maxProperties: 5
                  additionalProperties:
                    type: string
                    maxLength: 16
                    x-kubernetes-validations: [{ rule: self == self.lowerAscii() }]
                selector: { type: object, x-kubernetes-map-type: atomic, additionalProperties: { type: string } }
                backup:
                  type: object
                  oneOf: [{ required: [url] }, { required: [claim] }]
                  properties:
                    url: { type: string, format: uri }
                    claim: { type: string }
                    every:
                      type: string
                      format: duration
                      default: 24h
                      x-kubernetes-validations: [{ rule: "self >= duration('1h')" }]
                    from: { type: string, format: date-time }
                    key: { type: string, format: byte }
                    id: { type: string, format: uuid }
                extra:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties: { known: { type: object, properties: { level: { type: integer } } } }
                template:
                  { type: object, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true }
            status:
              type: object
              default: { phase: Pending }
              properties: { phase: { type: string }, replicas: { type: integer }, selector: { type: string } }
---
apiVersion: corpus.pinnace.test/v1
kind: Database
metadata: { name: orders, labels: { corpus.pinnace.test/team: shop } }
spec:
  engine: postgres
  replicas: 3
  share: 0.75
  paused: false
  port: 5432
  size: 10Gi
  zones: [east, west]
  allow: [10.0.0.0/8, '2001:db8::/32']
  users:
    - { name: root, role: admin, email: root@corpus.pinnace.test }
    - { name: report, host: reports.pinnace.test }
  settings: { locale: en, encoding: utf8 }
  selector: { app: orders }
  backup:
    url: https://backups.pinnace.test/orders
    every: 6h
    from: '2030-01-02T03:04:05Z'
    key: c2VjcmV0
    id: 0f8fad5b-d9cb-469f-a165-70867728950e
---
apiVersion: corpus.pinnace.test/v1
kind: Database
metadata: { name: scratch }
spec:
  engine: sqlite
  paused: null
  port: sql
  backup: { claim: scratch }
  extra: { known: { level: 2 }, free: { list: [1, { deep: true }], text: kept } }
  template:
    apiVersion: v1
    kind: ConfigMap
    metadata: { name: settings, labels: { app: scratch } }
    data: { mode: memory }
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: { name: regions.corpus.pinnace.test }
spec:
  group: corpus.pinnace.test
  scope: Cluster
  names: { plural: regions, singular: region, kind: Region, listKind: RegionList }
  versions:
    - name: v1alpha1
      served: true
      storage: false
      deprecated: true
      deprecationWarning: use v1
      schema:
        openAPIV3Schema:
          type: object
          properties:
            capacity: { type: integer }
            legacy: { type: string, default: old }
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            capacity: { type: integer, allOf: [{ minimum: 1 }, { maximum: 1000 }], not: { enum: [13] } }
            tier: { type: string, default: standard }
            grid: { type: array, items: { type: array, minItems: 1, items: { type: number } } }
            peers:
              {
                type: object,
                additionalProperties: { type: object, properties: { weight: { type: integer, default: 1 } } },
              }
            status: { type: object, x-kubernetes-preserve-unknown-fields: true }
---
apiVersion: corpus.pinnace.test/v1
kind: Region
metadata: { name: north }
capacity: 12
grid: [[1, 2.5], [3]]
peers: { south: {}, east: { weight: 4 } }
status: { open: true }
---
apiVersion: corpus.pinnace.test/v1alpha1
kind: Region
metadata: { name: south }
capacity: 7
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: parcels.corpus.k8s.io
  annotations: { api-approved.kubernetes.io: 'unapproved, for tests' }
spec:
  group: corpus.k8s.io
  scope: Namespaced
  names: { plural: parcels, kind: Parcel }
  conversion:
    strategy: Webhook
    webhook:
      conversionReviewVersions: [v1, v1beta1]
      clientConfig: { service: { namespace: default, name: parcels, path: /convert } }
  versions:
    - { name: v1, served: true, storage: true, schema: { openAPIV3Schema: { type: object } } }
    - { name: v2, served: false, storage: false, schema: { openAPIV3Schema: { type: object } } }
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: { name: trusted-images }
spec:
  failurePolicy: Ignore
  paramKind: { apiVersion: v1, kind: ConfigMap }
  matchConstraints:
    matchPolicy: Exact
    objectSelector: { matchExpressions: [{ key: checked, operator: In, values: [always] }] }
    resourceRules:
      - { apiGroups: [''], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [pods], scope: Namespaced }
    excludeResourceRules:
      - { apiGroups: ['*'], apiVersions: ['*'], operations: ['*'], resources: [pods], resourceNames: [debug] }
  matchConditions:
    - { name: not-a-node, expression: "!('system:nodes' in request.userInfo.groups)" }
    - { name: not-trusted, expression: "!authorizer.requestResource.check('trust').allowed()" }
  variables:
    - { name: images, expression: 'object.spec.containers.map(c, c.image)' }
    - { name: foreign, expression: 'variables.images.filter(image, !image.startsWith(params.data.prefix))' }
  validations:
    - expression: size(variables.foreign) == 0
      messageExpression: "'not trusted: ' + variables.foreign.join(', ')"
      message: an image is not trusted
      reason: Forbidden
  auditAnnotations:
    - { key: namespace, valueExpression: namespaceObject.metadata.name }
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: { name: trusted-images }
spec:
  policyName: trusted-images
  validationActions: [Warn]
  paramRef: { namespace: default, selector: { matchLabels: { policy: images } }, parameterNotFoundAction: Allow }
  matchResources:
    resourceRules: [{ apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [pods] }]
