# 100% use against a 50% target doubles the replicas, scale-down waits five minutes, and low requests overscale.
apiVersion: schedlab/v1
kind: Scenario
nodes:
  - {name: node, count: 4, capacity: {cpu: 16, memory: 64Gi}}
manifests:
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 2
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}, annotations: {schedlab/shared-cpu: "0s=2,10m=2,10m=1"}}
        spec:
          containers: [{name: main, image: app, resources: {requests: {cpu: 1}}}]
  - apiVersion: autoscaling/v2
    kind: HorizontalPodAutoscaler
    metadata: {name: web}
    spec:
      scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
      minReplicas: 1
      maxReplicas: 40
      metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}]
  # This Deployment has the same load, on pods that request a quarter as much.
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: low}
    spec:
      replicas: 2
      selector: {matchLabels: {app: low}}
      template:
        metadata: {labels: {app: low}, annotations: {schedlab/shared-cpu: "2"}}
        spec:
          containers: [{name: main, image: app, resources: {requests: {cpu: 250m}}}]
  - apiVersion: autoscaling/v2
    kind: HorizontalPodAutoscaler
    metadata: {name: low}
    spec:
      scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: low}
      minReplicas: 1
      maxReplicas: 40
      metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}]
expect:
  - "at 50s: deployment/web.spec.replicas == 4"
  - "at 14m40s: deployment/web.spec.replicas == 4"
  - "at 14m40s: hpa/web.status.conditions.AbleToScale.reason == ScaleDownStabilized"
  - "at 15m35s: deployment/web.spec.replicas == 2"
  - "deployment/low.spec.replicas == 16"
