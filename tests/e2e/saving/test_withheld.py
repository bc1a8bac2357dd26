"""A comparison and a live cluster save no confidential value."""

import json

import yaml

from emulator import Result
from tests.support.commands import schedlab, serving
from tests.support.emulator.withheld import dump, leaks, scenario


def test_nothing_of_a_dump_is_in_a_comparison_though_expect_lines_read_it(tmp_path):
    (tmp_path / "dump.yaml").write_text(yaml.safe_dump_all(dump()))
    lines = ["pod/api.spec.containers.0.env.0.value < D", "secret/db.data.a != null", "pod/api.spec != null"]
    (tmp_path / "s.json").write_text(json.dumps(scenario("dump.yaml", *lines, "pod/api.status.phase == Succeeded")))
    done = schedlab("compare", "s.json", "--engines", "kube,omega", "--out", "o", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert leaks(tmp_path / "o") == []
    saved = Result.load(tmp_path / "o/kube")
    assert [line["found"] for line in saved.expect] == [*["withheld"] * 3, "Succeeded == Succeeded"]
    assert "bad flag [withheld]=[withheld]" in [each["message"] for each in saved.events()]
    assert {"ControllerRevision", "ReplicaSet", "Widget"} <= {each["kind"] for each in saved.objects()}
    web = next(each for each in saved.objects() if each["kind"] == "Deployment")
    assert web["spec"]["selector"]["matchLabels"] == {"app": "web", "env": "prod"}


def test_nothing_from_the_api_is_saved_by_a_live_cluster_whose_state_is_in_the_same_folder(tmp_path):
    state, objects = tmp_path / "state", dump()
    with serving(state, "up", "--store", "memory", "--out", state) as served:
        paths = {"Secret": "api/v1", "Pod": "api/v1", "Event": "api/v1", "Deployment": "apis/apps/v1"}
        for obj in (each for each in objects if each["kind"] in paths):
            del obj["metadata"]["uid"]
            path = f"/{paths[obj['kind']]}/namespaces/default/{obj['kind'].lower()}s"
            assert served.request("POST", path, obj)[0] == 201
        assert served.request("DELETE", "/api/v1/namespaces/default/pods/gone?gracePeriodSeconds=0")[0] == 200
    assert served.process.returncode == 0, served.output()
    assert leaks(state) == []
    assert {"Secret", "Deployment"} <= {each["kind"] for each in Result.load(state).objects()}
