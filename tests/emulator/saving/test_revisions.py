"""A pasted StatefulSet or DaemonSet names its revisions alike with its values and with their stand-ins."""

import pytest

import emulator


@pytest.mark.parametrize("kind", ["StatefulSet", "DaemonSet"])
def test_revisions_have_the_same_names_when_a_saved_scenario_runs_again(tmp_path, kind):
    def containers(password):
        return {"containers": [{"name": "c", "image": "x", "env": [{"name": "PASSWORD", "value": password}]}]}

    def revisions(result):
        return sorted(each["metadata"]["name"] for each in result.objects() if each["kind"] == "ControllerRevision")

    template = {"metadata": {"labels": {"app": "db"}}, "spec": containers("CANARY-1")}
    owner = {"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": "db", "uid": "u"}}
    owner["spec"] = {"selector": {"matchLabels": {"app": "db"}}, "template": template}
    change = {"target": f"{kind.lower()}/db", "with": {"spec": {"template": {"spec": containers("CANARY-2")}}}}
    nodes, timeline = [{"name": "n", "capacity": {"cpu": 1}}], [{"at": "1m", "patch": change}]
    first = emulator.run({"duration": "2m", "nodes": nodes, "manifests": [owner], "timeline": timeline})
    first.save(tmp_path)
    assert "CANARY" not in (tmp_path / "scenario.yaml").read_text()
    again = emulator.run(tmp_path / "scenario.yaml")
    assert (len(revisions(first)), revisions(again), again.digest) == (2, revisions(first), first.digest)
