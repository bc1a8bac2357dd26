# Eight kube schedulers all want the same best node. The sweep shows what cuts their conflicts, and at what price.
# `schedlab sweep fewer-conflicts` runs the experiment and draws it.
apiVersion: schedlab/v1
kind: Scenario
duration: 10s
# The rate limit is raised, as on a managed cluster. At the default of 20 a second, pods wait only for the Job controller.
controlPlane: {controllerManager: {qps: 200, burst: 400}}
nodes:
  - {name: node, count: 48, capacity: {cpu: 8, memory: 32Gi}}
concurrency: {model: shared-state, bestOf: 1}
schedulers:
  - name: default-scheduler
    replicas: 8
    thinkTime: {task: 100ms}
    config:
      apiVersion: kubescheduler.config.k8s.io/v1
      kind: KubeSchedulerConfiguration
      profiles:
        - pluginConfig:
            - {name: NodeResourcesFit, args: {scoringStrategy: {type: MostAllocated}}}
workloads:
  - name: batch
    arrivals: {exponential: 50ms}
    duration: {exponential: 5s}
    requests: {cpu: {choice: [1, 2, 4]}, memory: 4Gi}
expect:
  - "conflicts.rate > 0.2"
  - "placement.scoreLoss == 0"
sweep:
  title: What cuts conflicts, and what does it cost?
  seeds: 3
  set: {duration: 40s, warmup: 10s, cooldown: 1m, expect: null}
  vary:
    option:
      none: {}
      best of 4: {concurrency.bestOf: 4}
      best of 16: {concurrency.bestOf: 16}
      3 fallbacks: {concurrency.fallbacks: 3}
      own slice first: {concurrency.ownSliceFirst: true}
      refresh 1 s: {concurrency.refresh.interval: 1s}
      refresh 1 s in 8 parts: {concurrency.refresh.interval: 1s, concurrency.refresh.parts: 8}
      pause 200 ms: {concurrency.conflictPause: 200ms}
  charts:
    - title: Conflict rate
      x: option
      y: conflicts.rate
      yLabel: share of placements
    - title: Time to start
      x: option
      y: workloads.batch.toStart.mean
      yLabel: mean (s)
      mark: workloads.batch.neverStarted
      markShare: 0.05
    - title: Score given up
      x: option
      y: placement.scoreLoss
      yLabel: points below the best node in view
    - title: Packing
      x: option
      y: placement.packing
      yLabel: fill of the node under a requested CPU
