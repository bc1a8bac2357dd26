# A Job without the queue label bypasses Kueue, and spare GPU quota does not help a Job that is short of CPU.
apiVersion: schedlab/v1
kind: Scenario
duration: 2m
nodes:
  - {name: gpu, count: 1, capacity: {cpu: 16, memory: 64Gi, nvidia.com/gpu: 8}}
manifests:
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: any}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: team}, spec: {clusterQueue: team}}
  - apiVersion: kueue.x-k8s.io/v1beta2
    kind: ClusterQueue
    metadata: {name: team}
    spec:
      namespaceSelector: {}
      resourceGroups:
        - coveredResources: [cpu, nvidia.com/gpu]
          flavors:
            - {name: any, resources: [{name: cpu, nominalQuota: 2}, {name: nvidia.com/gpu, nominalQuota: 8}]}
workloads:
  - name: train
    jobs: 3
    requests: {cpu: 1, nvidia.com/gpu: 1}
    template: {metadata: {labels: {kueue.x-k8s.io/queue-name: team}}}
  - {name: unlabelled, start: 10s, requests: {cpu: 1, nvidia.com/gpu: 1}}
expect:
  - 'at 30s: workload/train-2.status.conditions.QuotaReserved.message == "couldn''t assign flavors to pod set main: insufficient unused quota for cpu in flavor any, 1 more needed"'
  - queues.team.use[nvidia.com/gpu].max == 2
  - workloads.unlabelled.neverStarted == 0
