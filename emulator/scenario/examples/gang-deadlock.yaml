# Two jobs that each need 6 of 8 CPUs are placed pod by pod, get 4 each, and wait for ever.
apiVersion: schedlab/v1
kind: Scenario
duration: 10m
nodes:
  - {name: node, count: 4, capacity: {cpu: 2, memory: 8Gi}}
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
expect:
  - pods.running == 8
  - pods.succeeded == 0
  - workloads.a.neverStarted == 1
  - workloads.b.neverStarted == 1
  - gangs.incomplete == 2
  - gangs.heldSeconds.cpu > 4750
