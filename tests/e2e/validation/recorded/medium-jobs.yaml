# Two Jobs of eight pods a second.
apiVersion: schedlab/v1
kind: Scenario
duration: 25s
nodes:
  - {name: n, count: 10, capacity: {cpu: 32, memory: 64Gi}}
workloads:
  - {name: w, jobs: 40, arrivals: 500ms, tasks: 8, duration: 3s, requests: {cpu: 100m}}
