import pytest

import emulator


@pytest.mark.parametrize(
    ("cause", "saved"),
    [
        ("kubectl set env deploy/web PASSWORD=rotated --record", "kubectl set env [withheld]"),
        ("kubectl run web --image=app --env=PASSWORD=rotated", "kubectl run web --image=app --env=[withheld]"),
        ("kubectl run web --image=app -- --token rotated", "kubectl run web --image=app -- [withheld]"),
        ("kubectl set image deploy/web main=app:2", "kubectl set image deploy/web main=app:2"),
    ],
)
def test_a_recorded_command_keeps_no_value_that_its_object_has_since_lost(tmp_path, cause, saved):
    metadata = {"name": "web", "uid": "dumped", "annotations": {"kubernetes.io/change-cause": cause}}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata}
    pod["spec"] = {"containers": [{"name": "main", "image": "app"}]}
    emulator.run({"duration": "1s", "nodes": [{"name": "n", "capacity": {"cpu": 1}}], "manifests": [pod]}).save(
        tmp_path
    )
    assert not [path.name for path in tmp_path.iterdir() if "rotated" in path.read_text()]
    assert saved in (tmp_path / "objects.json").read_text()
