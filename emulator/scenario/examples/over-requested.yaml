# Requests set too high leave pods pending on nodes that are nearly idle: `utilization` against `usage`.
apiVersion: schedlab/v1
kind: Scenario
duration: 5m
nodes:
  - {name: node, count: 4, capacity: {cpu: 8, memory: 32Gi}}
workloads:
  - name: cautious
    jobs: 24
    requests: {cpu: 2, memory: 8Gi}
    template:
      metadata:
        annotations: {schedlab/cpu: 100m, schedlab/memory: 512Mi}
expect:
  - pods.pending == 8
  - utilization.cpu > 0.99
  - usage.cpu < 0.051
  - usage.memory < 0.063
