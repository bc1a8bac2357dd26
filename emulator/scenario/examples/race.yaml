# Two schedulers bind to the last free CPU. The kubelet rejects the later pod, and its Job makes another.
apiVersion: schedlab/v1
kind: Scenario
nodes:
  - {name: node, capacity: {cpu: 1, memory: 4Gi}}
schedulers:
  - {name: quick, thinkTime: {task: 1s}}
  - {name: slow, thinkTime: {task: 2s}}
workloads:
  - {name: first, scheduler: quick, duration: 5s, requests: {cpu: 1}}
  - {name: second, scheduler: slow, duration: 5s, requests: {cpu: 1}}
expect:
  - "monolithic: conflicts.rate == 0"
  - "shared-state: conflicts.atCommit == 1"
  - "unchecked-binding: pods.succeeded == 2"
  - "unchecked-binding: count(pods.name where reason == OutOfcpu and scheduler == slow) == 1"
  - "unchecked-binding: count(conflicts.pod where winner == quick) == 1"
