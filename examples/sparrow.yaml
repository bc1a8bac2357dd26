# Four replicas that all prefer the fullest node, and so would race for it, sample a few nodes each instead.
# `schedlab compare examples/sparrow.yaml` shows the same load under the built-in models.
apiVersion: schedlab/v1
kind: Scenario
duration: 20s
nodes:
  - {name: node, count: 50, capacity: {cpu: 4, memory: 16Gi}}
concurrency:
  model: sparrow.py:Sparrow
  config: {probeRatio: 2, batch: true}
schedulers:
  - {name: batch, engine: omega, replicas: 4, config: {rank: pack}, thinkTime: {job: 500ms}}
workloads:
  - {name: short, arrivals: {exponential: 250ms}, tasks: 3, duration: 3s, requests: {cpu: 1}}
expect:
  - "sparrow: conflicts.rate < 0.05"
  - "sparrow: conflicts.atKubelet == 0"
