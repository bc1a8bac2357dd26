# For `schedlab explain web -f examples/kube/objects.yaml`. Try `trainer` and `urgent` too.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Node
    metadata: {name: small, labels: {price: "1"}}
    status: {capacity: {cpu: 2, memory: 8Gi, pods: 110}}
  - apiVersion: v1
    kind: Node
    metadata: {name: large, labels: {price: "4"}}
    status: {capacity: {cpu: 8, memory: 32Gi, pods: 110}}
  - apiVersion: v1
    kind: Node
    metadata: {name: gpu, labels: {price: "20"}}
    spec: {taints: [{key: dedicated, value: ml, effect: NoSchedule}]}
    status: {capacity: {cpu: 4, memory: 32Gi, pods: 110}}
  - {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}, value: 1000}
  - apiVersion: v1
    kind: Pod
    metadata: {name: batch}
    spec: {nodeName: large, containers: [{name: main, image: task, resources: {requests: {cpu: 3, memory: 8Gi}}}]}
  - apiVersion: v1
    kind: Pod
    metadata: {name: web}
    spec: {containers: [{name: main, image: task, resources: {requests: {cpu: 1, memory: 1Gi}}}]}
  - apiVersion: v1
    kind: Pod
    metadata: {name: trainer}
    spec: {containers: [{name: main, image: task, resources: {requests: {cpu: 6}}}]}
  - apiVersion: v1
    kind: Pod
    metadata: {name: urgent}
    spec: {priorityClassName: high, containers: [{name: main, image: task, resources: {requests: {cpu: 6}}}]}
