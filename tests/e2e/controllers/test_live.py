"""The controllers on the real clock, as kubectl sees them."""

import json

import pytest

from tests.support.apps import app, deployment
from tests.support.builders import pod
from tests.support.commands import eventually, serving
from tests.support.upstream import kubectl


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    with serving(
        tmp_path_factory.mktemp("controllers") / "state", "up", "--store", "memory", "--speed", "50"
    ) as served:

        def succeed(*arguments, stdin=None):
            done = kubectl(served.kubeconfig, *arguments, stdin=stdin)
            assert done.returncode == 0, done.stderr
            return done.stdout

        yield succeed


SMALL = pod("small", cpu="10m")


@pytest.mark.parametrize(
    "workload",
    [deployment("web", 3, SMALL), app("DaemonSet", "agent", SMALL), app("StatefulSet", "db", SMALL, replicas=2)],
    ids=lambda workload: workload["kind"],
)
def test_kubectl_follows_a_rollout_and_undoes_it(run, workload):
    name = workload["metadata"]["name"]
    target = f"{workload['kind']}/{name}"

    def images():
        pods = json.loads(run("get", "pods", "-l", f"app={name}", "-o", "json"))["items"]
        return {each["spec"]["containers"][0]["image"] for each in pods if "deletionTimestamp" not in each["metadata"]}

    run("apply", "-f", "-", stdin=json.dumps(workload))
    run("rollout", "status", target)
    for change, image in ((("set", "image", target, "main=next"), "next"), (("rollout", "undo", target), "task")):
        run(*change)
        run("rollout", "status", target)
        assert images() == {image}
    assert [line.split()[0] for line in run("rollout", "history", target).splitlines()[2:] if line] == ["2", "3"]
    run("delete", target, "--cascade=foreground")
    assert images() == set()


def test_an_annotation_silences_a_node_and_no_other(run):
    def unknown():
        nodes = json.loads(run("get", "nodes", "-o", "json"))["items"]
        return [each["metadata"]["name"] for each in nodes if "NodeStatusUnknown" in json.dumps(each["status"])]

    victim = run("get", "nodes", "-o", "name").split()[0]
    run("annotate", victim, "schedlab/fault=silent")
    assert eventually(unknown) == [victim.removeprefix("node/")]
    run("annotate", victim, "schedlab/fault-")
    eventually(lambda: not unknown())
