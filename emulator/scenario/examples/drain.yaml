# Two nodes are drained. One budget only slows the drain down, and another stops it.
# `web` may lose one pod at a time, so each eviction waits until the last replacement is ready.
# `db` must keep all three of its pods, so no node that holds one can be emptied.
apiVersion: schedlab/v1
kind: Scenario
nodes:
  - {name: general, count: 3, capacity: {cpu: 4, memory: 16Gi}}
  - {name: storage, count: 3, capacity: {cpu: 4, memory: 16Gi}}
workloads:
  - name: web
    as: Deployment
    tasks: 6
    requests: {cpu: 1, memory: 1Gi}
    template: {metadata: {labels: {app: web}}, spec: {nodeSelector: {schedlab/pool: general}}}
  - name: db
    as: Deployment
    tasks: 3
    requests: {cpu: 2, memory: 8Gi}
    template: {metadata: {labels: {app: db}}, spec: {nodeSelector: {schedlab/pool: storage}}}
manifests:
  - apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata: {name: web}
    spec: {maxUnavailable: 1, selector: {matchLabels: {app: web}}}
  - apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata: {name: db}
    spec: {minAvailable: 3, selector: {matchLabels: {app: db}}}
timeline:
  - {at: 1m, drain: general-0}
  - {at: 2m, drain: {nodes: storage-0, timeout: 5m}}
expect:
  - drains.0.outcome == finished
  - availability.workloads.deployment/web-0.fewestReady == 5
  - drains.1.outcome == failed
  - drains.1.blockedBy.db > 299s
  - availability.workloads.deployment/db-0.fewestReady == 3
