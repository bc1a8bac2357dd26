# A memory leak past its limit is OOMKilled, a leak without a limit gets pods evicted, and a file reader survives.
apiVersion: schedlab/v1
kind: Scenario
duration: 10m
nodes:
  - {name: limited, capacity: {cpu: 4, memory: 4Gi}}
  - name: unlimited
    capacity: {cpu: 4, memory: 4Gi}
    kubelet:
      evictionHard: {memory.available: 500Mi}
manifests:
  - {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}, value: 1000}
workloads:
  - name: capped
    as: Pod
    limits: {memory: 512Mi}
    template:
      metadata: {annotations: {schedlab/memory: "0s=100Mi,200s=1Gi"}}
      spec: {nodeName: limited-0, restartPolicy: Always}
  - name: reader
    as: Pod
    limits: {memory: 512Mi}
    template:
      metadata: {annotations: {schedlab/memory: 100Mi, schedlab/page-cache: "0s=0,60s=10Gi"}}
      spec: {nodeName: limited-0}

  - name: leak
    as: Pod
    requests: {memory: 256Mi}
    template:
      metadata: {annotations: {schedlab/memory: "0s=256Mi,10m=6Gi"}}
      spec: {nodeName: unlimited-0, priorityClassName: high, priority: 1000}
  - name: best-effort
    as: Pod
    template:
      metadata: {annotations: {schedlab/memory: 500Mi}}
      spec: {nodeName: unlimited-0}
  - name: within-limit
    as: Pod
    requests: {memory: 256Mi}
    limits: {memory: 1Gi}
    template:
      metadata: {annotations: {schedlab/memory: 600Mi}}
      spec: {nodeName: unlimited-0}
  - name: guaranteed
    as: Pod
    limits: {cpu: 1, memory: 512Mi}
    template: {spec: {nodeName: unlimited-0}}
expect:
  - pod/capped-0.status.containerStatuses.main.lastState.terminated.reason == OOMKilled
  - pod/capped-0.status.containerStatuses.main.lastState.terminated.exitCode == 137
  - max(containers.restarts where pod == capped-0) >= 3
  - pods.oomKilled == 1
  - node/limited-0.status.conditions.MemoryPressure.status == False

  - max(containers.memory_peak where pod == reader-0) == 536870912
  - max(containers.restarts where pod == reader-0) == 0
  - pod/reader-0.status.phase == Running

  # Pods above their requests are evicted first: by lower priority, then by larger excess. The leak itself goes last.
  - pods.evicted == 3
  - max(pods.finished where name == best-effort-0) < max(pods.finished where name == within-limit-0)
  - max(pods.finished where name == within-limit-0) < max(pods.finished where name == leak-0)
  - count(pods where name == within-limit-0 and reason == Evicted) == 1
  - pod/guaranteed-0.status.phase == Running
  - "at 5m: node/unlimited-0.status.conditions.MemoryPressure.status == True"
