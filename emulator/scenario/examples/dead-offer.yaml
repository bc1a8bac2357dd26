# A scheduler dies holding an offer of the whole cluster. The second scheduler waits until the allocator takes the offer back.
apiVersion: schedlab/v1
kind: Scenario
nodes:
  - {name: node, count: 2, capacity: {cpu: 4, memory: 16Gi}}
concurrency:
  model: two-level
  offers: {interval: 1s, timeout: 30s}
schedulers:
  - {name: doomed, thinkTime: {task: 8s}}
  - {name: patient}
workloads:
  - {name: first, scheduler: doomed, duration: 5s, requests: {cpu: 1}}
  - {name: second, scheduler: patient, start: 3s, duration: 5s, requests: {cpu: 1}}
timeline:
  - {at: 2s, kill: scheduler/doomed, for: 2m}   # it holds its first offer by then
expect:
  - "two-level: min(pods.started where workload == second) > 31"
  - "two-level: max(pods.started where workload == second) < 35"
  - "two-level: pods.succeeded == 2"
  - "shared-state: max(pods.started where workload == second) < 4"
