# KTH's SP2 under EASY backfill: one pod of 1 CPU per processor.
# The log is not in the project: docs/internals/validation.md says where to get it, and has the reference figures.
apiVersion: schedlab/v1
kind: Scenario
seed: 1
latency: {request: 0s, watch: 0s, start: 0s}
nodes:
  - {name: sp2, count: 100, capacity: {cpu: 1, memory: 1Gi}}
schedulers:
  - name: slurm
    engine: slurm
    thinkTime: {job: 0s, task: 0s}
    config:                        # slurm.conf's keys, or the path of such a file
      PriorityType: priority/basic
      SchedulerType: sched/backfill       # sched/builtin: first come, first served
      # bf_interval=0 (at every event) and bf_reservations (jobs that get a reservation) are schedlab's own.
      SchedulerParameters: default_queue_depth=100000,bf_max_job_test=100000,bf_window=43200,bf_resolution=1,bf_interval=0,bf_reservations=1
workloads:
  - {name: kth, trace: traces/kth-sp2/KTH-SP2-filtered.swf}
