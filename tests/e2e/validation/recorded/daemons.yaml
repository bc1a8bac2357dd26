# A DaemonSet on 150 nodes.
apiVersion: schedlab/v1
kind: Scenario
duration: 12s
nodes:
  - {name: n, count: 150, capacity: {cpu: 32, memory: 64Gi}}
manifests:
  - apiVersion: apps/v1
    kind: DaemonSet
    metadata: {name: x}
    spec:
      selector: {matchLabels: {app: x}}
      template:
        metadata: {labels: {app: x}}
        spec: {containers: [{name: c, image: "app:1", resources: {requests: {cpu: 100m}}}]}
