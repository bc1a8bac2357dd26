# The schedulers of broken-gang each get their own node pool, and no gang is broken.
apiVersion: schedlab/v1
kind: Scenario
nodes:
  - {name: node, count: 2, labels: {pool: batch}, capacity: {cpu: 4, memory: 16Gi}}
  - {name: small, labels: {pool: web}, capacity: {cpu: 1, memory: 1Gi}}
schedulers:
  - {name: default-scheduler}
  - {name: volcano, engine: volcano, thinkTime: {task: 100ms}}
workloads:
  - name: train
    scheduler: volcano
    gang: true
    tasks: 2
    duration: 1m
    requests: {cpu: 4}
    template: {spec: {nodeSelector: {pool: batch}}}
  - name: web
    start: 1100ms
    duration: 30s
    requests: {cpu: 1, memory: 512Mi}
    template: {spec: {nodeSelector: {pool: web}}}
expect:
  - conflicts.rate == 0
  - gangs.broken == 0
  - pods.succeeded == 3
