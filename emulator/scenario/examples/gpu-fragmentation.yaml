# The experiment of Weng et al., "Beware of Fragmentation" (ATC 2023): pods ask for more GPUs than there are, none ends,
# and one that does not fit is dropped. A policy is judged by how much of the GPUs it hands out.
# `schedlab sweep gpu-fragmentation` draws that, and then what is left of FGD's gain when schedulers work at once.
# The nodes and pods are made up. To use Alibaba's, add these to the command:
#   --set 'nodes=[{trace: openb_node_list_gpu_node.csv}]' --set workloads.pods.trace=openb_pod_list_default.csv
apiVersion: schedlab/v1
kind: Scenario
controlPlane: unlimited
nodes:
  - {name: small, count: 30, capacity: {cpu: 64, memory: 512Gi, nvidia.com/gpu: 2}}
  - {name: medium, count: 5, capacity: {cpu: 32, memory: 256Gi, nvidia.com/gpu: 4}}
  - {name: large, count: 30, capacity: {cpu: 96, memory: 768Gi, nvidia.com/gpu: 8}}
concurrency: {model: shared-state}
schedulers:
  - name: default-scheduler
    thinkTime: {task: 10ms}
    config:
      apiVersion: kubescheduler.config.k8s.io/v1
      kind: KubeSchedulerConfiguration
      profiles:
        - plugins:
            score: {disabled: [{name: "*"}], enabled: [{name: GpuFragmentation}]}
workloads:
  - name: pods
    gpuDemand: 130%
    duration: forever
    unschedulable: drop
    trace:
      - {count: 30, requests: {cpu: 8, memory: 32Gi}}
      - {count: 15, requests: {cpu: 24, memory: 64Gi}}
      - {count: 30, requests: {cpu: 2, memory: 8Gi, nvidia.com/gpu: 0.2}}
      - {count: 30, requests: {cpu: 4, memory: 16Gi, nvidia.com/gpu: 0.35}}
      - {count: 45, requests: {cpu: 6, memory: 16Gi, nvidia.com/gpu: 0.5}}
      - {count: 30, requests: {cpu: 6, memory: 24Gi, nvidia.com/gpu: 0.65}}
      - {count: 30, requests: {cpu: 4, memory: 24Gi, nvidia.com/gpu: 0.8}}
      - {count: 70, requests: {cpu: 8, memory: 32Gi, nvidia.com/gpu: 1}}
      - {count: 50, requests: {cpu: 16, memory: 64Gi, nvidia.com/gpu: 1}}
      - {count: 8, requests: {cpu: 16, memory: 128Gi, nvidia.com/gpu: 2}}
      - {count: 4, requests: {cpu: 32, memory: 256Gi, nvidia.com/gpu: 4}}
      - {count: 3, requests: {cpu: 80, memory: 512Gi, nvidia.com/gpu: 8}}
expect:
  - "gpus.allocated > 90%"
  - "pods.pending == 0"
sweep:
  title: How much of the GPUs can each policy hand out?
  seeds: 3
  set: {expect: null}
  vary:
    policy:
      random: {schedulers.0.config.profiles.0.plugins.score.enabled.0.name: GpuRandom}
      best fit: {schedulers.0.config.profiles.0.plugins.score.enabled.0.name: GpuBestFit}
      FGD: {schedulers.0.config.profiles.0.plugins.score.enabled.0.name: GpuFragmentation}
    workloads.pods.gpuDemand: [80%, 90%, 95%, 100%, 110%, 120%, 130%]
    concurrency.model: [monolithic, partitioned, two-level, shared-state, unchecked-binding]
    schedulers.0.replicas: [1, 2, 4, 8, 16]
  grids:
    - [policy, workloads.pods.gpuDemand]
    - [policy, concurrency.model, schedulers.0.replicas]
  charts:
    - title: GPUs left unallocated
      x: workloads.pods.gpuDemand
      xLabel: arrived demand (% of the GPUs)
      y: gpus.unallocated
      yLabel: share of the GPUs
    - &gain
      title: FGD's gain over random
      x: schedulers.0.replicas
      xLabel: schedulers
      y: gpus.allocated
      yLabel: more of the GPUs allocated
      logX: true
      only: {policy: FGD}
      baseline: {policy: random}
    - {<<: *gain, title: FGD's gain over best fit, baseline: {policy: best fit}}
    - title: Conflicts under FGD
      x: schedulers.0.replicas
      xLabel: schedulers
      y: conflicts.rate
      yLabel: share of placements
      logX: true
      only: {policy: FGD}
