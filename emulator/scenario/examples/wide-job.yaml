# Slurm reserves a start for a wide job that small ones would starve. Try `compare --engines kube,slurm,lsf`.
apiVersion: schedlab/v1
kind: Scenario
duration: 10m
nodes:
  - {name: node, count: 1, capacity: {cpu: 8, memory: 32Gi}}
schedulers:
  - {name: batch, engine: slurm}
workloads:
  - name: small
    arrivals: 10s
    duration: 35s
    requests: {cpu: 1}
    template: {metadata: {annotations: {schedlab/time-limit: 1m}}}
  - {name: wide, start: 65s, duration: 1m, requests: {cpu: 8}}
expect:   # these lines hold under every engine
  - pods.failed == 0
  - pods.succeeded > 10
