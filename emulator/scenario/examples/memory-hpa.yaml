# A memory HPA scales up needlessly on page cache, and never scales down on a heap that is not freed.
apiVersion: schedlab/v1
kind: Scenario
duration: 1h
nodes:
  - {name: node, count: 4, capacity: {cpu: 16, memory: 64Gi}}
manifests:
  # This Deployment's heap is a fifth of its request, but the files that it reads fill the page cache.
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: cached}
    spec:
      replicas: 2
      selector: {matchLabels: {app: cached}}
      template:
        metadata: {labels: {app: cached}, annotations: {schedlab/memory: 200Mi, schedlab/page-cache: "0s=0,2m=1600Mi"}}
        spec:
          containers: [{name: main, image: app, resources: {requests: {cpu: 100m, memory: 1Gi}}}]
  - apiVersion: autoscaling/v2
    kind: HorizontalPodAutoscaler
    metadata: {name: cached}
    spec:
      scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: cached}
      minReplicas: 2
      maxReplicas: 8
      metrics: [{type: Resource, resource: {name: memory, target: {type: Utilization, averageUtilization: 70}}}]
  # This Deployment's load ends after ten minutes, but its heap stays.
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: heap}
    spec:
      replicas: 2
      selector: {matchLabels: {app: heap}}
      template:
        metadata: {labels: {app: heap}, annotations: {schedlab/memory: "0s=300Mi,2m=900Mi", schedlab/shared-cpu: "0s=1,10m=1,10m=0"}}
        spec:
          containers: [{name: main, image: app, resources: {requests: {cpu: 500m, memory: 1Gi}}}]
  - apiVersion: autoscaling/v2
    kind: HorizontalPodAutoscaler
    metadata: {name: heap}
    spec:
      scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: heap}
      minReplicas: 2
      maxReplicas: 6
      metrics: [{type: Resource, resource: {name: memory, target: {type: Utilization, averageUtilization: 70}}}]
expect:
  - "at 30s: deployment/cached.spec.replicas == 2"
  - "deployment/cached.spec.replicas == 8"
  - "at 10m: deployment/heap.spec.replicas > 2"
  - "deployment/heap.spec.replicas == autoscaling.targets.heap.peak"
