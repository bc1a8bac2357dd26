# A parallel StatefulSet of 150 pods.
apiVersion: schedlab/v1
kind: Scenario
duration: 14s
nodes:
  - {name: n, count: 10, capacity: {cpu: 32, memory: 64Gi}}
manifests:
  - apiVersion: apps/v1
    kind: StatefulSet
    metadata: {name: x}
    spec:
      replicas: 150
      podManagementPolicy: Parallel
      selector: {matchLabels: {app: x}}
      template:
        metadata: {labels: {app: x}}
        spec: {containers: [{name: c, image: "app:1", resources: {requests: {cpu: 100m}}}]}
