# A silent node is Unknown after 50 s, and its pods are replaced 300 s later unless it returns in time.
apiVersion: schedlab/v1
kind: Scenario
duration: 20m
nodes:
  - {name: node, count: 4, capacity: {cpu: 4, memory: 16Gi}}
workloads:
  - {name: web, as: Deployment, tasks: 8, requests: {cpu: 1, memory: 1Gi}}
timeline:
  - {at: 60s, partition: node/node-0, for: 5m}
  - {at: 600s, kill: node/node-1}
expect:
  - "at 109s: deployment/web-0.status.readyReplicas == 8"
  - "at 115s: deployment/web-0.status.readyReplicas == 6"
  - "at 599s: deployment/web-0.status.readyReplicas == 8"
  - "at 599s: pods.created == 8"
  - "at 649s: node/node-1.status.conditions.Ready.status == True"
  - "at 655s: node/node-1.status.conditions.Ready.status == Unknown"
  - "at 950s: pods.created == 8"
  - "at 960s: pods.created == 10"
  - "deployment/web-0.status.readyReplicas == 8"
