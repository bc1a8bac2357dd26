# The two jobs of gang-deadlock finish one after the other under Volcano, which holds nothing between sessions.
apiVersion: schedlab/v1
kind: Scenario
duration: 10m
nodes:
  - {name: node, count: 4, capacity: {cpu: 2, memory: 8Gi}}
schedulers:
  - {name: volcano, engine: volcano}
manifests:
  - {apiVersion: scheduling.volcano.sh/v1beta1, kind: PodGroup, metadata: {name: a}, spec: {minMember: 6}}
  - {apiVersion: scheduling.volcano.sh/v1beta1, kind: PodGroup, metadata: {name: b}, spec: {minMember: 6}}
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
          scheduling.k8s.io/group-name: a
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
          scheduling.k8s.io/group-name: b
expect:
  - "at 30s: pods.running == 6"
  - "at 90s: pods.running == 6"
  - "at 125s: pods.succeeded == 12"
  - gangs.incomplete == 0
  - gangs.heldSeconds.cpu < 1
