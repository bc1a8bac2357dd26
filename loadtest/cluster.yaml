# A cluster for Locust's default load: small enough, with enough schedulers, for them to get in each other's way.
apiVersion: schedlab/v1
kind: Scenario
controlPlane: unlimited   # with upstream's limits, the load would only queue for the Job controller
nodes:
  - {name: node, count: 48, capacity: {cpu: 1, memory: 4Gi}}
schedulers:
  - {name: default-scheduler, replicas: 4, thinkTime: {task: 40ms}}
