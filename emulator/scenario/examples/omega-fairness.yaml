# Two independent schedulers each want more than half the cluster. Only some models share it out evenly.
# `schedlab sweep omega-fairness` runs the experiment and draws it.
apiVersion: schedlab/v1
kind: Scenario
controlPlane: unlimited   # the paper's cluster has no Kubernetes control plane, and its times are constant
duration: 90s
nodes:
  - {name: machine, count: 10, capacity: {cpu: 8, memory: 32Gi}}
concurrency: {model: shared-state, offers: {allocator: paper}}
schedulers:
  - {name: quick, engine: omega, thinkTime: {job: 10ms, task: 1ms}}
  - {name: slow, engine: omega, thinkTime: {job: 400ms, task: 5ms}}
workloads:
  - name: crunch
    scheduler: quick
    arrivals: {exponential: 2s}
    tasks: 4
    duration: {exponential: 40s}
    requests: {cpu: 1, memory: 1Gi}
  - name: cache
    scheduler: slow
    arrivals: {exponential: 2s}
    tasks: 4
    duration: {exponential: 40s}
    requests: {cpu: 1, memory: 4Gi}
expect:
  - "shared-state: fairness.dominantShares.quick > fairness.dominantShares.slow"
  - "partitioned: fairness.dominantShares.quick <= 0.5"
sweep:
  title: Who gets the cluster when nobody arbitrates?
  seeds: 4
  set: {duration: 8m, warmup: 2m, expect: null}
  vary:
    concurrency.model: [monolithic, partitioned, two-level, shared-state, unchecked-binding]
  charts:
    - title: Dominant share of the quick scheduler
      x: concurrency.model
      xLabel: model
      y: fairness.dominantShares.quick
      yLabel: share of the cluster
    - title: Dominant share of the slow scheduler
      x: concurrency.model
      xLabel: model
      y: fairness.dominantShares.slow
      yLabel: share of the cluster
    - title: Jain's fairness index
      x: concurrency.model
      xLabel: model
      y: fairness.index
      yLabel: 1 is even
