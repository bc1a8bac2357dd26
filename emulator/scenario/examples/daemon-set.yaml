# A DaemonSet reaches every pool, while the control plane's taint keeps other pods off it.
apiVersion: schedlab/v1
kind: Scenario
duration: 30s
nodes:
  - name: control
    count: 1
    capacity: {cpu: 16, memory: 64Gi}
    taints: ["node-role.kubernetes.io/control-plane:NoSchedule"]
  - {name: general, count: 3, capacity: {cpu: 4, memory: 16Gi}}
  - name: gpu
    count: 2
    capacity: {cpu: 8, memory: 64Gi, nvidia.com/gpu: 4}
    taints: ["nvidia.com/gpu=present:NoSchedule"]
manifests:
  - apiVersion: apps/v1
    kind: DaemonSet
    metadata: {name: agent}
    spec:
      selector: {matchLabels: {app: agent}}
      template:
        metadata: {labels: {app: agent}}
        spec:
          tolerations: [{operator: Exists}]
          containers: [{name: agent, image: agent, resources: {requests: {cpu: 100m}}}]
workloads:
  # Three of these pods fit on each general node. The rest wait, though the other pools are empty.
  - {name: web, as: Deployment, start: 1s, tasks: 12, requests: {cpu: 1}}
expect:
  - "daemonset/agent.status.numberReady == 6"
  - "count(pods.name where node == control-0) == 1"
  - "count(pods.name where node == gpu-0) == 1"
  - "deployment/web-0.status.readyReplicas == 9"
  - "pods.pending == 3"
