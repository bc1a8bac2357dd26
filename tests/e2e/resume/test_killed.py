"""`schedlab up` on a real etcd, killed with SIGKILL and started again."""

import psutil
import yaml

from tests.support.commands import eventually, is_alive, serving
from tests.support.needs import program

SCENARIO = {
    "nodes": [{"name": "n", "count": 2, "capacity": {"cpu": 64, "memory": "64Gi"}}],
    "manifests": [{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "doomed"}}],
    "workloads": [
        {"name": "batch", "jobs": 40, "arrivals": "100ms", "duration": "100ms", "requests": {"cpu": 1}},
        {"name": "endless", "jobs": 40, "arrivals": "100ms", "requests": {"cpu": "100m"}},
    ],
    "timeline": [
        {"at": "0s", "delete": "node/n-1"},
        {"at": "4s", "apply": {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "last"}}},
    ],
}
CONFIG_MAPS = "/api/v1/namespaces/default/configmaps"


def names(up, path):
    return [obj["metadata"]["name"] for obj in up.get(path)["items"]]


def jobs_run(up):
    """Each Job has one pod, so one that runs twice is listed twice."""
    about = (event["involvedObject"] for event in up.get("/api/v1/events")["items"])
    return sorted(
        name.rpartition("-")[0] for name, _ in {(each["name"], each["uid"]) for each in about if each["kind"] == "Pod"}
    )


def test_after_a_kill_no_job_runs_again_and_what_was_deleted_stays_deleted(tmp_path):
    program("etcd")
    (path := tmp_path / "s.yaml").write_text(yaml.safe_dump(SCENARIO))
    with serving(state := tmp_path / "state", "up", path) as up:
        assert up.request("DELETE", f"{CONFIG_MAPS}/doomed")[0] == 200
        eventually(lambda: "batch-0" in jobs_run(up) and "batch-0" not in names(up, "/apis/batch/v1/jobs"))
        children = psutil.Process(up.process.pid).children()
        up.process.kill()
        eventually(lambda: not any(map(is_alive, children)))
    (state / "kubeconfig").unlink()
    with serving(state, "up", path) as up:
        endless = {f"endless-{number}" for number in range(40)}
        eventually(lambda: "last" in names(up, CONFIG_MAPS) and set(names(up, "/apis/batch/v1/jobs")) == endless)
        ran = jobs_run(up)  # the kill may have lost an event or two
        assert {"batch-0", "batch-39"} <= set(ran)
        assert len(ran) == len(set(ran))
        assert (names(up, CONFIG_MAPS), names(up, "/api/v1/nodes")) == (["last"], ["n-0"])
        assert "The stored cluster goes on" in up.output()
