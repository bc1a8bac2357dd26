# Omega: batch jobs arrive ever faster, until their scheduler saturates.
# `schedlab sweep omega-arrival-rate` runs the experiment and draws it.
apiVersion: schedlab/v1
kind: Scenario
controlPlane: unlimited   # the paper's cluster has no Kubernetes control plane, and its times are constant
duration: 3m
latency: {request: 0s, watch: 0s, start: 0s}
nodes:
  - {name: machine, count: 100, capacity: {cpu: 4, memory: 16Gi}}
concurrency: {model: shared-state, offers: {allocator: paper}}
schedulers:
  - {name: batch, engine: omega, thinkTime: {job: 700ms, task: 5ms}}
  - {name: service, engine: omega, thinkTime: {job: 10s, task: 5ms}}
workloads:
  - {name: standing, prefill: true, tasks: 240, requests: &task {cpu: 1, memory: 2Gi}}
  - name: batch
    scheduler: batch
    arrivals: {exponential: 500ms}
    tasks: {exponential: 3}
    duration: {exponential: 15s}
    requests: *task
  - name: service
    scheduler: service
    arrivals: {exponential: 200s}
    tasks: {exponential: 5}
    duration: {exponential: 1000s}
    requests: *task
expect:
  - "schedulers.batch.busyness > 0.9"
  - "workloads.batch.neverStarted > 50"
sweep:
  title: How fast may batch jobs arrive?
  seeds: 3
  set: {duration: 12m, expect: null}
  vary:
    concurrency.model: [monolithic, two-level, shared-state]
    rate:
      12: {workloads.batch.arrivals.exponential: 5s}
      30: {workloads.batch.arrivals.exponential: 2s}
      60: {workloads.batch.arrivals.exponential: 1s}
      80: {workloads.batch.arrivals.exponential: 750ms}
      100: {workloads.batch.arrivals.exponential: 600ms}
  charts:
    - title: Wait of batch jobs
      x: rate
      xLabel: batch jobs a minute
      y: workloads.batch.wait.mean
      yLabel: mean (s)
      logY: true
      objective: 30
      mark: workloads.batch.neverStarted
      markShare: 0.05
    - title: Busyness of the batch scheduler
      x: rate
      xLabel: batch jobs a minute
      y: schedulers.batch.busyness
      yLabel: share of the time
    - title: Thinking of the batch scheduler that found no room
      x: rate
      xLabel: batch jobs a minute
      y: schedulers.batch.fruitless
      yLabel: share of the time
