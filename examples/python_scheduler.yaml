# Six pods that wait for python_scheduler.py.
apiVersion: schedlab/v1
kind: Scenario
nodes:
  - {name: node, count: 3, capacity: {cpu: 4, memory: 16Gi}}
schedulers:
  - {name: python-scheduler, engine: external}
workloads:
  - {name: demo, tasks: 6, duration: 30s, requests: {cpu: 1}}
