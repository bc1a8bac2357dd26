# A pool's six nodes are replaced by larger ones, two at a time, and then a zone is lost.
# The budget keeps all but one of the replicas ready through the replacement. No budget holds a zone up:
# its pods are lost at once, and are replaced only after their five minutes of tolerating a silent node.
apiVersion: schedlab/v1
kind: Scenario
nodes:
  - {name: general, count: 6, capacity: {cpu: 4, memory: 16Gi}, zones: [a, b, c]}
workloads:
  - name: web
    as: Deployment
    tasks: 12
    requests: {cpu: 1, memory: 1Gi}
    template: {metadata: {labels: {app: web}}}
manifests:
  - apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata: {name: web}
    spec: {maxUnavailable: 1, selector: {matchLabels: {app: web}}}
timeline:
  - {at: 1m, replace: {pool: general, surge: 2, provisionTime: 90s, capacity: {cpu: 8, memory: 32Gi}}}
  - {at: 15m, kill: zone/a}
expect:
  - drains.0.outcome == finished
  - drains.0.drained == 6
  - node/general-0 == null
  - "at 14m: availability.workloads.deployment/web-0.fewestReady == 11"
  - availability.workloads.deployment/web-0.fewestReady < 11
  - availability.workloads.deployment/web-0.secondsBelowWanted > 5m
  - availability.workloads.deployment/web-0.ready == 12
