# Four one-pod Jobs a second, which is a little more than the Job controller can finish.
apiVersion: schedlab/v1
kind: Scenario
duration: 25s
nodes:
  - {name: n, count: 10, capacity: {cpu: 32, memory: 64Gi}}
workloads:
  - {name: w, jobs: 100, arrivals: 250ms, duration: 2s, requests: {cpu: 100m}}
