# One scheduler with two profiles: one spreads its pods, the other packs them.
apiVersion: schedlab/v1
kind: Scenario
duration: 20s
nodes:
  - {name: node, count: 4, capacity: {cpu: 8, memory: 32Gi}}
schedulers:
  - {name: default-scheduler, config: profiles.yaml}
workloads:
  - {name: packed, scheduler: packer, tasks: 4, requests: {cpu: 2, memory: 8Gi}}
  - {name: spread, start: 10s, tasks: 3, requests: {cpu: 2, memory: 8Gi}}
expect:
  - pods.running == 7
