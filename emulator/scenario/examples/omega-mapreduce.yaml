# Omega: a MapReduce scheduler sees idle resources, and gives its jobs more workers to use them.
# `schedlab sweep omega-mapreduce` runs the experiment and draws it.
apiVersion: schedlab/v1
kind: Scenario
controlPlane: unlimited   # the paper's cluster has no Kubernetes control plane, and its times are constant
duration: 10m
nodes:
  - {name: machine, count: 50, capacity: {cpu: 4, memory: 16Gi}}
concurrency: {model: shared-state, offers: {allocator: paper}}
schedulers:
  - {name: batch, engine: omega, thinkTime: &think {job: 100ms, task: 5ms}}
  - {name: mapreduce, engine: mapreduce, thinkTime: *think}
workloads:
  - {name: standing, prefill: true, tasks: 70, requests: &task {cpu: 1, memory: 2Gi}}
  - name: batch
    scheduler: batch
    arrivals: {exponential: 10s}
    tasks: {exponential: 3}
    duration: {exponential: 80s}
    requests: *task
  - name: mapreduce
    scheduler: mapreduce
    arrivals: {exponential: 60s}
    tasks: {exponential: 40}
    parallelism: 5
    duration: 20s
    requests: *task
expect:
  - "workloads.mapreduce.toFinish.p50 < 25s"
sweep:
  title: How much sooner do MapReduce jobs finish on idle resources?
  seeds: 5
  set: {duration: 30m, expect: null}
  vary:
    schedulers.mapreduce.config.policy: [none, global-cap, relative-job-size, max-parallelism]
  charts:
    - title: Time to finish of MapReduce jobs
      x: schedulers.mapreduce.config.policy
      xLabel: policy
      y: workloads.mapreduce.toFinish.mean
      yLabel: mean (s)
      mark: workloads.mapreduce.neverStarted
      markShare: 0.05
    - title: Time to start of batch jobs
      x: schedulers.mapreduce.config.policy
      xLabel: policy
      y: workloads.batch.toStart.mean
      yLabel: mean (s)
      mark: workloads.batch.neverStarted
      markShare: 0.05
