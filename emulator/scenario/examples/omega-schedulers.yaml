# Omega: 1 to 32 batch schedulers share the load. More of them saturate later, but conflict more often.
# `schedlab sweep omega-schedulers` runs the experiment and draws it.
apiVersion: schedlab/v1
kind: Scenario
controlPlane: unlimited   # the paper's cluster has no Kubernetes control plane, and its times are constant
duration: 1m
latency: {request: 0s, watch: 0s, start: 0s}
nodes:
  - {name: machine, count: 100, capacity: {cpu: 4, memory: 16Gi}}
concurrency: {model: shared-state, offers: {allocator: paper}}
schedulers:
  - {name: batch, engine: omega, replicas: 8, thinkTime: {job: 2s, task: 5ms}}
  - {name: service, engine: omega, thinkTime: {job: 10s, task: 5ms}}
workloads:
  - {name: standing, prefill: true, tasks: 240, requests: &task {cpu: 1, memory: 2Gi}}
  - name: batch
    scheduler: batch
    arrivals: {exponential: 500ms}
    tasks: {exponential: 3}
    duration: {exponential: 8s}
    requests: *task
  - name: service
    scheduler: service
    arrivals: {exponential: 200s}
    tasks: {exponential: 5}
    duration: {exponential: 1000s}
    requests: *task
expect:
  - "schedulers.batch.conflicted > 0"
  - "schedulers.batch.busyness < 0.9"
sweep:
  title: How many batch schedulers?
  seeds: 3
  set: {duration: 3m, expect: null}
  vary:
    load:
      today: {workloads.batch.arrivals.exponential: 800ms}
      doubled: {workloads.batch.arrivals.exponential: 400ms}
    schedulers.batch.replicas: [1, 2, 4, 8, 16, 32]
  charts:
    - title: Wait of batch jobs
      x: schedulers.batch.replicas
      xLabel: batch schedulers
      y: workloads.batch.wait.mean
      yLabel: mean (s)
      logX: true
      logY: true
      objective: 30
      mark: workloads.batch.neverStarted
      markShare: 0.05
    - title: Busyness of the batch schedulers
      x: schedulers.batch.replicas
      xLabel: batch schedulers
      y: schedulers.batch.busyness
      yLabel: share of the time
      logX: true
    - title: Conflict fraction of the batch schedulers
      x: schedulers.batch.replicas
      xLabel: batch schedulers
      y: schedulers.batch.conflictFraction
      yLabel: conflicted transactions per clean one
      logX: true
