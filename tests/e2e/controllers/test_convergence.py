"""Whatever is changed and whatever breaks, the controllers settle on what the specs say."""

import os
from collections import Counter
from random import Random

import pytest

import emulator
from tests.support.apps import app, deployment, pool
from tests.support.builders import job, pod

NODES = 4
FAULTS = (
    *({"kill": target} for target in ("controllers", "apiserver", "node/random", "kubelet/random")),
    *({"partition": target} for target in ("controllers", "node/random")),
    *({"delay": target, "by": "3s"} for target in ("controllers", "node/random")),
    {"pause": "controllers"},
    {"loseReplies": "controllers"},
)


def random_timeline(seed):
    """Return a timeline, and the replicas and version that each workload has at the timeline's end."""
    random, timeline = Random(seed), []
    wanted = {"deployment/web": [3, ""], "statefulset/db": [2, ""], "daemonset/agent": [NODES, ""]}
    for at in sorted(random.uniform(0, 60) for _ in range(16)):
        target, step = random.choice(list(wanted)), random.choice(("fault", "fault", "compact", "scale", "roll"))
        if step == "fault":
            timeline.append({"at": at, **random.choice(FAULTS), "for": random.choice((0.01, 2, 20, 400))})
        elif step == "compact":
            timeline.append({"at": at, "compact": "apiserver"})
        elif step == "scale" and target != "daemonset/agent":
            wanted[target][0] = random.randrange(6)
            timeline.append({"at": at, "patch": {"target": target, "with": {"spec": {"replicas": wanted[target][0]}}}})
        else:
            wanted[target][1] = version = random.choice("abc")
            template = {"metadata": {"labels": {"version": version}}}
            timeline.append({"at": at, "patch": {"target": target, "with": {"spec": {"template": template}}}})
    return timeline, wanted


@pytest.mark.parametrize("seed", range(int(os.environ.get("SCHEDLAB_STORIES", "6"))))
def test_after_random_changes_and_faults_exactly_the_wanted_pods_run(seed):
    timeline, wanted = random_timeline(seed)
    manifests = [
        deployment("web", 3, strategy={"type": "Recreate" if seed % 3 else "RollingUpdate"}),
        app("StatefulSet", "db", replicas=2, podManagementPolicy="Parallel" if seed % 2 else "OrderedReady"),
        app("DaemonSet", "agent"),
        job(
            "batch",
            pod("task", duration="7s"),
            completions=12,
            parallelism=3,
            completionMode="Indexed",
            backoffLimit=99,
        ),
    ]
    scenario = {"seed": seed, "nodes": [pool(NODES, cpu=32)], "manifests": manifests, "timeline": timeline}
    result = emulator.run(scenario | {"latency": {"start": "1s"}})
    objects = result.objects()
    pods = [each for each in objects if each["kind"] == "Pod" and "app" in each["metadata"]["labels"]]
    found = Counter((each["metadata"]["labels"]["app"], each["metadata"]["labels"].get("version", "")) for each in pods)
    assert found == Counter({(target.partition("/")[2], version): count for target, (count, version) in wanted.items()})
    assert all(
        {"type": "Ready", "status": "True"}.items() <= condition.items()
        for each in pods
        for condition in each["status"]["conditions"]
        if condition["type"] == "Ready"
    )
    (batch,) = (each for each in objects if each["kind"] == "Job")
    assert (batch["status"]["completedIndexes"], result["pods"]["pending"]) == ("0-11", 0)
    assert not any(each["spec"].get("taints") for each in objects if each["kind"] == "Node")
    assert result.broken == []
