import emulator
from tests.support.builders import pod


def test_the_taints_that_a_kubelet_registers_with_keep_pods_off_and_are_saved(tmp_path):
    taint = {"key": "gpu", "value": "yes", "effect": "NoSchedule"}
    nodes = [{"name": "n", "capacity": {"cpu": 4}, "kubelet": {"registerWithTaints": [taint]}}]
    pods = [pod("plain"), pod("tolerant", spec={"tolerations": [taint]})]
    emulator.run({"duration": "10s", "nodes": nodes, "manifests": pods}).save(tmp_path)
    rows = emulator.run(tmp_path / "scenario.yaml").table("pods")
    assert sorted(row["node"] for row in rows) == ["", "n-0"]
