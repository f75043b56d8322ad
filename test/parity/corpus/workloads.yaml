# Workloads that between them set every field of their kinds. Parity checks send them whole and with slips.
apiVersion: v1
kind: Pod
metadata: { name: environment, labels: { app: web } }
spec:
  containers:
    - name: web
      image: registry.example:5000/team/web:1.2
      command: [serve]
      args: [--verbose]
      workingDir: /srv
      imagePullPolicy: Never
      terminationMessagePath: /tmp/last-words
      terminationMessagePolicy: FallbackToLogsOnError
      stdin: true
      tty: true
      ports:
        - { name: http, containerPort: 80, hostPort: 8080, hostIP: 127.0.0.1, protocol: TCP }
        - { name: dns, containerPort: 53, protocol: UDP }
      env:
        - { name: PLAIN, value: text }
        - { name: NODE, valueFrom: { fieldRef: { apiVersion: v1, fieldPath: spec.nodeName } } }
        - { name: APP, valueFrom: { fieldRef: { fieldPath: "metadata.labels['app']" } } }
        - { name: CPU, valueFrom: { resourceFieldRef: { containerName: web, resource: limits.cpu, divisor: 1m } } }
        - { name: MODE, valueFrom: { configMapKeyRef: { name: settings, key: mode, optional: true } } }
        - { name: TOKEN, valueFrom: { secretKeyRef: { name: keys, key: token } } }
      envFrom:
        - { prefix: APP_, configMapRef: { name: settings } }
        - { secretRef: { name: keys, optional: true } }
---
apiVersion: v1
kind: Pod
metadata: { name: probes }
spec:
  terminationGracePeriodSeconds: 20
  activeDeadlineSeconds: 600
  restartPolicy: OnFailure
  readinessGates: [{ conditionType: example.com/routed }]
  initContainers:
    - { name: setup, image: setup, ports: [{ containerPort: 81, hostPort: 81 }] }
    - name: proxy
      image: proxy:latest
      restartPolicy: Always
      startupProbe: { grpc: { port: 9000, service: health }, successThreshold: 1, terminationGracePeriodSeconds: 5 }
      lifecycle: { postStart: { httpGet: { port: 80 } }, preStop: { tcpSocket: { port: 80 } } }
  containers:
    - name: web
      image: web
      livenessProbe:
        httpGet: { path: /live, port: http, scheme: HTTPS, host: web, httpHeaders: [{ name: Accept, value: text }] }
        initialDelaySeconds: 1
        timeoutSeconds: 2
        periodSeconds: 3
        failureThreshold: 4
      readinessProbe: { tcpSocket: { port: 80 }, successThreshold: 2 }
      startupProbe: { exec: { command: [check] } }
      lifecycle: { postStart: { exec: { command: [greet] } }, preStop: { sleep: { seconds: 5 } } }
---
apiVersion: v1
kind: Pod
metadata: { name: resources }
spec:
  resourceClaims:
    - { name: gpu, resourceClaimName: shared-gpu }
    - { name: nic, resourceClaimTemplateName: fast-nic }
  initContainers:
    - name: setup
      image: setup
      resources: { limits: { cpu: 100u } }
      resizePolicy: [{ resourceName: cpu, restartPolicy: NotRequired }]
  containers:
    - name: web
      image: web
      resources:
        limits: { cpu: '2', memory: 1Gi, ephemeral-storage: 1G, hugepages-2Mi: 4Mi, example.com/dongle: 1 }
        requests: { cpu: 0.5, memory: 512Mi, hugepages-2Mi: 4Mi, example.com/dongle: 1 }
        claims: [{ name: gpu }, { name: nic, request: first }]
      resizePolicy:
        - { resourceName: cpu, restartPolicy: NotRequired }
        - { resourceName: memory, restartPolicy: RestartContainer }
---
apiVersion: v1
kind: Pod
metadata: { name: pod-level-resources }
spec:
  resources: { limits: { cpu: 4, memory: 2Gi }, requests: { cpu: 2 } }
  containers:
    - name: web
      image: web
      resources: { limits: { cpu: 2, hugepages-2Mi: 2Mi }, requests: { cpu: 1, memory: 1Gi } }
---
apiVersion: v1
kind: Pod
metadata:
  name: security
  annotations:
    container.apparmor.security.beta.kubernetes.io/web: localhost/web
    container.apparmor.security.beta.kubernetes.io/side: runtime/default
    container.seccomp.security.alpha.kubernetes.io/web: runtime/default
    seccomp.security.alpha.kubernetes.io/pod: localhost/pod.json
    controller.kubernetes.io/pod-deletion-cost: '5'
spec:
  os: { name: linux }
  hostUsers: false
  hostPID: false
  hostIPC: false
  hostNetwork: false
  shareProcessNamespace: true
  automountServiceAccountToken: false
  imagePullSecrets: [{ name: registry }]
  securityContext:
    runAsUser: 1000
    runAsGroup: 1000
    runAsNonRoot: true
    fsGroup: 2000
    fsGroupChangePolicy: OnRootMismatch
    supplementalGroups: [10, 20]
    supplementalGroupsPolicy: Strict
    seLinuxOptions: { level: 's0:c1' }
    seLinuxChangePolicy: Recursive
    seccompProfile: { type: Localhost, localhostProfile: pod.json }
    appArmorProfile: { type: RuntimeDefault }
    sysctls: [{ name: net.core.somaxconn, value: '1024' }, { name: kernel.shm_rmid_forced, value: '1' }]
  containers:
    - { name: side, image: side }
    - name: web
      image: web
      securityContext:
        runAsUser: 1
        runAsGroup: 1
        privileged: false
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        procMount: Unmasked
        capabilities: { add: [NET_BIND_SERVICE], drop: [ALL] }
        seccompProfile: { type: RuntimeDefault }
        appArmorProfile: { type: Localhost, localhostProfile: web }
---
apiVersion: v1
kind: Pod
metadata: { name: windows }
spec:
  os: { name: windows }
  hostNetwork: true
  hostPID: false
  securityContext:
    windowsOptions: { hostProcess: true, runAsUserName: 'NT AUTHORITY\SYSTEM', gmsaCredentialSpecName: web }
  containers:
    - name: web
      image: web
      ports: [{ containerPort: 80, hostPort: 80 }, { containerPort: 81 }]
      securityContext: { windowsOptions: { hostProcess: true, gmsaCredentialSpec: '{}' } }
---
apiVersion: v1
kind: Pod
metadata: { name: placement, labels: { app: web, tenant: a, release: one } }
spec:
  schedulerName: other
  schedulingGates: [{ name: example.com/quota }, { name: second }]
  nodeSelector: { disk: ssd }
  tolerations:
    - { key: dedicated, operator: Equal, value: web, effect: NoExecute, tolerationSeconds: 60 }
    - { operator: Exists, effect: NoSchedule }
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
          - matchExpressions: [{ key: zone, operator: In, values: [a, b] }, { key: cores, operator: Gt, values: ['4'] }]
            matchFields: [{ key: metadata.name, operator: NotIn, values: [slow] }]
      preferredDuringSchedulingIgnoredDuringExecution:
        - { weight: 10, preference: { matchExpressions: [{ key: rack, operator: NotIn, values: [old] }] } }
    podAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        - labelSelector: { matchLabels: { app: cache } }
          namespaces: [shop]
          namespaceSelector: { matchExpressions: [{ key: team, operator: Exists }] }
          topologyKey: zone
          matchLabelKeys: [release]
          mismatchLabelKeys: [tenant]
    podAntiAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
        - weight: 100
          podAffinityTerm:
            labelSelector: { matchExpressions: [{ key: app, operator: In, values: [web] }] }
            topologyKey: kubernetes.io/hostname
  topologySpreadConstraints:
    - maxSkew: 1
      minDomains: 2
      topologyKey: zone
      whenUnsatisfiable: DoNotSchedule
      labelSelector: { matchLabels: { app: web } }
      matchLabelKeys: [release]
      nodeAffinityPolicy: Honor
      nodeTaintsPolicy: Ignore
  containers: [{ name: web, image: web }]
---
apiVersion: v1
kind: Pod
metadata: { name: volumes }
spec:
  nodeName: first
  containers:
    - name: web
      image: web
      securityContext: { privileged: true }
      volumeMounts:
        - { name: scratch, mountPath: /tmp, subPath: web, mountPropagation: Bidirectional }
        - { name: host, mountPath: /logs, subPathExpr: $(POD), readOnly: true, recursiveReadOnly: IfPossible }
      volumeDevices: [{ name: disk, devicePath: /dev/disk }]
  volumes:
    - { name: scratch, emptyDir: { medium: Memory, sizeLimit: 1Gi } }
    - { name: host, hostPath: { path: /var/log, type: Directory } }
    - { name: disk, persistentVolumeClaim: { claimName: disk, readOnly: true } }
    - { name: keys, secret: { secretName: keys, defaultMode: 256, items: [{ key: a, path: a/b, mode: 256 }] } }
    - { name: settings, configMap: { name: settings, defaultMode: 256, items: [{ key: a, path: a }] } }
    - name: facts
      downwardAPI:
        items:
          - { path: labels, mode: 256, fieldRef: { fieldPath: metadata.labels } }
          - { path: memory, resourceFieldRef: { containerName: web, resource: requests.memory, divisor: 1Mi } }
    - name: all
      projected:
        defaultMode: 256
        sources:
          - secret: { name: keys, items: [{ key: a, path: a }] }
          - configMap: { name: settings, items: [{ key: b, path: b }] }
          - downwardAPI: { items: [{ path: c, fieldRef: { fieldPath: metadata.name } }] }
          - serviceAccountToken: { path: token, audience: vault, expirationSeconds: 600 }
    - {
        name: driver,
        csi: { driver: csi.example.com, nodePublishSecretRef: { name: keys }, volumeAttributes: { a: b } },
      }
    - name: own
      ephemeral:
        volumeClaimTemplate:
          metadata: { labels: { app: web }, annotations: { note: text } }
          spec: { accessModes: [ReadWriteOnce], storageClassName: fast, resources: { requests: { storage: 1Gi } } }
---
apiVersion: v1
kind: PodTemplate
metadata: { name: outside-storage }
template:
  spec:
    containers: [{ name: web, image: web }]
    volumes:
      - { name: gce, gcePersistentDisk: { pdName: disk, partition: 1 } }
      - { name: aws, awsElasticBlockStore: { volumeID: disk, partition: 1 } }
      - { name: git, gitRepo: { repository: repo, directory: src } }
      - { name: nfs, nfs: { server: files, path: /export } }
      - name: iscsi
        iscsi:
          targetPortal: portal:3260
          iqn: iqn.2001-04.com.example:disk
          lun: 1
          chapAuthSession: true
          secretRef: { name: chap }
          initiatorName: iqn.2001-04.com.example:web
      - { name: gluster, glusterfs: { endpoints: gluster, path: data } }
      - { name: rbd, rbd: { monitors: [monitor], image: disk } }
      - { name: flex, flexVolume: { driver: example/flex, options: { a: b } } }
      - { name: cinder, cinder: { volumeID: disk, secretRef: { name: keys } } }
      - { name: ceph, cephfs: { monitors: [monitor] } }
      - { name: flocker, flocker: { datasetName: data } }
      - { name: fc, fc: { targetWWNs: [abc], lun: 1 } }
      - { name: azure-file, azureFile: { secretName: keys, shareName: share } }
      - { name: azure-disk, azureDisk: { diskName: disk, diskURI: /subscriptions/a, kind: Managed, cachingMode: None } }
      - { name: vsphere, vsphereVolume: { volumePath: disk } }
      - { name: quobyte, quobyte: { registry: 'registry:7861', volume: disk, tenant: team } }
      - { name: photon, photonPersistentDisk: { pdID: disk } }
      - { name: portworx, portworxVolume: { volumeID: disk } }
      - { name: scaleio, scaleIO: { gateway: gateway, system: system, volumeName: disk, secretRef: { name: keys } } }
      - { name: storageos, storageos: { volumeName: disk, volumeNamespace: shop, secretRef: { name: keys } } }
---
apiVersion: v1
kind: PodTemplate
metadata: { name: names }
template:
  metadata: { labels: { app: web }, annotations: { note: text } }
  spec:
    hostname: web
    subdomain: shop
    setHostnameAsFQDN: true
    hostnameOverride: gated
    hostNetwork: true
    serviceAccount: web
    priorityClassName: high
    priority: 5
    preemptionPolicy: Never
    runtimeClassName: sandboxed
    overhead: { cpu: 100m }
    enableServiceLinks: false
    dnsPolicy: None
    dnsConfig: { nameservers: [192.0.2.1], searches: [_tcp.example.com.], options: [{ name: ndots, value: '2' }] }
    hostAliases: [{ ip: 192.0.2.2, hostnames: [db.example.com] }]
    containers:
      - name: web
        image: web
        ports: [{ containerPort: 80, hostPort: 80 }]
        lifecycle: { stopSignal: SIGINT }
        restartPolicyRules: [{ action: Restart, exitCodes: { operator: In, values: [42] } }]
    volumes:
      - { name: trust, projected: { sources: [{ clusterTrustBundle: { name: roots, path: roots.pem } }] } }
---
apiVersion: v1
kind: ReplicationController
metadata: { name: web }
spec:
  replicas: 2
  minReadySeconds: 3
  selector: { app: web }
  template:
    metadata: { labels: { app: web } }
    spec: { restartPolicy: Always, containers: [{ name: web, image: web }] }
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: web, annotations: { note: text } }
spec:
  replicas: 2
  minReadySeconds: 3
  revisionHistoryLimit: 4
  progressDeadlineSeconds: 60
  paused: true
  strategy: { type: RollingUpdate, rollingUpdate: { maxUnavailable: 10%, maxSurge: 0 } }
  selector: { matchLabels: { app: web }, matchExpressions: [{ key: tier, operator: In, values: [front] }] }
  template:
    metadata: { labels: { app: web, tier: front } }
    spec: { restartPolicy: Always, serviceAccountName: web, containers: [{ name: web, image: web }] }
---
apiVersion: apps/v1
kind: ReplicaSet
metadata: { name: web }
spec:
  replicas: 2
  minReadySeconds: 3
  selector: { matchLabels: { app: web } }
  template:
    metadata: { labels: { app: web } }
    spec: { containers: [{ name: web, image: web }] }
---
apiVersion: apps/v1
kind: DaemonSet
metadata: { name: agent }
spec:
  minReadySeconds: 3
  revisionHistoryLimit: 4
  updateStrategy: { type: RollingUpdate, rollingUpdate: { maxUnavailable: 0, maxSurge: 10% } }
  selector: { matchLabels: { app: agent } }
  template:
    metadata: { labels: { app: agent } }
    spec: { restartPolicy: Always, nodeSelector: { disk: ssd }, containers: [{ name: agent, image: agent }] }
---
apiVersion: apps/v1
kind: StatefulSet
metadata: { name: db }
spec:
  replicas: 2
  serviceName: db
  minReadySeconds: 3
  revisionHistoryLimit: 4
  podManagementPolicy: Parallel
  ordinals: { start: 1 }
  updateStrategy: { type: RollingUpdate, rollingUpdate: { partition: 1, maxUnavailable: 2 } }
  persistentVolumeClaimRetentionPolicy: { whenDeleted: Delete, whenScaled: Retain }
  selector: { matchLabels: { app: db } }
  template:
    metadata: { labels: { app: db } }
    spec:
      restartPolicy: Always
      volumes: [{ name: settings, configMap: { name: settings } }]
      containers:
        - {
            name: db,
            image: db,
            volumeMounts: [{ name: data, mountPath: /data }, { name: settings, mountPath: /etc/db }],
          }
  volumeClaimTemplates:
    - metadata: { name: data, labels: { app: db } }
      spec: { accessModes: [ReadWriteOnce], storageClassName: fast, resources: { requests: { storage: 1Gi } } }
---
apiVersion: apps/v1
kind: ControllerRevision
metadata:
  name: db-1
  ownerReferences: [{ apiVersion: apps/v1, kind: StatefulSet, name: db, uid: '1', controller: true }]
revision: 1
data: { spec: { replicas: 1 } }
---
apiVersion: batch/v1
kind: Job
metadata: { name: indexed }
spec:
  completionMode: Indexed
  completions: 5
  parallelism: 5
  backoffLimit: 3
  backoffLimitPerIndex: 1
  maxFailedIndexes: 2
  activeDeadlineSeconds: 600
  ttlSecondsAfterFinished: 60
  suspend: true
  managedBy: example.com/queue
  podReplacementPolicy: Failed
  podFailurePolicy:
    rules:
      - { action: FailIndex, onExitCodes: { containerName: work, operator: In, values: [1, 42] } }
      - { action: Ignore, onPodConditions: [{ type: DisruptionTarget, status: 'True' }] }
  successPolicy: { rules: [{ succeededIndexes: '0,2-3', succeededCount: 2 }] }
  template:
    metadata: { labels: { app: work } }
    spec: { restartPolicy: Never, nodeSelector: { disk: ssd }, containers: [{ name: work, image: work }] }
---
apiVersion: batch/v1
kind: Job
metadata: { name: manual, labels: { app: work } }
spec:
  manualSelector: true
  parallelism: 2
  selector: { matchLabels: { app: work } }
  template:
    metadata: { labels: { app: work } }
    spec: { restartPolicy: OnFailure, containers: [{ name: work, image: work }] }
---
apiVersion: batch/v1
kind: CronJob
metadata: { name: nightly }
spec:
  schedule: 0 3 * * mon-fri
  timeZone: Europe/Paris
  startingDeadlineSeconds: 60
  concurrencyPolicy: Forbid
  suspend: true
  successfulJobsHistoryLimit: 2
  failedJobsHistoryLimit: 2
  jobTemplate:
    metadata: { labels: { app: work } }
    spec:
      manualSelector: false
      completionMode: Indexed
      completions: 2
      backoffLimitPerIndex: 1
      podFailurePolicy: { rules: [{ action: Ignore, onPodConditions: [{ type: DisruptionTarget, status: 'True' }] }] }
      template:
        spec: { restartPolicy: Never, containers: [{ name: work, image: work }] }
---
apiVersion: autoscaling/v1
kind: HorizontalPodAutoscaler
metadata: { name: web }
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: web }
  minReplicas: 2
  maxReplicas: 5
  targetCPUUtilizationPercentage: 50
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: { name: every-metric }
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: web }
  minReplicas: 2
  maxReplicas: 5
  metrics:
    - { type: Resource, resource: { name: cpu, target: { type: Utilization, averageUtilization: 50 } } }
    - type: ContainerResource
      containerResource: { name: memory, container: web, target: { type: AverageValue, averageValue: 1Gi } }
    - type: Pods
      pods:
        {
          metric: { name: load, selector: { matchLabels: { a: b } } },
          target: { type: AverageValue, averageValue: 1k },
        }
    - type: Object
      object:
        describedObject: { apiVersion: v1, kind: Service, name: web }
        metric: { name: requests }
        target: { type: Value, value: 10 }
    - { type: External, external: { metric: { name: queue }, target: { type: AverageValue, averageValue: 30 } } }
  behavior:
    scaleUp: { selectPolicy: Min, tolerance: 50m, policies: [{ type: Pods, value: 2, periodSeconds: 60 }] }
    scaleDown: { stabilizationWindowSeconds: 120 }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: { name: web }
spec:
  minAvailable: 50%
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector: { matchLabels: { app: web } }
