"""`schedlab up` on a real etcd, started again when the etcd is full."""

import json
import os

import pytest
import yaml

from tests.support.apiserver.full_etcd import MAPS, QUOTA, fill, names
from tests.support.builders import pod
from tests.support.commands import eventually, serving
from tests.support.needs import program

SPEED = ("--speed", "20")
LOAD = {"annotations": {"schedlab/shared-cpu": "ramp"}}
SCENARIO = {
    "nodes": [{"name": "n", "capacity": {"cpu": 1000}}],
    "metrics": [{"name": "ramp", "points": "0s=0,100000s=1000"}, {"name": "jobs", "queue": {"fill": 1}}],
    "duration": "100000s",
    "manifests": [pod("web", metadata=LOAD)],
}


def seconds_into_the_load(up):
    items = up.get("/apis/metrics.k8s.io/v1beta1/pods")["items"]
    return int(items[0]["containers"][0]["usage"]["cpu"].removesuffix("n")) / 1e7 if items else 0


@pytest.mark.slow
def test_a_set_up_that_must_write_serves_deletes_meanwhile_and_curves_go_on(tmp_path):
    (tmp_path / "etcd").write_text(f'#!/bin/sh\nexec {program("etcd")} "$@" {QUOTA}\n')
    (tmp_path / "etcd").chmod(0o755)
    path, state, file = f"{tmp_path}:{os.environ['PATH']}", tmp_path / "state", tmp_path / "s.yaml"
    file.write_text(yaml.safe_dump(SCENARIO))
    with serving(state, "up", file, *SPEED, PATH=path) as up:
        held = {"name": "held", "finalizers": ["example.com/hold"]}
        uid = up.request("POST", MAPS, {"metadata": held})[1]["metadata"]["uid"]
        owner = {"apiVersion": "v1", "kind": "ConfigMap", "name": "held", "uid": uid}
        up.request("POST", MAPS, {"metadata": {"name": "dependent", "ownerReferences": [owner]}})
        eventually(lambda: seconds_into_the_load(up) > 60)
        eventually(lambda: fill(up) and up.request("POST", MAPS, {"metadata": {"generateName": "x"}})[0] == 507)

    new = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "new"}}
    file.write_text(json.dumps(SCENARIO | {"manifests": [*SCENARIO["manifests"], new]}))
    with serving(state, "up", file, "--out", tmp_path / "out", PATH=path) as up:
        eventually(lambda: "starts as soon as there is room" in up.output())
        assert up.request("DELETE", f"{MAPS}/held", {"propagationPolicy": "Orphan"})[0] == 507
        assert up.request("DELETE", f"{MAPS}/held")[0] == 200
        assert "held" not in names(up)
        assert up.request("DELETE", MAPS)[0] == 200
        eventually(lambda: "new" in names(up) and "The stored cluster goes on" in up.output())
        assert eventually(lambda: seconds_into_the_load(up)) > 30
    metrics = json.loads((tmp_path / "out" / "result.json").read_text())["autoscaling"]["metrics"]
    assert min(metrics["ramp"] * 100, metrics["jobs"]) > 30
