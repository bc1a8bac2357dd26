# Omega: plots wait and busyness against think time, for each architecture and for unchecked Binding.
# `schedlab sweep omega-think-time` runs the experiment and draws it.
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
  - {name: service, engine: omega, thinkTime: {job: 30s, task: 5ms}}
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
  - "monolithic: workloads.batch.wait.mean > 500ms"
  - "shared-state: workloads.batch.wait.mean < 200ms"
sweep:
  title: Who waits when the service scheduler thinks for longer?
  seeds: 3
  set: {duration: 40m, expect: null}
  vary:
    architecture:
      single-path: {concurrency.model: monolithic, schedulers.batch.thinkTime.job: $schedulers.service.thinkTime.job}
      multi-path: {concurrency.model: monolithic}
      two-level: {concurrency.model: two-level}
      shared-state: {concurrency.model: shared-state}
      unchecked-binding: {concurrency.model: unchecked-binding}
    schedulers.service.thinkTime.job: [100ms, 1s, 10s, 100s]
  charts:
    - title: Wait of batch jobs
      x: schedulers.service.thinkTime.job
      xLabel: service think time per job (s)
      y: workloads.batch.wait.mean
      yLabel: mean (s)
      logX: true
      logY: true
      objective: 30
      mark: workloads.batch.neverStarted
      markShare: 0.05
    - title: Wait of service jobs
      x: schedulers.service.thinkTime.job
      xLabel: service think time per job (s)
      y: workloads.service.wait.mean
      yLabel: mean (s)
      logX: true
      objective: 30
      mark: workloads.service.neverStarted
      markShare: 0.05
    - title: Busyness of the batch scheduler
      x: schedulers.service.thinkTime.job
      xLabel: service think time per job (s)
      y: schedulers.batch.busyness
      yLabel: share of the time
      logX: true
    - title: Busyness of the service scheduler
      x: schedulers.service.thinkTime.job
      xLabel: service think time per job (s)
      y: schedulers.service.busyness
      yLabel: share of the time
      logX: true
