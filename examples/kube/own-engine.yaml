# The engine of first_fit.py fills one node before it touches the next.
apiVersion: schedlab/v1
kind: Scenario
duration: 20s
nodes:
  - {name: node, count: 3, capacity: {cpu: 4, memory: 16Gi}}
schedulers:
  - {name: default-scheduler, engine: first_fit:FirstFit}
workloads:
  - {name: web, tasks: 6, requests: {cpu: 1}}
expect:
  - count(pods.name where node == node-0) == 4
  - count(pods.name where node == node-2) == 0
