# A CPU limit far above the mean use still stretches each burst: 112.5 ms against 25 ms without it.
apiVersion: schedlab/v1
kind: Scenario
duration: 100s
nodes:
  - {name: node, count: 2, capacity: {cpu: 16, memory: 32Gi}}
workloads:
  - name: limited
    as: Pod
    requests: {cpu: 500m}
    limits: {cpu: 1}
    template: &bursty
      metadata:
        annotations: {schedlab/threads: 8, schedlab/burst: 200ms/1s}
  - {name: unlimited, as: Pod, requests: {cpu: 500m}, template: *bursty}
expect:
  # The burst runs for 12.5 ms, is throttled for 87.5 ms, and runs for another 12.5 ms.
  - mean(containers.burst_ms where pod == limited-0) == 112.5
  - mean(containers.burst_ms where pod == unlimited-0) == 25
  - max(containers.nr_throttled where pod == limited-0) == 100
  - max(containers.nr_throttled where pod == unlimited-0) == 0
  # Both pods use 0.2 CPU: 20 s in 100 s.
  - min(containers.usage_usec) > 19800000
  - max(containers.usage_usec) <= 20000000
