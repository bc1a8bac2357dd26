# An HPA and a VPA on the same CPU chase each other. With the VPA Off, the HPA settles.
apiVersion: schedlab/v1
kind: Scenario
duration: 1h
nodes:
  - {name: node, count: 4, capacity: {cpu: 16, memory: 64Gi}}
manifests:
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: chased}
    spec:
      replicas: 4
      selector: {matchLabels: {app: chased}}
      template:
        metadata: {labels: {app: chased}, annotations: {schedlab/shared-cpu: "0s=2,30m=2,30m=4"}}
        spec:
          containers: [{name: main, image: app, resources: {requests: {cpu: 1, memory: 256Mi}}}]
  - apiVersion: autoscaling/v2
    kind: HorizontalPodAutoscaler
    metadata: {name: chased}
    spec:
      scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: chased}
      minReplicas: 2
      maxReplicas: 30
      metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}]
  - apiVersion: autoscaling.k8s.io/v1
    kind: VerticalPodAutoscaler
    metadata: {name: chased}
    spec:
      targetRef: {apiVersion: apps/v1, kind: Deployment, name: chased}
      updatePolicy: {updateMode: "Recreate"}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: calm}
    spec:
      replicas: 4
      selector: {matchLabels: {app: calm}}
      template:
        metadata: {labels: {app: calm}, annotations: {schedlab/shared-cpu: "0s=2,30m=2,30m=4"}}
        spec:
          containers: [{name: main, image: app, resources: {requests: {cpu: 1, memory: 256Mi}}}]
  - apiVersion: autoscaling/v2
    kind: HorizontalPodAutoscaler
    metadata: {name: calm}
    spec:
      scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: calm}
      minReplicas: 2
      maxReplicas: 30
      metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}]
  - apiVersion: autoscaling.k8s.io/v1
    kind: VerticalPodAutoscaler
    metadata: {name: calm}
    spec:
      targetRef: {apiVersion: apps/v1, kind: Deployment, name: calm}
      updatePolicy: {updateMode: "Off"}
expect:
  - "deployment/calm.spec.replicas == 8"
  - "autoscaling.targets.calm.peak == 8"
  - "autoscaling.targets.chased.peak >= 10"
  - "notes.0 != null"
