# Four schedulers compete for a nearly full cluster, which shows what contention costs under each model.
apiVersion: schedlab/v1
kind: Scenario
duration: 40s
# The rate limit is raised, as on a managed cluster. At the default of 20 a second, pods wait only for the Job controller.
controlPlane: {controllerManager: {qps: 200, burst: 400}}
nodes:
  - {name: node, count: 24, capacity: {cpu: 8, memory: 32Gi}}
schedulers:
  - {name: default-scheduler, replicas: 4, thinkTime: {task: 60ms}}
workloads:
  - {name: standing, prefill: true, tasks: 30, requests: {cpu: 2, memory: 4Gi}}
  - name: batch
    arrivals: {exponential: 120ms}
    tasks: {uniform: [1, 3]}
    duration: {exponential: 2s}
    requests: {cpu: {choice: [1, 2, 4]}, memory: 2Gi}
expect:
  - "monolithic: conflicts.rate == 0"
  - "partitioned: conflicts.rate == 0"
  - "two-level: conflicts.rate == 0"
  - "shared-state: conflicts.atCommit > 0"
  - "shared-state: conflicts.atKubelet == 0"
  - "unchecked-binding: conflicts.atCommit == 0"
  - "unchecked-binding: conflicts.atKubelet > 0"
