"""Volcano's webhooks. The values are from webhooks/admission of Volcano v1.15.1."""

import pytest

from apiserver.model.apis.volcano_kinds import VOLCANO_QUEUES
from apiserver.model.errors import ApiError
from emulator.addons.volcano.job import VOLCANO_JOBS
from tests.support.volcano import obj, role


def job(*policies, tasks=None, **spec):
    return obj(
        "Job",
        "j",
        policies=[{"action": "AbortJob", **each} for each in policies],
        tasks=tasks or [role("a", 2)],
        **spec,
    )


def child(name="new", **spec):
    return obj("Queue", name, **{"parent": "team"} | spec)


@pytest.fixture
def tree(cluster):
    cluster.add(obj("Queue", "team", deserved={"cpu": 4}, capability={"cpu": 8}, guarantee={"resource": {"cpu": 1}}))
    cluster.add(child("leaf", deserved={"cpu": 3}, capability={"cpu": 6}), obj("Queue", "shut"), obj("Queue", "busy"))
    for name, status in (("shut", {"state": "Closed"}), ("busy", {"allocated": {"pods": "1"}})):
        cluster.call("patch", VOLCANO_QUEUES, "", name, {"status": status}, "status")
    return cluster


def test_faulty_objects_are_refused_with_their_causes(tree):
    cycle = [role("a", 1, dependsOn={"name": ["b"]}), role("b", 1, dependsOn={"name": ["a"]})]
    for faulty, cause in [
        (job(minAvailable=3), "spec.minAvailable"),
        (job(tasks=[{"template": {}}]), r"spec.tasks\[0\].template.spec.containers"),
        (job(tasks=[role("a", 1), role("a", 1)]), "Duplicate"),
        (job(tasks=[role("a" * 62, 1)]), "makes the pod name"),
        (job(tasks=cycle), "cycle"),
        (job({"event": "PodFailed"}, {"events": ["PodFailed"]}), "Duplicate"),
        (job({"exitCode": 3}, {"exitCode": 3}), "Duplicate"),
        (job({"exitCode": 0}), "not a valid error code"),
        (job({"event": "PodFailed", "exitCode": 3}), "not both"),
        (job({"event": "*"}, {"event": "PodFailed"}), "only event"),
        (job({"event": "OutOfSync"}), "own use"),
        (job({"event": "PodFailed", "timeout": "soon"}), "must be a duration"),
        (job(plugins={"shh": []}), "spec.plugins"),
        (job(queue="gone"), "not found"),
        (job(queue="shut"), "status is `Closed`"),
        (job(queue="team"), "leaf queue"),
        (job(queue="root"), "leaf queue"),
        (obj("PodGroup", "g", queue="gone"), "not found"),
        (obj("PodGroup", "g", minResources={"cpu": "much"}), r"spec.minResources\[cpu\]"),
        (child(weight="heavy"), "spec.weight"),
        (child(deserved={"cpu": 1}, guarantee={"resource": {"cpu": 2}}), "at least the guarantee"),
        (child(deserved={"cpu": 2}, capability={"cpu": 1}), "at most the capability"),
        (child(deserved={"cpu": 2}), "children's deserved"),
        (child(deserved={"memory": 1}), "children's deserved"),
        (child(guarantee={"resource": {"cpu": 2}}), "children's guarantee"),
        (child(capability={"cpu": 9}), "exceeds that of its ancestor team"),
        (child(parent="gone"), "not found"),
        (child(parent="new"), "its own ancestor"),
        (child(parent="busy"), "has allocated Pods"),
    ]:
        with pytest.raises(ApiError, match=cause):
            tree.add(faulty)


def test_changes_that_break_the_tree_are_refused(tree):
    for name, spec, cause in [
        ("team", {"deserved": {"cpu": 2}}, "children's deserved"),
        ("team", {"capability": {"cpu": 5}}, "exceeds that of its ancestor"),
        ("team", {"parent": "leaf"}, "its own ancestor"),
    ]:
        with pytest.raises(ApiError, match=cause):
            tree.call("patch", VOLCANO_QUEUES, "", name, {"spec": spec})
    with pytest.raises(ApiError, match="has children: leaf"):
        tree.call("delete", VOLCANO_QUEUES, "", "team")
    tree.add(*(child(f"d{depth}", parent=f"d{depth - 1}" if depth > 3 else "leaf") for depth in (3, 4, 5)))
    with pytest.raises(ApiError, match="depth of 5"):
        tree.add(child(parent="d5"))


def test_a_job_gets_its_defaults_and_only_its_size_can_change(cluster):
    cluster.add(job(tasks=[role("", 2), role("b", 3, minAvailable=1)], maxRetry=0))
    spec = cluster.get(VOLCANO_JOBS, "j")["spec"]
    assert (spec["minAvailable"], spec["maxRetry"], spec["queue"], spec["schedulerName"]) == (
        3,
        3,
        "default",
        "volcano",
    )
    assert [(each["name"], each["minAvailable"], each["maxRetry"]) for each in spec["tasks"]] == [
        ("default0", 2, 3),
        ("b", 1, 3),
    ]
    cluster.call("patch", VOLCANO_JOBS, "default", "j", {"spec": {"minAvailable": 4}})
    with pytest.raises(ApiError, match="may not change"):
        cluster.call("patch", VOLCANO_JOBS, "default", "j", {"spec": {"maxRetry": 5}})
