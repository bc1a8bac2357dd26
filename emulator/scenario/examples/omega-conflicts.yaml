# Omega: compares fine and coarse conflict detection, with incremental or all-or-nothing commits.
# `schedlab sweep omega-conflicts` runs the experiment and draws it.
apiVersion: schedlab/v1
kind: Scenario
controlPlane: unlimited   # the paper's cluster has no Kubernetes control plane, and its times are constant
duration: 10m
latency: {request: 0s, watch: 0s, start: 0s}
nodes:
  - {name: machine, count: 100, capacity: {cpu: 4, memory: 16Gi}}
concurrency: {model: shared-state, conflicts: coarse, commit: all-or-nothing, offers: {allocator: paper}}
schedulers:
  - {name: batch, engine: omega, thinkTime: {job: 100ms, task: 5ms}}
  - {name: service, engine: omega, thinkTime: {job: 10s, task: 5ms}}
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
    arrivals: {exponential: 60s}
    tasks: {exponential: 5}
    duration: {exponential: 300s}
    requests: *task
expect:
  - "schedulers.service.conflicted > 0"
  - "conflicts.atKubelet == 0"
sweep:
  title: What do coarse checks and whole commits cost?
  seeds: 3
  set: {duration: 1h, expect: null}
  vary:
    concurrency.conflicts: [fine, coarse]
    concurrency.commit: [incremental, all-or-nothing]
    schedulers.service.thinkTime.job: [1s, 3s, 10s, 20s]
  charts:
    - title: Conflict fraction of the service scheduler
      x: schedulers.service.thinkTime.job
      xLabel: service think time per job (s)
      y: schedulers.service.conflictFraction
      yLabel: conflicted transactions per clean one
      logX: true
      objective: 1
    - title: Busyness of the service scheduler
      x: schedulers.service.thinkTime.job
      xLabel: service think time per job (s)
      y: schedulers.service.busyness
      yLabel: share of the time
      logX: true
