# A PDB, an emptyDir, a kube-system pod and a pod without a controller each block the scale-down of a node.
apiVersion: schedlab/v1
kind: Scenario
duration: 30m
nodes:
  - {name: node, count: 5, capacity: {cpu: 4, memory: 16Gi}, autoscale: {min: 0, max: 5}}
manifests:
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: guarded}
    spec:
      replicas: 1
      selector: {matchLabels: {app: guarded}}
      template:
        metadata: {labels: {app: guarded}}
        spec:
          affinity:
            nodeAffinity:
              preferredDuringSchedulingIgnoredDuringExecution:
                - weight: 100
                  preference: {matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [node-0]}]}
          containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
  - apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata: {name: guarded}
    spec: {minAvailable: 1, selector: {matchLabels: {app: guarded}}}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: scratch}
    spec:
      replicas: 1
      selector: {matchLabels: {app: scratch}}
      template:
        metadata: {labels: {app: scratch}}
        spec:
          affinity:
            nodeAffinity:
              preferredDuringSchedulingIgnoredDuringExecution:
                - weight: 100
                  preference: {matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [node-1]}]}
          volumes: [{name: tmp, emptyDir: {}}]
          containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: dns, namespace: kube-system}
    spec:
      replicas: 1
      selector: {matchLabels: {app: dns}}
      template:
        metadata: {labels: {app: dns}}
        spec:
          affinity:
            nodeAffinity:
              preferredDuringSchedulingIgnoredDuringExecution:
                - weight: 100
                  preference: {matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [node-2]}]}
          containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
  - apiVersion: v1
    kind: Pod
    metadata: {name: bare}
    spec: {nodeName: node-3, containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]}
  # Nothing blocks the eviction of this Deployment's pod.
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: free}
    spec:
      replicas: 1
      selector: {matchLabels: {app: free}}
      template:
        metadata: {labels: {app: free}}
        spec:
          affinity:
            nodeAffinity:
              preferredDuringSchedulingIgnoredDuringExecution:
                - weight: 100
                  preference: {matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [node-4]}]}
          containers: [{name: main, image: app, resources: {requests: {cpu: 100m}}}]
expect:
  - "node/node-0.metadata.name == node-0"
  - "node/node-1.metadata.name == node-1"
  - "node/node-2.metadata.name == node-2"
  - "node/node-3.metadata.name == node-3"
  - "node/node-4 == null"
  - "deployment/free.status.readyReplicas == 1"
