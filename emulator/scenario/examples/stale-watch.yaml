# One scheduler's watch falls 5 s behind. It binds to room that the other has taken, and kubelets reject its pods.
apiVersion: schedlab/v1
kind: Scenario
nodes:
  - {name: node, count: 10, capacity: {cpu: 1, memory: 4Gi}}
schedulers:
  - {name: fresh}
  - {name: stale}
workloads:
  - {name: first, scheduler: fresh, arrivals: {exponential: 2s}, jobs: 50, duration: 6s, requests: {cpu: 1}}
  - {name: second, scheduler: stale, arrivals: {exponential: 2s}, jobs: 50, duration: 6s, requests: {cpu: 1}}
timeline:
  - {at: 30s, delay: scheduler/stale, by: 5s, only: watches, for: 45s}
expect:
  - "unchecked-binding: faults.0.conflicts.during.rate > faults.0.conflicts.before.rate"
  - "unchecked-binding: faults.0.conflicts.during.rate > faults.0.conflicts.after.rate"
  - "unchecked-binding: count(conflicts.pod where scheduler == stale and kind == atKubelet) > 0"
  - "shared-state: conflicts.atKubelet == 0"
