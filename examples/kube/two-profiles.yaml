# One scheduler with two profiles: the one that packs its pods leaves three whole nodes to the other.
apiVersion: schedlab/v1
kind: Scenario
duration: 20s
nodes:
  - {name: node, count: 4, capacity: {cpu: 8, memory: 32Gi}}
schedulers:
  - {name: default-scheduler, config: profiles.yaml}
workloads:
  - {name: packed, scheduler: packer, tasks: 4, requests: {cpu: 2, memory: 8Gi}}
  - {name: wide, start: 10s, tasks: 3, requests: {cpu: 8}}
expect:
  - pods.running == 7
