# A production GPU cluster's 8,152 pods, submitted 250 a second to four schedulers. They ask for more GPUs than it has.
# The traces are not in the project: docs/internals/validation.md says where to get them.
apiVersion: schedlab/v1
kind: Scenario
seed: 1
duration: 90s
nodes:
  - trace: traces/alibaba-gpu-2023/openb_node_list_all_node.csv
schedulers:
  - {name: default-scheduler, engine: kube, replicas: 4, thinkTime: {task: 8ms}}
workloads:
  - {name: production, trace: traces/alibaba-gpu-2023/openb_pod_list_default.csv, arrivals: 4ms}
