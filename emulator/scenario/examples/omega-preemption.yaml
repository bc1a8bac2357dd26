# Omega: a service preempts another scheduler's batch tasks, in the same commit that binds the service.
# `schedlab sweep omega-preemption` runs the experiment and draws it.
apiVersion: schedlab/v1
kind: Scenario
controlPlane: unlimited   # the paper's cluster has no Kubernetes control plane, and its times are constant
duration: 5m
nodes:
  - {name: machine, count: 10, capacity: {cpu: 4, memory: 16Gi}}
concurrency: {model: shared-state, offers: {allocator: paper}}
schedulers:
  - {name: batch, engine: omega, thinkTime: {job: 10ms, task: 1ms}}
  - {name: service, engine: omega, thinkTime: {job: 1s, task: 5ms}}
manifests:
  - {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: production}, value: 1000}
workloads:
  - name: batch
    scheduler: batch
    arrivals: {exponential: 6s}
    tasks: {uniform: [1, 5]}
    duration: {exponential: 60s}
    requests: {cpu: 1}
  - name: service
    scheduler: service
    start: 90s
    arrivals: 60s
    tasks: 4
    duration: 20s
    requests: {cpu: 3}
    template: {spec: {priorityClassName: production}}
expect:
  - "shared-state: pods.preempted > 0"
  - "shared-state: workloads.service.toStart.p50 < 5s"
  - "shared-state: pods.rejected == 0"
  - "two-level: pods.preempted == 0"
sweep:
  title: What does preemption across schedulers buy, and who pays?
  seeds: 5
  set: {duration: 15m, expect: null}
  vary:
    concurrency.model: [monolithic, two-level, shared-state]
    preemption:
      with preemption: {schedulers.service.config.preemption: true}
      without: {schedulers.service.config.preemption: false}
  charts:
    - title: Time to start of service jobs
      x: concurrency.model
      xLabel: model
      y: workloads.service.toStart.mean
      yLabel: mean (s)
      mark: workloads.service.neverStarted
      markShare: 0.05
    - title: Time to finish of batch jobs
      x: concurrency.model
      xLabel: model
      y: workloads.batch.toFinish.mean
      yLabel: mean (s)
      mark: workloads.batch.neverStarted
      markShare: 0.05
    - title: Preempted tasks
      x: concurrency.model
      xLabel: model
      y: pods.preempted
      yLabel: pods
