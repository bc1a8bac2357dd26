"""A good scenario, to be written with one mistake."""

GOOD = """\
apiVersion: schedlab/v1
kind: Scenario
nodes:
  - {name: node, count: 2, capacity: {cpu: 4, memory: 8Gi}}
schedulers:
  - name: batch
    thinkTime: {task: 1ms}
workloads:
  - name: web
    scheduler: batch
    duration: 5s
    requests: {cpu: 1}
"""


def write(folder, old, new):
    assert old in GOOD
    (folder / "broken.csv").write_text("name,cpu_milli,memory_mib,num_gpu\na,1,1,0\nb,lots,1,0\n")
    (folder / "s.yaml").write_text(GOOD.replace(old, new))
    return folder / "s.yaml"
