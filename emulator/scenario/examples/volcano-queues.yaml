# Volcano's queues of weight 1 and 3 settle at a quarter and three quarters, as reclaim restores the latecomer's share.
apiVersion: schedlab/v1
kind: Scenario
duration: 2m
nodes:
  - {name: node, count: 4, capacity: {cpu: 4, memory: 16Gi}}
schedulers:
  - name: volcano
    engine: volcano
    config:
      actions: enqueue, allocate, reclaim, backfill
      tiers:  # without overcommit, which keeps the latecomer's groups Pending, so that nothing is reclaimed for them
        - plugins: [{name: priority}, {name: gang}, {name: conformance}]
        - plugins: [{name: drf}, {name: predicates}, {name: proportion}, {name: nodeorder}]
manifests:
  - {apiVersion: scheduling.volcano.sh/v1beta1, kind: Queue, metadata: {name: light}, spec: {weight: 1}}
  - {apiVersion: scheduling.volcano.sh/v1beta1, kind: Queue, metadata: {name: heavy}, spec: {weight: 3}}
workloads:
  - name: early
    jobs: 16
    requests: {cpu: 1}
    template: {metadata: {annotations: {scheduling.volcano.sh/queue-name: light}}}
  - name: late
    start: 30s
    jobs: 16
    requests: {cpu: 1}
    template: {metadata: {annotations: {scheduling.volcano.sh/queue-name: heavy}}}
expect:
  - "at 29s: queue/light.status.allocated.cpu == 16"
  - queue/light.status.allocated.cpu == 4
  - queue/heavy.status.allocated.cpu == 12
  - pods.preempted == 12
  - pods.running == 16
