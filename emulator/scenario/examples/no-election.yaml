# Two copies of one scheduler run with no election. Both take every pod, so every second Binding is refused.
apiVersion: schedlab/v1
kind: Scenario
nodes:
  - {name: node, count: 4, capacity: {cpu: 8, memory: 32Gi}}
schedulers:
  - {name: default-scheduler, replicas: 2, sharding: none}
workloads:
  - {name: steady, arrivals: 1s, jobs: 20, duration: 3s, requests: {cpu: 1}}
expect:
  - "conflicts.attempts == 40"
  - "conflicts.atCommit == 20"
  - "pods.succeeded == 20"
