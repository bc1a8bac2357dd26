# Omega's faithful variant: mixed machines, scored placement, and services that obey spread and anti-affinity.
# `schedlab sweep omega-faithful` runs the experiment and draws it.
apiVersion: schedlab/v1
kind: Scenario
controlPlane: unlimited   # the paper's cluster has no Kubernetes control plane, and its times are constant
duration: 5m
latency: {request: 0s, watch: 0s, start: 0s}
nodes:
  - {name: small, count: 48, capacity: {cpu: 2, memory: 8Gi}, zones: &zones [a, b, c]}
  - {name: medium, count: 36, capacity: {cpu: 4, memory: 8Gi}, zones: *zones}
  - {name: large, count: 18, capacity: {cpu: 8, memory: 32Gi}, zones: *zones}
concurrency: {model: shared-state, offers: {allocator: paper}}
schedulers:
  - {name: batch, engine: omega, thinkTime: {job: 100ms, task: 5ms}, config: {rank: pack}}
  - {name: service, engine: omega, thinkTime: {job: 10s, task: 5ms}, config: {rank: pack}}
workloads:
  - {name: standing, prefill: true, tasks: 200, requests: {cpu: 1, memory: 2Gi}}
  - name: batch
    scheduler: batch
    arrivals: {exponential: 5s}
    tasks: {exponential: 3}
    duration: {exponential: 80s}
    requests: {cpu: {choice: [500m, 1, 2]}, memory: {choice: [1Gi, 2Gi]}}
  - name: service
    scheduler: service
    arrivals: {exponential: 60s}
    tasks: {uniform: [2, 8]}
    duration: {exponential: 300s}
    requests: {cpu: 1, memory: 2Gi}
    template:
      spec:
        topologySpreadConstraints:
          - maxSkew: 1
            topologyKey: topology.kubernetes.io/zone
            whenUnsatisfiable: DoNotSchedule
            labelSelector: &services {matchLabels: {schedlab/workload: service}}
        affinity:
          podAntiAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              - {topologyKey: kubernetes.io/hostname, labelSelector: *services}
expect:
  - "schedulers.service.conflicted > 0"
  - "conflicts.unnoticed == 0"
sweep:
  title: At which think time does the conflict fraction pass 1?
  seeds: 4
  set: {duration: 40m, expect: null}
  vary:
    schedulers.service.thinkTime.job: [100ms, 300ms, 1s, 3s, 10s, 30s]
  charts:
    - title: Conflict fraction of the service scheduler
      x: schedulers.service.thinkTime.job
      xLabel: service think time per job (s)
      y: schedulers.service.conflictFraction
      yLabel: conflicted transactions per clean one
      logX: true
      objective: 1
    - title: Busyness of the service scheduler
      x: schedulers.service.thinkTime.job
      xLabel: service think time per job (s)
      y: schedulers.service.busyness
      yLabel: share of the time
      logX: true
    - title: Wait of service jobs
      x: schedulers.service.thinkTime.job
      xLabel: service think time per job (s)
      y: workloads.service.wait.mean
      yLabel: mean (s)
      logX: true
      logY: true
      objective: 30
      mark: workloads.service.neverStarted
      markShare: 0.05
