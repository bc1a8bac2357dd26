# Six pods spread 2-2-2 over three zones, though one zone's node is by far the emptiest.
apiVersion: schedlab/v1
kind: Scenario
duration: 10s
nodes:
  - {name: a, zones: [a], capacity: {cpu: 64, memory: 256Gi}}
  - {name: b, zones: [b], capacity: {cpu: 4, memory: 16Gi}}
  - {name: c, zones: [c], capacity: {cpu: 4, memory: 16Gi}}
workloads:
  - name: web
    tasks: 6
    requests: {cpu: 1, memory: 1Gi}
    template:
      metadata: {labels: {app: web}}
      spec:
        topologySpreadConstraints:
          - maxSkew: 1
            topologyKey: topology.kubernetes.io/zone
            whenUnsatisfiable: DoNotSchedule
            labelSelector: {matchLabels: {app: web}}
expect:
  - count(pods.name where node == a-0) == 2
  - count(pods.name where node == b-0) == 2
  - count(pods.name where node == c-0) == 2
