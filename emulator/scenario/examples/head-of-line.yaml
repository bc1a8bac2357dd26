# A slow service scheduler holds up a fast batch scheduler when they share one turn.
apiVersion: schedlab/v1
kind: Scenario
duration: 10m
nodes:
  - {name: node, count: 50, capacity: {cpu: 8, memory: 32Gi}}
concurrency: {model: monolithic}
schedulers:
  - {name: batch, engine: omega, thinkTime: {job: 10ms, task: 1ms}}
  - {name: service, engine: omega, thinkTime: {job: 20s, task: 5ms}}
workloads:
  - {name: batch, scheduler: batch, arrivals: {exponential: 2s}, tasks: 2, duration: 30s, requests: {cpu: 1}}
  - {name: service, scheduler: service, arrivals: 40s, tasks: 4, duration: 5m, requests: {cpu: 2}}
expect:
  - "monolithic: workloads.batch.wait.mean > 3s"
  - "shared-state: workloads.batch.wait.mean < 500ms"
