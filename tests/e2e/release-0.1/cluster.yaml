# The cluster that state.tar.xz holds.
nodes:
  - {name: node, count: 2, capacity: {cpu: 4, memory: 16Gi}}
karpenter: {provisionTime: 1s}
manifests:
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: any}}
  - apiVersion: kueue.x-k8s.io/v1beta2
    kind: ClusterQueue
    metadata: {name: team}
    spec:
      namespaceSelector: {}
      resourceGroups: [{coveredResources: [cpu], flavors: [{name: any, resources: [{name: cpu, nominalQuota: 4}]}]}]
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: team}, spec: {clusterQueue: team}}
  - apiVersion: v1
    kind: Pod
    metadata:
      name: leader
      labels: &group {kueue.x-k8s.io/queue-name: team, kueue.x-k8s.io/pod-group-name: group}
      annotations: &size {kueue.x-k8s.io/pod-group-total-count: "2"}
    spec: {containers: [{name: main, image: task, resources: {requests: {cpu: 3}}}]}
  - apiVersion: v1
    kind: Pod
    metadata: {name: worker, labels: *group, annotations: *size}
    spec: {containers: [{name: main, image: task, resources: {requests: {cpu: 1}}}]}
  - apiVersion: karpenter.sh/v1
    kind: NodePool
    metadata: {name: large}
    spec: {template: {spec: {requirements: []}}}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec:
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec: {containers: [{name: main, image: web, resources: {requests: {cpu: 6}}}]}
  - apiVersion: batch/v1
    kind: Job
    metadata: {name: done}
    spec:
      template:
        metadata: {annotations: {schedlab/duration: 1s}}
        spec: {restartPolicy: Never, containers: [{name: main, image: task}]}
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {greeting: héllo}}
  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata: {name: widgets.example.com}
    spec:
      group: example.com
      scope: Namespaced
      names: {plural: widgets, kind: Widget}
      versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
  - {apiVersion: example.com/v1, kind: Widget, metadata: {name: blue}, spec: {size: 3}}
