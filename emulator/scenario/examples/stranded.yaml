# Partitions under uneven load: one scheduler's jobs wait while the other's nodes stand idle.
apiVersion: schedlab/v1
kind: Scenario
duration: 1m
# The rate limit is raised, as on a managed cluster, so that the Job controller makes all the pods at once.
controlPlane: {controllerManager: {qps: 200, burst: 400}}
nodes:
  - {name: node, count: 10, capacity: {cpu: 4, memory: 16Gi}}
concurrency: {model: partitioned}
schedulers:
  - {name: busy}
  - {name: quiet}
workloads:
  - {name: many, scheduler: busy, jobs: 36, requests: {cpu: 1}}
  - {name: few, scheduler: quiet, jobs: 2, start: 10s, requests: {cpu: 1}}
expect:
  - "partitioned: pods.pending == 16"
  - "partitioned: utilization.cpu < 0.6"
  - "shared-state: pods.pending == 0"
