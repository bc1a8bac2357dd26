# With plain Bindings, a model that the Omega paper lacks, the kubelet finds the conflict and the Job backs off.
# `schedlab sweep omega-unchecked` runs the experiment and draws it.
apiVersion: schedlab/v1
kind: Scenario
controlPlane: unlimited   # the paper's cluster has no Kubernetes control plane, and its times are constant
duration: 10m
latency: {request: 0s, watch: 0s, start: 0s}
nodes:
  - {name: machine, count: 100, capacity: {cpu: 4, memory: 16Gi}}
concurrency: {model: unchecked-binding, offers: {allocator: paper}}
schedulers:
  - {name: batch, engine: omega, thinkTime: {job: 100ms, task: 5ms}}
  - {name: service, engine: omega, thinkTime: {job: 20s, task: 5ms}}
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
  - "unchecked-binding: conflicts.atKubelet > 0"
  - "unchecked-binding: conflicts.atCommit == 0"
  - "shared-state: pods.failed == 0"
sweep:
  title: Checked commits against plain Bindings
  seeds: 4
  set: {duration: 1h, expect: null}
  vary:
    concurrency.model: [shared-state, unchecked-binding]
    schedulers.service.thinkTime.job: [100ms, 1s, 3s, 10s, 20s]
  charts:
    - title: Time to start of service jobs
      x: schedulers.service.thinkTime.job
      xLabel: service think time per job (s)
      y: workloads.service.toStart.mean
      yLabel: mean (s)
      logX: true
      logY: true
      objective: 30
      mark: workloads.service.neverStarted
      markShare: 0.05
    - title: Conflict fraction of the service scheduler
      x: schedulers.service.thinkTime.job
      xLabel: service think time per job (s)
      y: schedulers.service.conflictFraction
      yLabel: conflicted transactions per clean one
      logX: true
    - title: Pods that a kubelet rejected
      x: schedulers.service.thinkTime.job
      xLabel: service think time per job (s)
      y: pods.rejected
      yLabel: pods
      logX: true
