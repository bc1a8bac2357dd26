# Preemption respects a PodDisruptionBudget while other victims exist, and violates the budget when none do.
apiVersion: schedlab/v1
kind: Scenario
duration: 2m
nodes:
  - {name: node, count: 2, capacity: {cpu: 4, memory: 16Gi}}
manifests:
  - {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: urgent}, value: 1000}
  - apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata: {name: db}
    spec: {minAvailable: 1, selector: {matchLabels: {app: db}}}
workloads:
  - {name: cache, as: Pod, requests: {cpu: 4}}
  - {name: db, as: Pod, start: 5s, requests: {cpu: 4}, template: {metadata: {labels: {app: db}}}}
  - {name: first, start: 10s, requests: {cpu: 4}, template: &urgent {spec: {priorityClassName: urgent}}}
  - {name: second, start: 1m, requests: {cpu: 4}, template: *urgent}
expect:
  - "at 55s: pods.preempted == 1"
  - "at 55s: poddisruptionbudget/db.status.currentHealthy == 1"
  - pods.preempted == 2
  - poddisruptionbudget/db.status.currentHealthy == 0
  - workloads.second.neverStarted == 0
