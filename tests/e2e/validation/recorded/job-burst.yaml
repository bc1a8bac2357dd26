# A hundred one-pod Jobs at once.
apiVersion: schedlab/v1
kind: Scenario
duration: 20s
nodes:
  - {name: n, count: 10, capacity: {cpu: 32, memory: 64Gi}}
workloads:
  - {name: w, jobs: 100, duration: 60s, requests: {cpu: 100m}}
