# Omega: varies the service scheduler's think time per job and its think time per task together.
# `schedlab sweep omega-surface` runs the experiment and draws it.
apiVersion: schedlab/v1
kind: Scenario
controlPlane: unlimited   # the paper's cluster has no Kubernetes control plane, and its times are constant
duration: 10m
latency: {request: 0s, watch: 0s, start: 0s}
nodes:
  - {name: machine, count: 100, capacity: {cpu: 4, memory: 16Gi}}
concurrency: {model: shared-state, offers: {allocator: paper, minimum: {cpu: 20}}}
schedulers:
  - {name: batch, engine: omega, thinkTime: {job: 100ms, task: 5ms}}
  - {name: service, engine: omega, thinkTime: {job: 1s, task: 1s}}
workloads:
  - {name: standing, prefill: true, tasks: 240, requests: &task {cpu: 1, memory: 2Gi}}
  - name: batch
    scheduler: batch
    arrivals: {exponential: 5s}
    tasks: {exponential: 3}
    duration: {exponential: 80s}
    requests: *task
  - name: service
    scheduler: service
    arrivals: {exponential: 200s}
    tasks: {exponential: 5}
    duration: {exponential: 1000s}
    requests: *task
expect:
  - "schedulers.service.busyness > 0"
  - "workloads.batch.wait.mean < 200ms"
sweep:
  title: Think time per job and per task
  seeds: 2
  set: {duration: 20m, expect: null}
  vary:
    concurrency.model: [monolithic, two-level, shared-state]
    schedulers.service.thinkTime.task: [10ms, 100ms, 1s, 10s]
    schedulers.service.thinkTime.job: [100ms, 1s, 10s, 100s]
  charts:
    - title: Busyness of the service scheduler
      x: schedulers.service.thinkTime.job
      xLabel: service think time per job (s)
      y: schedulers.service.busyness
      yLabel: share of the time
      surface: schedulers.service.thinkTime.task
    - title: Wait of batch jobs
      x: schedulers.service.thinkTime.job
      xLabel: service think time per job (s)
      y: workloads.batch.wait.mean
      yLabel: mean (s)
      logY: true
      objective: 30
      surface: schedulers.service.thinkTime.task
      mark: workloads.batch.neverStarted
      markShare: 0.05
