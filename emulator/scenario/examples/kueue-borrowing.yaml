# Quota is not capacity: a Job admitted on a borrowed GPU stays Pending, until waitForPodsReady takes it back.
apiVersion: schedlab/v1
kind: Scenario
duration: 2m
kueue:
  waitForPodsReady: {timeout: 90s}
nodes:
  - {name: gpu, count: 1, capacity: {cpu: 16, memory: 64Gi, nvidia.com/gpu: 2}}
manifests:
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: any}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: team}, spec: {clusterQueue: team}}
  - apiVersion: kueue.x-k8s.io/v1beta2
    kind: ClusterQueue
    metadata: {name: team}
    spec:
      cohortName: lab
      namespaceSelector: {}
      resourceGroups:
        - coveredResources: [cpu, nvidia.com/gpu]
          flavors:
            - {name: any, resources: [{name: cpu, nominalQuota: 8}, {name: nvidia.com/gpu, nominalQuota: 2}]}
  - apiVersion: kueue.x-k8s.io/v1beta2
    kind: ClusterQueue
    metadata: {name: lender}
    spec:
      cohortName: lab
      namespaceSelector: {}
      resourceGroups:
        - coveredResources: [cpu, nvidia.com/gpu]
          flavors:
            - {name: any, resources: [{name: cpu, nominalQuota: 8}, {name: nvidia.com/gpu, nominalQuota: 1}]}
workloads:
  - name: train
    jobs: 3
    requests: {cpu: 1, nvidia.com/gpu: 1}
    template: {metadata: {labels: {kueue.x-k8s.io/queue-name: team}}}
expect:
  - 'at 30s: clusterqueue/team.status.admittedWorkloads == 3'
  - 'at 30s: pods.pending == 1'
  - workload/train-2.status.conditions.Evicted.reason == PodsReadyTimeout
  - job/train-2.spec.suspend == true
  - pods.pending == 0
  - queues.team.borrowed[nvidia.com/gpu].max == 1
