# A rolling update of 100 pods.
apiVersion: schedlab/v1
kind: Scenario
duration: 30s
nodes:
  - {name: n, count: 10, capacity: {cpu: 32, memory: 64Gi}}
manifests:
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: x}
    spec:
      replicas: 100
      selector: {matchLabels: {app: x}}
      template:
        metadata: {labels: {app: x}}
        spec: {containers: [{name: c, image: "app:1", resources: {requests: {cpu: 100m}}}]}
timeline:
  - at: 7s
    patch:
      target: deployment/x
      with: {spec: {template: {spec: {containers: [{name: c, image: "app:2", resources: {requests: {cpu: 100m}}}]}}}}
