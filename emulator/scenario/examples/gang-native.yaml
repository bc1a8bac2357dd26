# The two jobs of gang-deadlock finish in turn under the Workload API. The second job holds 2 CPUs meanwhile.
apiVersion: schedlab/v1
kind: Scenario
duration: 10m
nodes:
  - {name: node, count: 4, capacity: {cpu: 2, memory: 8Gi}}
manifests:
  - apiVersion: scheduling.k8s.io/v1alpha1
    kind: Workload
    metadata: {name: a}
    spec: {podGroups: [{name: ranks, policy: {gang: {minCount: 6}}}]}
  - apiVersion: scheduling.k8s.io/v1alpha1
    kind: Workload
    metadata: {name: b}
    spec: {podGroups: [{name: ranks, policy: {gang: {minCount: 6}}}]}
workloads:  # two jobs of 6 pods, which arrive in turns. A pod does no work until all 6 run
  - name: a
    as: Pod
    start: 0s
    arrivals: 100ms
    jobs: 6
    duration: 1m
    requests: {cpu: 1}
    template:
      metadata:
        annotations:
          schedlab/job: a
          schedlab/job-size: 6
          schedlab/rendezvous: "true"
      spec: {workloadRef: {name: a, podGroup: ranks}}
  - name: b
    as: Pod
    start: 50ms
    arrivals: 100ms
    jobs: 6
    duration: 1m
    requests: {cpu: 1}
    template:
      metadata:
        annotations:
          schedlab/job: b
          schedlab/job-size: 6
          schedlab/rendezvous: "true"
      spec: {workloadRef: {name: b, podGroup: ranks}}
expect:
  - "at 30s: pods.running == 6"
  - "at 90s: pods.running == 6"
  - "at 125s: pods.succeeded == 12"
  - gangs.incomplete == 0
  - gangs.reservedSeconds.cpu > 110
  - gangs.reservedSeconds.cpu < 130
