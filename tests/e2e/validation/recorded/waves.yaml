# One Job of 300 pods, 50 at a time: finalizers take as many requests as creations.
apiVersion: schedlab/v1
kind: Scenario
duration: 25s
nodes:
  - {name: n, count: 10, capacity: {cpu: 32, memory: 64Gi}}
workloads:
  - {name: w, tasks: 300, parallelism: 50, duration: 2s, requests: {cpu: 100m}}
