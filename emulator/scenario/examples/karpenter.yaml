# Karpenter serves a mixed workload for less than a group of one fixed node type does.
apiVersion: schedlab/v1
kind: Scenario
duration: 1h
nodes:
  # This group has the size and the price of the catalogue's general-8.
  - {name: fixed, capacity: {cpu: 8, memory: 32Gi}, autoscale: {min: 0, max: 20, price: 0.368}}
workloads:
  # The same pods are submitted twice: once for the group, and once for Karpenter.
  - name: a-web
    as: Deployment
    tasks: 10
    requests: {cpu: 1, memory: 1Gi}
    template: {spec: {nodeSelector: {schedlab/pool: fixed}}}
  - name: a-cache
    as: Deployment
    tasks: 5
    requests: {cpu: 1, memory: 20Gi}
    template: {spec: {nodeSelector: {schedlab/pool: fixed}}}
  - name: a-tool
    as: Deployment
    tasks: 2
    requests: {cpu: 250m, memory: 256Mi}
    template: {spec: {nodeSelector: {schedlab/pool: fixed}}}
  - name: b-web
    as: Deployment
    tasks: 10
    requests: {cpu: 1, memory: 1Gi}
    template: {spec: {nodeSelector: {karpenter.sh/nodepool: flexible}}}
  - name: b-cache
    as: Deployment
    tasks: 5
    requests: {cpu: 1, memory: 20Gi}
    template: {spec: {nodeSelector: {karpenter.sh/nodepool: flexible}}}
  - name: b-tool
    as: Deployment
    tasks: 2
    requests: {cpu: 250m, memory: 256Mi}
    template: {spec: {nodeSelector: {karpenter.sh/nodepool: flexible}}}
manifests:
  - apiVersion: karpenter.sh/v1
    kind: NodePool
    metadata: {name: flexible}
    spec:
      limits: {cpu: 100}
      template:
        spec:
          requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}]
expect:
  - "pods.pending == 0"
  - "autoscaling.pools.flexible.cost < autoscaling.pools.fixed.cost"
