# Each of two teams is owed half the cluster. The early one borrows the rest, until the late one wants it back.
# `schedlab sweep two-teams` gives the same jobs to Kueue, Volcano, CapacityScheduling, YARN and Slurm.
apiVersion: schedlab/v1
kind: Scenario
nodes:
  - {name: node, count: 4, capacity: {cpu: 8, memory: 32Gi}}
schedulers:
  - name: default-scheduler
    config:
      profiles:
        - plugins:
            multiPoint: {enabled: [{name: CapacityScheduling}]}
            postFilter: {enabled: [{name: CapacityScheduling}], disabled: [{name: "*"}]}
manifests:
  - &early {apiVersion: v1, kind: Namespace, metadata: {name: early}}
  - &late {apiVersion: v1, kind: Namespace, metadata: {name: late}}
  - apiVersion: scheduling.x-k8s.io/v1alpha1
    kind: ElasticQuota
    metadata: {name: early, namespace: early}
    spec: &half {min: {cpu: 16}, max: {cpu: 32}}
  - apiVersion: scheduling.x-k8s.io/v1alpha1
    kind: ElasticQuota
    metadata: {name: late, namespace: late}
    spec: *half
workloads:
  - name: early
    jobs: 40
    arrivals: {exponential: 10s}
    duration: {uniform: [15m, 45m]}
    requests: {cpu: 2}
    template: {metadata: {namespace: early}}
  - name: late
    start: 10m
    jobs: 16
    arrivals: {exponential: 10s}
    duration: {uniform: [15m, 45m]}
    requests: {cpu: 2}
    template: {metadata: {namespace: late}}
expect:
  - "at 9m: elasticquota/early/early.status.used.cpu == 32"
  - "at 14m: elasticquota/late/late.status.used.cpu == 16"
  - lostWork.early.cpuSeconds > 4000
  - lostWork.late.cpuSeconds < 60
  - pods.succeeded == 56
sweep:
  title: Who waits, and what does taking a loan back cost?
  seeds: 5
  set: {expect: null}
  vary:
    system:
      Kueue:
        schedulers: [{name: default-scheduler}]
        workloads.early.template.metadata.labels: &queued {kueue.x-k8s.io/queue-name: team}
        workloads.late.template.metadata.labels: *queued
        manifests:
          - *early
          - *late
          - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: any}}
          - apiVersion: kueue.x-k8s.io/v1beta2
            kind: ClusterQueue
            metadata: {name: early}
            spec: &queue
              cohortName: teams
              namespaceSelector: {}
              preemption: {reclaimWithinCohort: Any}
              resourceGroups:
                - {coveredResources: [cpu], flavors: [{name: any, resources: [{name: cpu, nominalQuota: 16}]}]}
          - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: late}, spec: *queue}
          - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: team, namespace: early}, spec: {clusterQueue: early}}
          - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: team, namespace: late}, spec: {clusterQueue: late}}
      Volcano:
        schedulers:
          - name: volcano
            engine: volcano
            config:
              actions: enqueue, allocate, reclaim, backfill
              tiers:   # without the gang plugin, which would protect every job of one pod
                - plugins: [{name: priority}, {name: conformance}, {name: proportion}, {name: predicates}, {name: nodeorder}]
        workloads.early.template.metadata.annotations: {scheduling.volcano.sh/queue-name: early}
        workloads.late.template.metadata.annotations: {scheduling.volcano.sh/queue-name: late}
        manifests:
          - *early
          - *late
          - {apiVersion: scheduling.volcano.sh/v1beta1, kind: Queue, metadata: {name: early}, spec: {weight: 1}}
          - {apiVersion: scheduling.volcano.sh/v1beta1, kind: Queue, metadata: {name: late}, spec: {weight: 1}}
      CapacityScheduling: {}
      YARN:
        schedulers:
          - name: yarn
            engine: yarn
            config:
              yarn.resourcemanager.scheduler.monitor.enable: true
              yarn.scheduler.capacity.maximum-am-resource-percent: 1   # each job is only its ApplicationMaster
              yarn.scheduler.capacity.root.queues: early,late
              yarn.scheduler.capacity.root.early.capacity: 50
              yarn.scheduler.capacity.root.early.user-limit-factor: 2
              yarn.scheduler.capacity.root.late.capacity: 50
              yarn.scheduler.capacity.root.late.user-limit-factor: 2
        workloads.early.template.metadata.annotations: {schedlab/queue: early}
        workloads.late.template.metadata.annotations: {schedlab/queue: late}
        manifests: [*early, *late]
      Slurm:   # Slurm has no loans. Fair share puts the team that has used less first, and preempts nothing.
        schedulers: [{name: slurm, engine: slurm, config: {PriorityWeightFairshare: 10000}}]
        manifests: [*early, *late]
  figures:
    - workloads.early.toStart.mean
    - workloads.late.toStart.mean
    - workloads.early.toFinish.mean
    - workloads.late.toFinish.mean
    - lostWork.early.cpuSeconds
    - lostWork.late.cpuSeconds
  charts:
    - {title: Wait of the early team, x: system, y: workloads.early.toStart.mean, yLabel: mean time to start}
    - {title: Wait of the late team, x: system, y: workloads.late.toStart.mean, yLabel: mean time to start}
    - {title: Work that the early team loses, x: system, y: lostWork.early.cpuSeconds, yLabel: CPU-seconds}
    - {title: Work that the late team loses, x: system, y: lostWork.late.cpuSeconds, yLabel: CPU-seconds}
