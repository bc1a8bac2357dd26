# Objects of each kind that has columns, in states that reach the odd corners of their cells.
apiVersion: v1
kind: Pod
metadata: {name: rich}
spec:
  terminationGracePeriodSeconds: 0
  automountServiceAccountToken: false
  volumes: [{name: v, configMap: {name: c, optional: false}}, {name: w, emptyDir: {sizeLimit: 1Gi}}]
  securityContext: {runAsUser: 0, supplementalGroups: [1, 2]}
  tolerations: [{operator: Exists, effect: NoExecute, tolerationSeconds: -1}]
  containers:
    - name: a
      image: a
      resources: {requests: {cpu: 500m}, limits: {memory: 1Gi}}
      env: [{name: A, valueFrom: {secretKeyRef: {name: s, key: k}}}]
      livenessProbe: {httpGet: {port: http}}
      readinessProbe: {tcpSocket: {port: 80}}
status: {nominatedNodeName: n1}
---
apiVersion: v1
kind: Pod
metadata: {name: gated}
spec:
  containers: [{name: a, image: a}, {name: b, image: b}]
  schedulingGates: [{name: g}]
---
apiVersion: v1
kind: Pod
metadata: {name: rejected}
spec:
  containers: [{name: a, image: a}, {name: b, image: b}]
  nodeName: n1
status:
  phase: Failed
  reason: OutOfcpu
---
apiVersion: v1
kind: Pod
metadata: {name: looping}
spec:
  containers: [{name: a, image: a}, {name: b, image: b}]
  readinessGates: [{conditionType: example.com/up}, {conditionType: example.com/warm}]
status:
  phase: Running
  podIP: 10.1.0.2
  conditions: [{type: example.com/up, status: "True"}]
  containerStatuses:
    - {name: a, ready: true, state: {running: {}}}
    - name: b
      restartCount: 3
      state: {waiting: {reason: CrashLoopBackOff}}
      lastState: {terminated: {exitCode: 137, finishedAt: "2020-01-01T00:00:00Z"}}
---
apiVersion: v1
kind: Pod
metadata: {name: half-done}
spec:
  containers: [{name: a, image: a}, {name: b, image: b}]
status:
  phase: Running
  containerStatuses:
    - {name: a, state: {terminated: {exitCode: 0, reason: Completed}}}
    - {name: b, ready: true, state: {running: {}}}
---
apiVersion: v1
kind: Pod
metadata: {name: half-failed}
spec:
  containers: [{name: a, image: a}, {name: b, image: b}]
status:
  phase: Failed
  containerStatuses:
    - {name: a, state: {terminated: {exitCode: 0, reason: Completed}}}
    - {name: b, state: {terminated: {exitCode: 2}}}
---
apiVersion: v1
kind: Pod
metadata: {name: initializing}
spec:
  containers: [{name: a, image: a}, {name: b, image: b}]
  initContainers: [{name: side, image: s, restartPolicy: Always}, {name: init, image: i}]
status:
  initContainerStatuses:
    - {name: side, started: true, ready: true, restartCount: 1, state: {running: {}}}
    - {name: init, restartCount: 2, state: {running: {}}}
---
apiVersion: v1
kind: Pod
metadata: {name: initialized}
spec:
  containers: [{name: a, image: a}, {name: b, image: b}]
  initContainers: [{name: side, image: s, restartPolicy: Always}, {name: init, image: i}]
status:
  phase: Running
  initContainerStatuses:
    - {name: side, started: true, ready: true, restartCount: 1, state: {running: {}}}
    - {name: init, restartCount: 2, state: {terminated: {exitCode: 0}}}
  containerStatuses: [{name: a, ready: true, state: {running: {}}}, {name: b, ready: true, state: {running: {}}}]
---
apiVersion: v1
kind: Node
metadata: {name: n1, labels: {node-role.kubernetes.io/worker: "", kubernetes.io/role: gpu}}
spec: {unschedulable: true}
status:
  conditions: [{type: Ready, status: Unknown}]
  addresses: [{type: InternalIP, address: 10.0.0.1}]
  daemonEndpoints: {kubeletEndpoint: {Port: 10250}}
  nodeInfo: {kubeletVersion: v1.34.3, osImage: Linux}
---
apiVersion: v1
kind: Node
metadata: {name: n2}
---
apiVersion: v1
kind: Namespace
metadata: {name: team}
---
apiVersion: v1
kind: Event
metadata: {name: e1}
involvedObject: {kind: Pod, name: rich, namespace: default, fieldPath: spec}
type: Warning
reason: Late
message: " it is late "
source: {component: kubelet, host: n1}
firstTimestamp: "2020-01-01T00:00:00Z"
count: 4
---
apiVersion: events.k8s.io/v1
kind: Event
metadata: {name: e2}
regarding: {kind: Pod, name: rich, namespace: default}
type: Normal
reason: Scheduled
action: Binding
note: assigned
reportingController: example.com/scheduler
reportingInstance: one
eventTime: "2020-01-01T00:00:00.123456Z"
series: {count: 2, lastObservedTime: "2021-01-01T00:00:00.000000Z"}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: d}
spec:
  replicas: 3
  selector: {matchLabels: {app: a}, matchExpressions: [{key: a, operator: NotIn, values: [z, x]}]}
  template:
    metadata: {labels: {app: a}}
    spec: {containers: [{name: one, image: "a:1"}, {name: two, image: "b:2"}]}
status: {replicas: 3, readyReplicas: 2, availableReplicas: 1, updatedReplicas: 3}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: r}
spec:
  replicas: 0
  selector: {matchLabels: {app: a}}
  template:
    metadata: {labels: {app: a}}
    spec: {containers: [{name: one, image: "a:1"}, {name: two, image: "b:2"}]}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: s}
spec:
  selector: {matchLabels: {app: a}}
  template:
    metadata: {labels: {app: a}}
    spec: {containers: [{name: one, image: "a:1"}, {name: two, image: "b:2"}]}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: d}
spec:
  selector: {matchLabels: {app: a}}
  template:
    metadata: {labels: {app: a}}
    spec: {containers: [{name: one, image: "a:1"}, {name: two, image: "b:2"}], nodeSelector: {a: b}}
status: {desiredNumberScheduled: 3, numberReady: 1}
---
apiVersion: apps/v1
kind: ControllerRevision
metadata: {name: c, ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: d, uid: u, controller: true}]}
revision: 2
data: {a: [1]}
---
apiVersion: v1
kind: ReplicationController
metadata: {name: r}
spec:
  selector: {app: a}
  template:
    metadata: {labels: {app: a}}
    spec: {containers: [{name: one, image: "a:1"}, {name: two, image: "b:2"}]}
---
apiVersion: batch/v1
kind: Job
metadata: {name: parallel}
spec:
  parallelism: 3
  template:
    metadata: {labels: {app: a}}
    spec: {containers: [{name: one, image: "a:1"}, {name: two, image: "b:2"}], restartPolicy: Never}
status: {startTime: "2020-01-01T00:00:00Z", succeeded: 1}
---
apiVersion: batch/v1
kind: Job
metadata: {name: held}
spec:
  completions: 4
  suspend: true
  template:
    metadata: {labels: {app: a}}
    spec: {containers: [{name: one, image: "a:1"}, {name: two, image: "b:2"}], restartPolicy: Never}
status: {conditions: [{type: Suspended, status: "True"}]}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: c}
spec:
  schedule: "0 * * * *"
  jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: b}]}}}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: p}
spec: {minAvailable: 0}
status: {disruptionsAllowed: 2}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: h}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: d}
  maxReplicas: 5
  metrics:
    - {type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}
    - {type: Resource, resource: {name: memory, target: {type: AverageValue, averageValue: 1Gi}}}
status:
  currentReplicas: 2
  currentMetrics: [{type: Resource, resource: {name: cpu, current: {averageUtilization: 70}}}]
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: low}
value: -3
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: r}
handler: runsc
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata: {name: l}
spec: {holderIdentity: me, renewTime: "2020-01-01T00:00:00.000001Z", leaseTransitions: 0}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: m}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: v}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: c}
data: {a: b}
binaryData: {c: AAE=}
---
apiVersion: v1
kind: Secret
metadata: {name: s}
data: {a: Yg==}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: s}
---
apiVersion: v1
kind: Service
metadata: {name: s}
spec: {type: LoadBalancer, selector: {app: a}, ports: [{port: 80}]}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: p}
spec: {accessModes: [ReadWriteOnce], storageClassName: fast, resources: {requests: {storage: 1Gi}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: i}
spec: {rules: [{host: a.example.com}], tls: [{}]}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: "n"}
spec: {podSelector: {}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: r}
rules: [{apiGroups: [''], resources: [pods], verbs: [get]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: r}
roleRef: {kind: Role, name: r}
subjects: [{kind: User, name: u}, {kind: ServiceAccount, name: s, namespace: default}]
---
apiVersion: v1
kind: LimitRange
metadata: {name: l}
spec: {limits: [{type: Container, max: {ephemeral-storage: 1Ti}}]}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: q}
spec: {hard: {limits.cpu: 4, pods: 9, requests.cpu: 2}, scopes: [Terminating]}
status: {hard: {limits.cpu: 4, pods: 9, requests.cpu: 2}, used: {pods: 1}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {plural: widgets, kind: Widget}
  versions:
    - name: v1
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
      additionalPrinterColumns:
        - {name: Size, type: integer, jsonPath: .spec.size}
        - {name: Ready, type: string, jsonPath: '.spec.conditions[?(@.type=="Ready")].status'}
        - {name: Parts, type: string, jsonPath: .spec.parts, priority: 1}
        - {name: Absent, type: string, jsonPath: ".spec.parts[5]"}
        - {name: Made, type: date, jsonPath: .spec.made}
---
apiVersion: example.com/v1
kind: Widget
metadata: {name: w}
spec: {size: 3, parts: [a, b], made: "2020-01-01T00:00:00Z", conditions: [{type: Old}, {type: Ready, status: "False"}]}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: v}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteMany, ReadWriteOnce]
  hostPath: {path: /data}
  claimRef: {namespace: default, name: other}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: fast, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}
provisioner: disks.example.com
---
apiVersion: storage.k8s.io/v1
kind: CSINode
metadata: {name: n1}
spec: {drivers: [{name: disks.example.com, nodeID: one}]}
---
apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata: {name: disks.example.com}
spec: {storageCapacity: true}
---
apiVersion: storage.k8s.io/v1
kind: VolumeAttachment
metadata: {name: a}
spec: {attacher: disks.example.com, nodeName: n1, source: {persistentVolumeName: v}}
---
apiVersion: storage.k8s.io/v1
kind: CSIStorageCapacity
metadata: {name: c}
storageClassName: fast
capacity: 1Ti
---
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata: {name: gpu.example.com}
spec: {selectors: [{cel: {expression: "device.driver == 'gpu.example.com'"}}]}
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: {name: node-gpus}
spec:
  driver: gpu.example.com
  nodeName: node
  pool: {name: node, generation: 1, resourceSliceCount: 1}
  devices: [{name: gpu-0, attributes: {model: {string: a100}}, capacity: {memory: {value: 80Gi}}}]
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaim
metadata: {name: gpu}
spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu.example.com}}]}}
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata: {name: gpu}
spec: {spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu.example.com}}]}}}
---
apiVersion: v1
kind: PodTemplate
metadata: {name: specimen}
template:
  metadata: {labels: {app: specimen}}
  spec:
    containers: [{name: main, image: app}]
