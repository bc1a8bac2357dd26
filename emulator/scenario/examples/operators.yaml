# A JobSet, a PyTorchJob and a RayJob take turns on the GPUs that a LeaderWorkerSet leaves in Kueue's quota.
apiVersion: schedlab/v1
kind: Scenario
nodes:
  - {name: gpu, count: 3, capacity: {cpu: 16, memory: 64Gi, nvidia.com/gpu: 2}}
manifests:
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: any}}
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: team}, spec: {clusterQueue: team}}
  - apiVersion: kueue.x-k8s.io/v1beta2
    kind: ClusterQueue
    metadata: {name: team}
    spec:
      namespaceSelector: {}
      resourceGroups:
        - coveredResources: [cpu, memory, nvidia.com/gpu]
          flavors:
            - name: any
              resources:
                - {name: cpu, nominalQuota: 48}
                - {name: memory, nominalQuota: 192Gi}
                - {name: nvidia.com/gpu, nominalQuota: 6}
  - apiVersion: leaderworkerset.x-k8s.io/v1
    kind: LeaderWorkerSet
    metadata: {name: serve, labels: &queue {kueue.x-k8s.io/queue-name: team}}
    spec:
      leaderWorkerTemplate:
        size: 2
        workerTemplate: &endless
          spec: &gpu
            containers: [{name: pytorch, image: model, resources: {limits: {cpu: 4, nvidia.com/gpu: 1}}}]
  - apiVersion: jobset.x-k8s.io/v1alpha2
    kind: JobSet
    metadata: {name: prepare, labels: *queue}
    spec:
      replicatedJobs:
        - name: shards
          replicas: 2
          template:
            spec:
              parallelism: 2
              completions: 2
              template: &five-minutes {metadata: {annotations: {schedlab/duration: 5m}}, spec: *gpu}
timeline:
  - at: 10s
    apply:
      apiVersion: kubeflow.org/v1
      kind: PyTorchJob
      metadata: {name: train, labels: *queue}
      spec:
        pytorchReplicaSpecs:
          Master: {template: *five-minutes}
          Worker: {replicas: 3, template: *five-minutes}
  - at: 20s
    apply:
      apiVersion: ray.io/v1
      kind: RayJob
      metadata: {name: tune, labels: *queue, annotations: {schedlab/duration: 5m}}
      spec:
        shutdownAfterJobFinishes: true
        rayClusterSpec:
          headGroupSpec: {template: *endless}
          workerGroupSpecs: [{groupName: gpus, replicas: 3, template: *endless}]
expect:
  - 'at 1m: pods.running == 6'
  - 'at 1m: clusterqueue/team.status.pendingWorkloads == 2'
  - 'at 6m: jobset/prepare.status.terminalState == Completed'
  - 'at 6m: pytorchjob/train.status.replicaStatuses.Worker.active == 3'
  - 'at 6m: rayjob/tune.status.jobDeploymentStatus == Suspended'
  - rayjob/tune.status.jobStatus == SUCCEEDED
  - lws/serve.status.readyReplicas == 1
  - workloads.other.jobs == 4
  - queues.team.use[nvidia.com/gpu].max == 6
