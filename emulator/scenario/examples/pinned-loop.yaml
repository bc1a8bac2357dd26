# A ReplicaSet that is pinned to a full node piles up OutOfcpu pods: no scheduler checks, and nothing backs off.
apiVersion: schedlab/v1
kind: Scenario
duration: 30s
nodes:
  - {name: node, count: 1, capacity: {cpu: 4, memory: 16Gi}}
workloads:
  - {name: standing, prefill: true, tasks: 4, requests: {cpu: 1}}
manifests:
  - apiVersion: apps/v1
    kind: ReplicaSet
    metadata: {name: pinned}
    spec:
      replicas: 1
      selector: {matchLabels: {app: pinned}}
      template:
        metadata: {labels: {app: pinned}}
        spec:
          nodeName: node-0
          containers: [{name: main, image: web, resources: {requests: {cpu: 1}}}]
expect:
  - "pods.started == 0"
  # Only the controller's 20 requests a second slow the loop: each pod costs a creation and a status write.
  - "count(pods.name where reason == OutOfcpu) > 270"
  - "count(pods.name where reason == OutOfcpu) < 330"
  - "conflicts.atKubelet == 0"
