# KEDA wakes a workload for a queue, drains it, and goes back to zero.
apiVersion: schedlab/v1
kind: Scenario
nodes:
  - {name: node, count: 4, capacity: {cpu: 16, memory: 64Gi}}
metrics:
  - name: jobs
    queue: {fill: "0s=0,2m=0,2m=10,7m=10,7m=0", drain: 1}
    servedBy: deployment/worker
manifests:
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: worker}
    spec:
      replicas: 0
      selector: {matchLabels: {app: worker}}
      template:
        metadata: {labels: {app: worker}}
        spec:
          containers: [{name: main, image: app, resources: {requests: {cpu: 1}}}]
  - apiVersion: keda.sh/v1alpha1
    kind: ScaledObject
    metadata: {name: worker}
    spec:
      scaleTargetRef: {name: worker}
      maxReplicaCount: 8
      triggers: [{type: rabbitmq, metadata: {queueName: jobs, mode: QueueLength, value: "20"}}]
expect:
  - "at 1m50s: deployment/worker.spec.replicas == 0"
  - "at 6m: deployment/worker.spec.replicas == 8"
  - "at 6m: autoscaling.metrics.jobs > 500"
  - "autoscaling.metrics.jobs == 0"
  - "deployment/worker.spec.replicas == 0"
