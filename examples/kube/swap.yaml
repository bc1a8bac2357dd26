# For ten seconds the scheduler runs a configuration that keeps pods off the small nodes. Then it is rolled back.
apiVersion: schedlab/v1
kind: Scenario
duration: 30s
nodes:
  - {name: small, capacity: {cpu: 2, memory: 8Gi}}
  - {name: large, capacity: {cpu: 4, memory: 16Gi}, labels: {size: large}}
workloads:
  - {name: web, start: 12s, tasks: 6, requests: {cpu: 1}}
timeline:
  - at: 10s
    configure: scheduler/default-scheduler
    for: 10s
    config:
      profiles:
        - pluginConfig:
            - name: NodeAffinity
              args:
                addedAffinity:
                  requiredDuringSchedulingIgnoredDuringExecution:
                    nodeSelectorTerms: [{matchExpressions: [{key: size, operator: In, values: [large]}]}]
expect:
  - "at 19s: pods.pending == 2"
  - pods.running == 6
