# Ten Deployments of three pods a second.
apiVersion: schedlab/v1
kind: Scenario
duration: 20s
nodes:
  - {name: n, count: 10, capacity: {cpu: 32, memory: 64Gi}}
workloads:
  - {name: w, as: Deployment, jobs: 100, arrivals: 100ms, tasks: 3, requests: {cpu: 100m}}
