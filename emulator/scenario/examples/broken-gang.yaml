# Volcano shares nodes with the default scheduler: a kubelet rejects a member, and a committed gang is broken.
apiVersion: schedlab/v1
kind: Scenario
nodes:
  - {name: node, count: 2, labels: {pool: batch}, capacity: {cpu: 4, memory: 16Gi}}
  - {name: small, labels: {pool: web}, capacity: {cpu: 1, memory: 1Gi}}
schedulers:
  - {name: default-scheduler}
  - {name: volcano, engine: volcano, thinkTime: {task: 100ms}}
workloads:
  - {name: train, scheduler: volcano, gang: true, tasks: 2, duration: 1m, requests: {cpu: 4}}
  - {name: web, start: 1100ms, duration: 30s, requests: {cpu: 1, memory: 512Mi}}
expect:
  - "unchecked-binding: gangs.broken == 1"
  - "unchecked-binding: count(pods.name where reason == OutOfcpu and scheduler == volcano) == 1"
  - "unchecked-binding: gangs.heldSeconds.cpu > 120"
  - "shared-state: conflicts.atCommit == 2"
  - "shared-state: conflicts.atKubelet == 0"
  - "shared-state: gangs.broken == 0"
  - "shared-state: gangs.heldSeconds.cpu < 1"
  - "shared-state: pods.succeeded == 3"
