# A Job starts once the Cluster Autoscaler has ordered nodes for all its pods. One that is too large gets no node.
apiVersion: schedlab/v1
kind: Scenario
duration: 10m
nodes:
  - {name: gpu, count: 0, autoscale: {min: 0, max: 4}, capacity: {cpu: 8, memory: 32Gi, nvidia.com/gpu: 1}}
manifests:
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: any}}
  - apiVersion: kueue.x-k8s.io/v1beta2
    kind: ProvisioningRequestConfig
    metadata: {name: atomic}
    spec: {provisioningClassName: best-effort-atomic-scale-up.autoscaling.x-k8s.io, managedResources: [nvidia.com/gpu]}
  - apiVersion: kueue.x-k8s.io/v1beta2
    kind: AdmissionCheck
    metadata: {name: nodes}
    spec:
      controllerName: kueue.x-k8s.io/provisioning-request
      parameters: {apiGroup: kueue.x-k8s.io, kind: ProvisioningRequestConfig, name: atomic}
  - apiVersion: kueue.x-k8s.io/v1beta2
    kind: ClusterQueue
    metadata: {name: team}
    spec:
      namespaceSelector: {}
      admissionChecksStrategy: {admissionChecks: [{name: nodes}]}
      resourceGroups:
        - coveredResources: [nvidia.com/gpu]
          flavors: [{name: any, resources: [{name: nvidia.com/gpu, nominalQuota: 8}]}]
  # Jobs that name no queue go to the LocalQueue called default.
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: default}, spec: {clusterQueue: team}}
workloads:
  - {name: huge, tasks: 5, requests: {nvidia.com/gpu: 1}}
  - {name: train, tasks: 3, requests: {nvidia.com/gpu: 1}}
expect:
  - job/train-0.status.ready == 3
  - job/huge-0.spec.suspend == true
  - clusterqueue/team.status.reservingWorkloads == 2
  - clusterqueue/team.status.admittedWorkloads == 1
  - pods.created == 3
