# Two outside schedulers, such as real kube-schedulers, that compete for a full cluster. See docs/guides/kubectl.md.
apiVersion: schedlab/v1
kind: Scenario
nodes:
  - {name: node, count: 10, capacity: {cpu: 4, memory: 16Gi}}
schedulers:
  - {name: left, engine: external}
  - {name: right, engine: external}
workloads:
  - {name: left, scheduler: left, jobs: 30, arrivals: 10s, tasks: 30, duration: 5s, requests: {cpu: 1}}
  - {name: right, scheduler: right, jobs: 30, arrivals: 10s, tasks: 30, duration: 5s, requests: {cpu: 1}}
