# Omega: two gangs hold on to offers until neither can start. Under shared state a gang holds nothing while it waits.
# `schedlab sweep omega-gangs` runs the experiment and draws it.
apiVersion: schedlab/v1
kind: Scenario
controlPlane: unlimited   # the paper's cluster has no Kubernetes control plane, and its times are constant
duration: 5m
nodes:
  - {name: machine, count: 8, capacity: {cpu: 4, memory: 16Gi}}
concurrency: {model: two-level, offers: {allocator: paper}}
schedulers:
  - {name: batch, engine: omega, thinkTime: &think {job: 100ms, task: 5ms}}
  - {name: training, engine: omega, thinkTime: *think}
  - {name: simulation, engine: omega, thinkTime: *think}
workloads:
  - {name: batch, scheduler: batch, jobs: 32, duration: {uniform: [10s, 60s]}, requests: {cpu: 1}}
  - {name: training, scheduler: training, start: 5s, gang: true, tasks: 24, duration: 20s, requests: {cpu: 1}}
  - {name: simulation, scheduler: simulation, start: 5s, gang: true, tasks: 24, duration: 20s, requests: {cpu: 1}}
expect:
  - "two-level: deadlocks.count == 1"
  - "two-level: at 3m: pods.pending == 48"
  - "shared-state: deadlocks.count == 0"
  - "shared-state: pods.pending == 0"
sweep:
  title: Do gangs that hoard offers deadlock?
  seeds: 5
  set: {expect: null}
  vary:
    concurrency.model: [two-level, shared-state]
    size:
      8: {workloads.training.tasks: 8, workloads.simulation.tasks: 8}
      16: {workloads.training.tasks: 16, workloads.simulation.tasks: 16}
      18: {workloads.training.tasks: 18, workloads.simulation.tasks: 18}
      24: {workloads.training.tasks: 24, workloads.simulation.tasks: 24}
      32: {workloads.training.tasks: 32, workloads.simulation.tasks: 32}
  charts:
    - title: Time in deadlock
      x: size
      xLabel: tasks in each gang, on 32 CPUs
      y: deadlocks.seconds
      yLabel: total (s)
      mark: workloads.training.neverStarted
    - title: Pods left waiting
      x: size
      xLabel: tasks in each gang, on 32 CPUs
      y: pods.pending
      yLabel: pods
