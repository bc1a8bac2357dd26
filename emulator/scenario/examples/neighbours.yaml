# A pod that requests 100m uses 3 CPUs on an idle node, and falls to its weight's share when neighbours arrive.
apiVersion: schedlab/v1
kind: Scenario
duration: 200s
nodes:
  - {name: node, capacity: {cpu: 4, memory: 16Gi}}
workloads:
  - name: modest
    as: Pod
    requests: {cpu: 100m}
    template: {metadata: {annotations: {schedlab/cpu: 3}}}
  - name: neighbour
    as: Pod
    start: 100s
    tasks: 3
    requests: {cpu: 1}
    template: {metadata: {annotations: {schedlab/cpu: 2}}}
expect:
  - "at 100s: max(containers.usage_usec where pod == modest-0) > 297000000"
  # A cpu.weight of 4 against three weights of 39 gets 4/121 of 4 CPUs, which is 13.2 s in the second 100 s.
  - max(containers.usage_usec where pod == modest-0) > 310000000
  - max(containers.usage_usec where pod == modest-0) < 316000000
  - max(containers.nr_throttled) == 0
