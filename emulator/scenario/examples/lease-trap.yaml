# A second scheduler turns leader election on and keeps the default Lease name. It waits for ever.
apiVersion: schedlab/v1
kind: Scenario
duration: 2m
nodes:
  - {name: node, count: 2, capacity: {cpu: 4, memory: 16Gi}}
schedulers:
  - {name: default-scheduler}
  - name: my-scheduler
    config:
      apiVersion: kubescheduler.config.k8s.io/v1
      kind: KubeSchedulerConfiguration
      leaderElection: {leaderElect: true}   # to fix it, add resourceName: my-scheduler
      profiles: [{schedulerName: my-scheduler}]
workloads:
  - {name: served, scheduler: default-scheduler, tasks: 2, requests: {cpu: 1}}
  - {name: ignored, scheduler: my-scheduler, tasks: 2, requests: {cpu: 1}}
expect:
  - "workloads.served.neverStarted == 0"
  - "workloads.ignored.neverStarted == 1"
