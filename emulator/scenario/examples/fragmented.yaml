# LeastAllocated scatters small GPU pods and strands an 8-GPU job. On equal nodes, MostAllocated leaves it room.
apiVersion: schedlab/v1
kind: Scenario
duration: 30s
nodes:
  - {name: a, count: 4, labels: {half: a}, capacity: &machine {cpu: 64, memory: 512Gi, nvidia.com/gpu: 8}}
  - {name: b, count: 4, labels: {half: b}, capacity: *machine}
schedulers:
  - name: least
  - name: most
    config:
      profiles:
        - pluginConfig:
            - name: NodeResourcesFit
              args:
                scoringStrategy:
                  type: MostAllocated
                  resources: [{name: cpu}, {name: memory}, {name: nvidia.com/gpu, weight: 3}]
workloads:
  - name: small-least
    scheduler: least
    tasks: 8
    requests: &small {cpu: 4, memory: 32Gi, nvidia.com/gpu: 1}
    template: &on-a {spec: {nodeSelector: {half: a}}}
  - {name: small-most, scheduler: most, tasks: 8, requests: *small, template: &on-b {spec: {nodeSelector: {half: b}}}}
  - {name: large-least, scheduler: least, start: 10s, requests: {nvidia.com/gpu: 8}, template: *on-a}
  - {name: large-most, scheduler: most, start: 10s, requests: {nvidia.com/gpu: 8}, template: *on-b}
expect:
  - workloads.large-least.neverStarted == 1
  - workloads.large-most.neverStarted == 0
