apiVersion: schedlab/v1
kind: Scenario
seed: 1
latency:
  request: 0.001s
  watch: 0.005s
  start: 0s
concurrency:
  model: unchecked-binding
  conflicts: fine
  commit: incremental
  offers:
    interval: 1s
    timeout: 30s
nodes:
- name: node
  capacity:
    cpu: 1
    memory: 4Gi
schedulers:
- name: quick
  replicas: 1
  thinkTime:
    job: 0s
    task: 1s
  engine: kube
- name: slow
  replicas: 1
  thinkTime:
    job: 0s
    task: 2s
  engine: kube
workloads:
- name: first
  scheduler: quick
  duration: 5s
  requests:
    cpu: 1
- name: second
  scheduler: slow
  duration: 5s
  requests:
    cpu: 1
expect:
- 'monolithic: conflicts.rate == 0'
- 'shared-state: conflicts.atCommit == 1'
- 'unchecked-binding: pods.succeeded == 2'
- 'unchecked-binding: count(pods.name where reason == OutOfcpu and scheduler == slow)
  == 1'
- 'unchecked-binding: count(conflicts.pod where winner == quick) == 1'
