# A day of batch and service jobs at 80% load. docs/internals/validation.md has the reference figures.
apiVersion: schedlab/v1
kind: Scenario
seed: 1
duration: 24h
latency: {request: 0s, watch: 0s, start: 0s}
nodes:
  - {name: machine, count: 500, capacity: {cpu: 4, memory: 16Gi}}
concurrency:
  model: shared-state
  conflicts: fine
  commit: incremental
  offers: {interval: 1s, minimum: {cpu: 100}}
schedulers:
  - {name: batch, engine: omega, thinkTime: {job: 100ms, task: 5ms}}
  - {name: service, engine: omega, thinkTime: {job: 10s, task: 5ms}}
workloads:
  - {name: standing, prefill: true, tasks: 1200, requests: {cpu: 1, memory: 2Gi}}
  - name: batch
    scheduler: batch
    arrivals: {exponential: 5s}
    tasks: {exponential: 10}
    duration: {exponential: 150s}
    requests: {cpu: 1, memory: 2Gi}
  - name: service
    scheduler: service
    arrivals: {exponential: 200s}
    tasks: {exponential: 10}
    duration: {exponential: 2000s}
    requests: {cpu: 1, memory: 2Gi}
