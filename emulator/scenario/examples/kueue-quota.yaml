# Kueue with a quota of 2 GPUs admits two of three Jobs, and the third once one is deleted.
apiVersion: schedlab/v1
kind: Scenario
duration: 2m
nodes:
  - {name: gpu, count: 1, capacity: {cpu: 16, memory: 64Gi, nvidia.com/gpu: 4}}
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
            - {name: any, resources: [{name: cpu, nominalQuota: 8}, {name: nvidia.com/gpu, nominalQuota: 2}]}
workloads:
  - name: train
    jobs: 3
    requests: {cpu: 1, nvidia.com/gpu: 1}
    template: {metadata: {labels: {kueue.x-k8s.io/queue-name: team}}}
timeline:
  - {at: 1m, delete: job/train-0}
expect:
  - 'at 30s: pods.created == 2'
  - 'at 30s: clusterqueue/team.status.pendingWorkloads == 1'
  - 'at 30s: workload/train-2.status.conditions.QuotaReserved.message == "couldn''t assign flavors to pod set main: insufficient unused quota for nvidia.com/gpu in flavor any, 1 more needed"'
  - job/train-2.status.ready == 1
  - pods.running == 2
  - queues.team.wait.max > 59
  - queues.team.use[nvidia.com/gpu].max == 2
