# Two schedulers put two anti-affine pods on one node. The kubelet does not recheck that rule, so both pods run.
apiVersion: schedlab/v1
kind: Scenario
duration: 30s
nodes:
  - {name: node, capacity: {cpu: 8, memory: 32Gi}}
schedulers:
  - {name: quick, thinkTime: {task: 1s}}
  - {name: slow, thinkTime: {task: 2s}}
workloads:
  - name: primary
    scheduler: quick
    requests: {cpu: 1}
    template: &apart
      metadata: {labels: {app: db}}
      spec:
        affinity:
          podAntiAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: db}}}
  - {name: replica, scheduler: slow, requests: {cpu: 1}, template: *apart}
expect:
  - pods.rejected == 0
  - "monolithic: pods.pending == 1"
  - "shared-state: conflicts.unnoticed == 1"
  - "unchecked-binding: conflicts.unnoticed == 1"
