# Start `python examples/kube/extender.py` first. It keeps every pod off the spot nodes.
apiVersion: schedlab/v1
kind: Scenario
duration: 20s
nodes:
  - {name: spot, count: 2, capacity: {cpu: 4, memory: 16Gi}}
  - {name: steady, capacity: {cpu: 4, memory: 16Gi}}
schedulers:
  - name: default-scheduler
    config:
      extenders:
        - {urlPrefix: "http://127.0.0.1:8888", filterVerb: filter, nodeCacheCapable: true}
workloads:
  - {name: web, tasks: 5, requests: {cpu: 1}}
expect:
  - count(pods.name where node == steady-0) == 4
  - pods.pending == 1
