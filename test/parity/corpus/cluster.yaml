# Every field of the core, networking, storage, device and policy kinds. A status is sent to the status subresource.
apiVersion: v1
kind: Namespace
metadata: { name: full, labels: { team: a } }
spec: { finalizers: [example.test/hold] }
status: { phase: Active, conditions: [{ type: Held, status: 'True', reason: Waiting }] }
---
apiVersion: v1
kind: ConfigMap
metadata: { name: frozen }
immutable: true
data: { a.conf: text }
binaryData: { b.bin: AAEC }
---
apiVersion: v1
kind: Secret
metadata: { name: pair }
type: kubernetes.io/tls
immutable: true
data: { tls.crt: AAEC }
stringData: { tls.key: text }
---
apiVersion: v1
kind: Secret
metadata: { name: registry }
type: kubernetes.io/dockerconfigjson
stringData: { .dockerconfigjson: '{"auths":{}}' }
---
apiVersion: v1
kind: Secret
metadata: { name: login }
type: kubernetes.io/basic-auth
stringData: { username: someone }
---
apiVersion: v1
kind: Secret
metadata: { name: shell }
type: kubernetes.io/ssh-auth
data: { ssh-privatekey: AAEC }
---
apiVersion: v1
kind: Secret
metadata: { name: token, annotations: { kubernetes.io/service-account.name: robot } }
type: kubernetes.io/service-account-token
---
apiVersion: v1
kind: ServiceAccount
metadata: { name: robot, annotations: { kubernetes.io/enforce-mountable-secrets: 'true' } }
secrets: [{ name: a, namespace: other }]
imagePullSecrets: [{ name: b }]
automountServiceAccountToken: false
---
apiVersion: v1
kind: Node
metadata: { name: full, labels: { node-role.kubernetes.io/worker: '', kubernetes.io/role: edge } }
spec:
  podCIDR: 10.244.1.1/24
  podCIDRs: [10.244.1.1/24, 'fd00:0::/64']
  providerID: test://full
  externalID: full
  unschedulable: true
  taints: [{ key: a, value: b, effect: NoSchedule }]
  configSource: { configMap: { namespace: a, name: b, kubeletConfigKey: c } }
status:
  capacity: { cpu: 1500u, pods: '10', example.test/gpu: '1' }
  conditions: [{ type: Ready, status: 'True' }]
  addresses: [{ type: InternalIP, address: 192.0.2.1 }]
  nodeInfo: { kubeletVersion: v1.34.3, swap: { capacity: 1 } }
  config: { error: none }
  features: { supplementalGroupsPolicy: true }
---
apiVersion: v1
kind: Event
metadata: { name: older }
involvedObject: { kind: Pod, namespace: $NAMESPACE, name: a, fieldPath: spec }
reason: Started
message: ' text '
source: { component: kubelet, host: a }
count: 2
type: Normal
---
apiVersion: v1
kind: Event
metadata: { name: timed }
involvedObject: { kind: Pod, namespace: $NAMESPACE }
eventTime: '2025-01-01T00:00:00.000001Z'
series: { count: 2, lastObservedTime: '2025-01-01T00:00:01.000000Z' }
reason: Started
action: Start
reportingComponent: example.test/a
reportingInstance: a
---
apiVersion: events.k8s.io/v1
kind: Event
metadata: { name: newer }
regarding: { kind: Pod, namespace: $NAMESPACE, name: a }
related: { kind: Node, name: b }
eventTime: '2025-01-01T00:00:00.000001Z'
series: { count: 2, lastObservedTime: '2025-01-01T00:00:01.000000Z' }
reason: Started
action: Start
note: text
type: Warning
reportingController: example.test/a
reportingInstance: a
deprecatedCount: 0
deprecatedSource: { host: '' }
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata: { name: full }
spec:
  {
    holderIdentity: a,
    leaseDurationSeconds: 15,
    leaseTransitions: 1,
    strategy: OldestEmulationVersion,
    preferredHolder: b,
  }
---
apiVersion: v1
kind: Service
metadata:
  name: balanced
  annotations: { service.kubernetes.io/topology-mode: Auto, service.kubernetes.io/topology-aware-hints: Auto }
spec:
  type: LoadBalancer
  selector: { app: a }
  ports:
    [
      { name: a, port: 53, protocol: UDP, targetPort: dns },
      { name: b, port: 53, targetPort: 54, appProtocol: example.test/b },
    ]
  externalIPs: [192.0.2.01]
  loadBalancerIP: 192.0.2.2
  loadBalancerSourceRanges: [192.0.2.1/24]
  loadBalancerClass: example.test/a
  allocateLoadBalancerNodePorts: true
  externalTrafficPolicy: Local
  internalTrafficPolicy: Local
  sessionAffinity: ClientIP
  sessionAffinityConfig: { clientIP: { timeoutSeconds: 60 } }
  ipFamilies: [IPv4]
  ipFamilyPolicy: PreferDualStack
  trafficDistribution: PreferSameNode
status:
  loadBalancer: { ingress: [{ ip: 192.0.2.3, ipMode: Proxy, hostname: a.test, ports: [{ port: 53, protocol: UDP }] }] }
  conditions: [{ type: Ready, status: 'True', reason: Ready, message: '', lastTransitionTime: '2025-01-01T00:00:00Z' }]
---
apiVersion: v1
kind: Service
metadata:
  { name: pinned, annotations: { service.beta.kubernetes.io/load-balancer-source-ranges: '192.0.2.0/24, 10.0.0.0/8' } }
spec:
  type: LoadBalancer
  clusterIP: 10.96.0.20
  clusterIPs: [10.96.0.20]
  externalTrafficPolicy: Local
  healthCheckNodePort: 30003
  ports: [{ name: a, port: 80, nodePort: 30001 }, { name: b, port: 80, protocol: UDP, nodePort: 30001 }]
---
apiVersion: v1
kind: Service
metadata: { name: manual }
spec:
  {
    clusterIP: None,
    ipFamilies: [IPv6, IPv4],
    ipFamilyPolicy: RequireDualStack,
    externalIPs: [192.0.2.1],
    externalName: a.test,
  }
---
apiVersion: v1
kind: Service
metadata: { name: alias }
spec: { type: ExternalName, externalName: a.test., externalIPs: [192.0.2.1], ports: [{ port: 80 }] }
---
apiVersion: v1
kind: Endpoints
metadata: { name: full }
subsets:
  - addresses: [{ ip: 192.0.2.2, hostname: a, nodeName: b, targetRef: { kind: Pod, name: a } }, { ip: 'fd00:0::1' }]
    notReadyAddresses: [{ ip: 192.0.2.01 }]
    ports: [{ name: b, port: 81, protocol: UDP, appProtocol: dns }, { name: a, port: 80 }]
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: { name: full, labels: { kubernetes.io/service-name: a }, annotations: { note: a } }
addressType: IPv4
endpoints:
  - addresses: [192.0.2.1, 192.0.2.02]
    conditions: { ready: true }
    hostname: a
    nodeName: b
    zone: c
    deprecatedTopology: { a: b }
    hints: { forZones: [{ name: c }], forNodes: [{ name: b }] }
ports: [{ name: a, port: 80, protocol: UDP, appProtocol: dns }, {}]
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: { name: named }
addressType: FQDN
endpoints: [{ addresses: [a.test] }]
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: { name: full, annotations: { kubernetes.io/ingress.class: a } }
spec:
  ingressClassName: a
  defaultBackend: { resource: { apiGroup: example.test, kind: Bucket, name: a } }
  tls: [{ hosts: ['*.a.test'], secretName: a }]
  rules:
    - host: '*.a.test'
      http:
        paths:
          - { path: /a, pathType: Prefix, backend: { service: { name: a, port: { name: http } } } }
          - { path: /b, pathType: ImplementationSpecific, backend: { service: { name: b, port: { number: 80 } } } }
    - { host: b.test }
    - { host: c.test }
    - {}
status: { loadBalancer: { ingress: [{ ip: 192.0.2.01, hostname: a.test }] } }
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata: { name: full, annotations: { ingressclass.kubernetes.io/is-default-class: 'true' } }
spec: { controller: example.test/a }
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata: { name: with-parameters }
spec:
  {
    controller: example.test/a,
    parameters: { apiGroup: example.test, kind: Settings, name: a, scope: Namespace, namespace: b },
  }
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: { name: full }
spec:
  podSelector: { matchExpressions: [{ key: a, operator: In, values: [b] }] }
  policyTypes: [Ingress, Egress]
  ingress:
    [
      {
        ports: [{ port: 80, endPort: 90, protocol: UDP }],
        from: [{ podSelector: {}, namespaceSelector: { matchLabels: { a: b } } }],
      },
    ]
  egress: [{ ports: [{ port: dns }], to: [{ ipBlock: { cidr: 10.0.0.1/8, except: [10.01.0.0/16] } }] }]
---
apiVersion: networking.k8s.io/v1
kind: IPAddress
metadata: { name: 'fd00::1' }
spec: { parentRef: { group: example.test, resource: gateways, namespace: a, name: b } }
---
apiVersion: networking.k8s.io/v1
kind: ServiceCIDR
metadata: { name: full }
spec: { cidrs: [192.0.2.0/30, 'fd00:a::/112'] }
status:
  {
    conditions:
      [{ type: Ready, status: 'False', reason: Held, message: '', lastTransitionTime: '2025-01-01T00:00:00Z' }],
  }
---
apiVersion: v1
kind: LimitRange
metadata: { name: full }
spec:
  limits:
    - {
        type: Container,
        min: { cpu: 100m },
        max: { cpu: '2', example.test/gpu: '1' },
        default: { cpu: '1' },
        defaultRequest: { cpu: 200m },
        maxLimitRequestRatio: { cpu: '4' },
      }
    - { type: Pod, max: { memory: 1Gi } }
    - { type: PersistentVolumeClaim, min: { storage: 1Gi } }
---
apiVersion: v1
kind: ResourceQuota
metadata: { name: full }
spec:
  hard: { pods: '2', requests.cpu: '3', limits.cpu: '2', count/jobs.batch: '1' }
  scopes: [NotTerminating]
  scopeSelector:
    {
      matchExpressions:
        [{ scopeName: PriorityClass, operator: In, values: [a] }, { scopeName: NotBestEffort, operator: Exists }],
    }
status: { hard: { pods: '2' }, used: { pods: '1' } }
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: { name: full }
value: 1000000000
globalDefault: false
description: text
preemptionPolicy: Never
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: { name: full }
handler: a
overhead: { podFixed: { cpu: 1500u } }
scheduling:
  {
    nodeSelector: { beta.kubernetes.io/os: linux },
    tolerations: [{ key: a, operator: Equal, value: b, effect: NoExecute, tolerationSeconds: 5 }],
  }
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata: { name: full }
spec:
  priorityLevelConfiguration: { name: a }
  matchingPrecedence: 500
  distinguisherMethod: { type: ByUser }
  rules:
    - subjects:
        [
          { kind: User, user: { name: a } },
          { kind: Group, group: { name: b } },
          { kind: ServiceAccount, serviceAccount: { namespace: a, name: '*' } },
        ]
      resourceRules: [{ verbs: [get], apiGroups: ['*'], resources: [pods], namespaces: [a], clusterScope: false }]
      nonResourceRules: [{ verbs: ['*'], nonResourceURLs: [/a/*] }]
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
metadata: { name: full }
spec:
  type: Limited
  limited:
    nominalConcurrencyShares: 5
    lendablePercent: 10
    borrowingLimitPercent: 20
    limitResponse: { type: Queue, queuing: { queues: 16, handSize: 4, queueLengthLimit: 10 } }
status: { conditions: [{ type: Ready, status: 'True' }] }
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: { name: full }
spec:
  accessModes: [ReadWriteOncePod]
  selector: { matchLabels: { a: b } }
  resources: { requests: { storage: 1Gi }, limits: { storage: 1500m } }
  volumeName: a
  storageClassName: a
  volumeMode: Block
  volumeAttributesClassName: a
  dataSource: { apiGroup: example.test, kind: Backup, name: a }
  dataSourceRef: { apiGroup: example.test, kind: Backup, name: a }
status:
  phase: Bound
  accessModes: [ReadWriteOncePod]
  capacity: { storage: 1Gi }
  allocatedResources: { storage: 1Gi }
  allocatedResourceStatuses: { storage: NodeResizePending }
  currentVolumeAttributesClassName: a
  modifyVolumeStatus: { status: Pending }
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: { name: cloned, annotations: { volume.beta.kubernetes.io/storage-class: a } }
spec:
  accessModes: [ReadWriteOnce]
  resources: { requests: { storage: 1Gi } }
  dataSource: { kind: PersistentVolumeClaim, name: a }
  dataSourceRef: { kind: PersistentVolumeClaim, name: a, namespace: b }
---
apiVersion: v1
kind: PersistentVolume
metadata: { name: csi, annotations: { volume.beta.kubernetes.io/storage-class: a } }
spec:
  capacity: { storage: 1Gi }
  accessModes: [ReadWriteMany, ReadWriteOnce]
  claimRef: { namespace: a, name: b }
  persistentVolumeReclaimPolicy: Recycle
  storageClassName: b
  volumeAttributesClassName: a
  volumeMode: Block
  mountOptions: [ro]
  csi:
    driver: example.test
    volumeHandle: a
    controllerPublishSecretRef: &secret { name: a, namespace: b }
    controllerExpandSecretRef: *secret
    nodeStageSecretRef: *secret
    nodePublishSecretRef: *secret
    nodeExpandSecretRef: *secret
status: { phase: Bound, reason: Chosen }
---
apiVersion: v1
kind: PersistentVolume
metadata: { name: local }
spec:
  capacity: { storage: 1Gi }
  accessModes: [ReadWriteOnce]
  local: { path: /a }
  nodeAffinity:
    {
      required:
        { nodeSelectorTerms: [{ matchExpressions: [{ key: beta.kubernetes.io/os, operator: In, values: [linux] }] }] },
    }
---
apiVersion: v1
kind: PersistentVolume
metadata: { name: host-path }
spec:
  capacity: { storage: 1Gi }
  accessModes: [ReadWriteOnce]
  hostPath: { path: /a, type: Directory }
---
apiVersion: v1
kind: PersistentVolume
metadata: { name: gce }
spec:
  capacity: { storage: 1Gi }
  accessModes: [ReadWriteOnce]
  gcePersistentDisk: { pdName: a, partition: 1 }
---
apiVersion: v1
kind: PersistentVolume
metadata: { name: gluster }
spec:
  capacity: { storage: 1Gi }
  accessModes: [ReadWriteOnce]
  glusterfs: { endpoints: a, path: b, endpointsNamespace: c }
---
apiVersion: v1
kind: PersistentVolume
metadata: { name: rbd }
spec:
  capacity: { storage: 1Gi }
  accessModes: [ReadWriteOnce]
  rbd: { monitors: [a], image: b, secretRef: { name: a, namespace: b } }
---
apiVersion: v1
kind: PersistentVolume
metadata: { name: ceph }
spec:
  capacity: { storage: 1Gi }
  accessModes: [ReadWriteOnce]
  cephfs: { monitors: [a], secretRef: { name: a, namespace: b } }
---
apiVersion: v1
kind: PersistentVolume
metadata: { name: iscsi }
spec:
  capacity: { storage: 1Gi }
  accessModes: [ReadWriteOnce]
  iscsi:
    {
      targetPortal: a,
      iqn: 'iqn.2001-04.test.a:b',
      lun: 1,
      chapAuthSession: true,
      initiatorName: 'iqn.2001-04.test.a:c',
      secretRef: { name: a, namespace: b },
    }
---
apiVersion: v1
kind: PersistentVolume
metadata: { name: cinder }
spec:
  capacity: { storage: 1Gi }
  accessModes: [ReadWriteOnce]
  cinder: { volumeID: a, secretRef: { name: a, namespace: b } }
---
apiVersion: v1
kind: PersistentVolume
metadata: { name: flex }
spec:
  capacity: { storage: 1Gi }
  accessModes: [ReadWriteOnce]
  flexVolume: { driver: a, options: { a: b }, secretRef: { name: a } }
---
apiVersion: v1
kind: PersistentVolume
metadata: { name: azure-file }
spec:
  capacity: { storage: 1Gi }
  accessModes: [ReadWriteOnce]
  azureFile: { secretName: a, shareName: b, secretNamespace: c }
---
apiVersion: v1
kind: PersistentVolume
metadata: { name: azure-disk }
spec:
  capacity: { storage: 1Gi }
  accessModes: [ReadWriteOnce]
  azureDisk: { diskName: a, diskURI: 'https://a.test/b' }
---
apiVersion: v1
kind: PersistentVolume
metadata: { name: scale-io }
spec:
  capacity: { storage: 1Gi }
  accessModes: [ReadWriteOnce]
  scaleIO: { gateway: a, system: b, volumeName: c, secretRef: { name: a } }
---
apiVersion: v1
kind: PersistentVolume
metadata: { name: storage-os }
spec:
  capacity: { storage: 1Gi }
  accessModes: [ReadWriteOnce]
  storageos: { volumeName: a, volumeNamespace: b, secretRef: { name: a, namespace: b } }
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: { name: full }
provisioner: example.test/a
parameters: { a: b }
reclaimPolicy: Retain
mountOptions: [ro]
allowVolumeExpansion: true
volumeBindingMode: WaitForFirstConsumer
allowedTopologies: [{ matchLabelExpressions: [{ key: failure-domain.beta.kubernetes.io/zone, values: [a] }] }]
---
apiVersion: storage.k8s.io/v1
kind: VolumeAttributesClass
metadata: { name: full }
driverName: example.test
parameters: { a: b }
---
apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata: { name: full.example.test }
spec:
  attachRequired: false
  podInfoOnMount: true
  volumeLifecycleModes: [Ephemeral]
  storageCapacity: true
  fsGroupPolicy: File
  tokenRequests: [{ audience: a, expirationSeconds: 600 }]
  requiresRepublish: true
  seLinuxMount: true
  nodeAllocatableUpdatePeriodSeconds: 10
---
apiVersion: storage.k8s.io/v1
kind: CSINode
metadata: { name: full }
spec: { drivers: [{ name: example.test, nodeID: a, topologyKeys: [example.test/zone], allocatable: { count: 1 } }] }
---
apiVersion: storage.k8s.io/v1
kind: CSIStorageCapacity
metadata: { name: full }
nodeTopology:
  {
    matchLabels: { beta.kubernetes.io/os: linux },
    matchExpressions: [{ key: beta.kubernetes.io/arch, operator: Exists }],
  }
storageClassName: a
capacity: 1Gi
maximumVolumeSize: 1Mi
---
apiVersion: storage.k8s.io/v1
kind: VolumeAttachment
metadata: { name: named }
spec: { attacher: example.test, nodeName: a, source: { persistentVolumeName: b } }
status: { attached: true, attachmentMetadata: { a: b }, attachError: { message: text, errorCode: 1 } }
---
apiVersion: storage.k8s.io/v1
kind: VolumeAttachment
metadata: { name: inline }
spec:
  attacher: example.test
  nodeName: a
  source:
    inlineVolumeSpec:
      {
        accessModes: [ReadWriteOnce],
        persistentVolumeReclaimPolicy: Retain,
        volumeMode: Filesystem,
        csi: { driver: example.test, volumeHandle: a },
      }
---
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata: { name: full }
spec:
  selectors: [{ cel: { expression: device.driver == "example.test" } }]
  config: [{ opaque: { driver: example.test, parameters: { a: b } } }]
  extendedResourceName: example.test/gpu
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaim
metadata: { name: full }
spec:
  devices:
    requests:
      - name: a
        exactly:
          {
            deviceClassName: a,
            allocationMode: ExactCount,
            count: 2,
            adminAccess: false,
            tolerations: [{ key: a }],
            capacity: { requests: { a: '1' } },
          }
      - name: b
        firstAvailable:
          [{ name: c, deviceClassName: a, allocationMode: All, selectors: [{ cel: { expression: 'true' } }] }]
    constraints: [{ requests: [a, b/c], matchAttribute: example.test/model }]
    config: [{ requests: [b], opaque: { driver: example.test, parameters: { a: b } } }]
status:
  allocation:
    devices:
      results:
        [{ request: b/c, driver: example.test, pool: a/b, device: c, adminAccess: false, bindingConditions: [a] }]
      config: [{ source: FromClaim, requests: [a], opaque: { driver: example.test, parameters: { a: b } } }]
    nodeSelector: { nodeSelectorTerms: [{ matchFields: [{ key: metadata.name, operator: In, values: [a] }] }] }
  reservedFor: [{ resource: pods, name: a, uid: b }]
  devices:
    - driver: example.test
      pool: a/b
      device: c
      conditions:
        [{ type: Ready, status: 'True', reason: Ready, message: '', lastTransitionTime: '2025-01-01T00:00:00Z' }]
      data: { a: b }
      networkData: { interfaceName: a, ips: ['fd00::1/64'], hardwareAddress: b }
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata: { name: full }
spec:
  metadata: { name: a, labels: { a: b }, annotations: { a: b } }
  spec: { devices: { requests: [{ name: a, exactly: { deviceClassName: a, adminAccess: false } }] } }
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: { name: full }
spec:
  driver: example.test
  pool: { name: a/b, generation: 1, resourceSliceCount: 1 }
  nodeName: a
  sharedCounters: [{ name: a, counters: { a: { value: '1' } } }]
  devices:
    - name: a
      attributes: { a: { int: 1 }, b: { bool: true }, example.test/c: { string: text }, d: { version: 1.2.3-rc.1 } }
      capacity: { memory: { value: 1Gi, requestPolicy: { default: 1Mi } } }
      taints: [{ key: a, effect: NoSchedule }]
      allNodes: true
      bindsToNode: true
      allowMultipleAllocations: true
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: { name: selected }
spec:
  driver: example.test
  pool: { name: a, resourceSliceCount: 1 }
  nodeSelector: { nodeSelectorTerms: [{ matchExpressions: [{ key: a, operator: In, values: [b] }] }] }
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: { name: everywhere }
spec: { driver: example.test, pool: { name: b, resourceSliceCount: 1 }, allNodes: true }
