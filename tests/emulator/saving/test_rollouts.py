"""A pasted Deployment rolls out alike with its values and with their stand-ins."""

import emulator


def test_a_pasted_deployment_whose_env_changes_runs_again_to_the_same_digest(tmp_path):
    def containers(password):
        env = [{"name": "PASSWORD", "value": password}]
        return {"containers": [{"name": "c", "image": "x", "args": ["--key=CANARY"], "env": env}]}

    def change(at, password):
        changes = {"spec": {"template": {"spec": containers(password)}}}
        return {"at": at, "patch": {"target": "deployment/web", "with": changes}}

    template = {"metadata": {"labels": {"app": "web"}}, "spec": containers("CANARY-1")}
    deployment = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web", "uid": "u"}}
    deployment["spec"] = {"selector": {"matchLabels": {"app": "web"}}, "template": template}
    timeline = [change("1m", "CANARY-2"), change("2m", "CANARY-3"), change("3m", "CANARY-1")]
    nodes = [{"name": "n", "capacity": {"cpu": 1}}]
    first = emulator.run({"duration": "4m", "nodes": nodes, "manifests": [deployment], "timeline": timeline})
    assert (first.pods.created, sum(each["kind"] == "ReplicaSet" for each in first.objects())) == (4, 3)
    first.save(tmp_path)
    assert "CANARY" not in (tmp_path / "scenario.yaml").read_text()
    assert emulator.run(tmp_path / "scenario.yaml").digest == first.digest
