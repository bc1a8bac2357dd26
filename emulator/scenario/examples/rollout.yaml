# A Deployment of 200 pods takes nine seconds to start on an empty cluster: its controller sends 20 requests a second.
# `schedlab verify rollout` plays it on the real programs too. With `--set controlPlane=unlimited` it takes a fifth of a second.
apiVersion: schedlab/v1
kind: Scenario
duration: 12s
nodes:
  - {name: node, count: 40, capacity: {cpu: 8, memory: 32Gi}}
workloads:
  - {name: web, as: Deployment, tasks: 200, requests: {cpu: 1, memory: 1Gi}}
expect:
  - pods.started == 200
