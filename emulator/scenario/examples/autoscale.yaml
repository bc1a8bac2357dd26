# Load rises, the HPA adds pods, and the autoscaler adds nodes for them. When the load falls, both scale down.
apiVersion: schedlab/v1
kind: Scenario
nodes:
  - name: node
    capacity: {cpu: 4, memory: 16Gi}
    autoscale: {min: 1, max: 10, provisionTime: 90s, price: 0.2}
metrics:
  - {name: load, points: "0s=0.5,5m=0.5,10m=8,30m=8,35m=0.5"}
manifests:
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 1
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}, annotations: {schedlab/shared-cpu: load}}
        spec:
          containers: [{name: main, image: app, resources: {requests: {cpu: 1}}}]
  - apiVersion: autoscaling/v2
    kind: HorizontalPodAutoscaler
    metadata: {name: web}
    spec:
      scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
      minReplicas: 1
      maxReplicas: 30
      metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}]
expect:
  - "autoscaling.unserved.pods > 90"
  - "at 25m: deployment/web.status.readyReplicas >= 15"
  - "at 25m: autoscaling.pools.node.nodes == 4"
  - "deployment/web.spec.replicas == 1"
  - "autoscaling.pools.node.nodes == 1"
  - "cost > 0"
