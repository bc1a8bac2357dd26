# The plugins of plugins.py: three pods fill the cheap node, the fourth goes to the dear one, and all start together.
apiVersion: schedlab/v1
kind: Scenario
duration: 20s
nodes:
  - {name: cheap, capacity: {cpu: 8, memory: 32Gi}, labels: {price: "1"}}
  - {name: dear, capacity: {cpu: 8, memory: 32Gi}, labels: {price: "4"}}
schedulers:
  - name: default-scheduler
    thinkTime: {task: 1s}
    config:
      profiles:
        - plugins:
            multiPoint:
              enabled:
                - name: plugins.py:PodLimit
                - {name: plugins.py:Cheapest, weight: 5}
                - name: plugins.py:Together
          pluginConfig:
            - {name: PodLimit, args: {most: 3}}
workloads:
  - {name: job, tasks: 4, requests: {cpu: 1}}
expect:
  - count(pods.name where node == cheap-0) == 3
  - count(pods.name where node == dear-0) == 1
  - min(pods.bound) > 4  # the first waits for the fourth
