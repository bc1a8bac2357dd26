# The leading scheduler is killed. Its standby takes over once the Lease has run out, 15 s after its last renewal.
apiVersion: schedlab/v1
kind: Scenario
nodes:
  - {name: node, count: 4, capacity: {cpu: 16, memory: 64Gi}}
schedulers:
  - {name: default-scheduler, standbys: 1}
workloads:
  - {name: steady, arrivals: 1s, jobs: 40, duration: 5s, requests: {cpu: 1}}
timeline:
  - {at: 10500ms, kill: scheduler/default-scheduler, for: 1m}
expect:
  - "faults.0.timeToRecover > 13"
  - "faults.0.timeToRecover < 16"
  - "at 30s: lease/kube-system/kube-scheduler.spec.leaseTransitions == 1"
  - "pods.succeeded == 40"
