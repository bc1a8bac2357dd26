# A toleration lets a pod onto dedicated nodes, but does not keep it there. That takes a nodeSelector too.
apiVersion: schedlab/v1
kind: Scenario
duration: 20s
nodes:
  - {name: general, capacity: {cpu: 16, memory: 64Gi}}
  - name: dedicated
    capacity: {cpu: 16, memory: 64Gi}
    labels: {team: ml}
    taints: [{key: team, value: ml, effect: NoSchedule}]
workloads:
  - name: tolerating
    tasks: 4
    requests: {cpu: 1, memory: 4Gi}
    template: {spec: {tolerations: &tolerations [{key: team, value: ml}]}}
  - name: selecting
    start: 5s
    tasks: 4
    requests: {cpu: 1, memory: 4Gi}
    template: {spec: {tolerations: *tolerations, nodeSelector: {team: ml}}}
  - {name: others, start: 10s, tasks: 4, requests: {cpu: 1, memory: 4Gi}}
expect:
  - count(pods.name where workload == tolerating and node == general-0) == 2
  - count(pods.name where workload == selecting and node == dedicated-0) == 4
  - count(pods.name where workload == others and node == general-0) == 4
