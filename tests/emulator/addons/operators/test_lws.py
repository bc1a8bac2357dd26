import pytest

from apiserver.model.apis.volcano_kinds import VOLCANO_GROUPS
from apiserver.model.kinds import CONTROLLER_REVISIONS
from emulator.addons.lws import api
from emulator.addons.lws.webhooks import subgroup_of
from tests.support.apps import living, names, pool, ready, versions
from tests.support.operators import (
    WITH_VOLCANO,
    edit,
    lws,
    phases,
    racks,
    racks_by,
    reason,
    refusal,
    remove,
    stored,
    template,
)


def uids(cluster):
    return {each["metadata"]["name"]: each["metadata"]["uid"] for each in living(cluster)}


def slow_to_get_ready():
    pods = template()
    pods["spec"]["containers"][0]["readinessProbe"] = {
        "exec": {"command": ["true"]},
        "initialDelaySeconds": 10,
        "periodSeconds": 1,
    }
    return pods


def test_groups_have_upstreams_names_and_labels_and_scale(start):
    cluster = start(given := lws(size=3))
    assert names(ready(cluster)) == ["x-0", "x-0-1", "x-0-2", "x-1", "x-1-1", "x-1-2"]
    leader, worker = (cluster.pod(name)["metadata"]["labels"] for name in ("x-1", "x-1-2"))
    assert [(each[api.GROUP_INDEX], each[api.WORKER_INDEX]) for each in (leader, worker)] == [("1", "0"), ("1", "2")]
    assert leader[api.GROUP_KEY] == worker[api.GROUP_KEY]
    assert (reason(cluster, given, "Available"), cluster.result()["workloads"]["other"]["jobs"]) == (
        "AllGroupsReady",
        2,
    )
    cluster.call("patch", api.LEADER_WORKER_SETS, "default", "x", {"spec": {"replicas": 1}}, "scale")
    cluster.advance("5s")
    assert (names(living(cluster)), stored(cluster, given)["status"]["readyReplicas"]) == (["x-0", "x-0-1", "x-0-2"], 1)


@pytest.mark.parametrize(("policy", "early"), [("LeaderCreated", ["x-0", "x-0-1"]), ("LeaderReady", ["x-0"])])
def test_workers_follow_the_startup_policy(start, policy, early):
    cluster = start(lws(1, pods=slow_to_get_ready(), startupPolicy=policy))
    assert names(living(cluster)) == early
    cluster.advance("20s")
    assert names(ready(cluster)) == ["x-0", "x-0-1"]


@pytest.mark.parametrize(
    ("policy", "victim", "replaced"),
    [
        ("RecreateGroupOnPodRestart", "x-0-1", ["x-0", "x-0-1", "x-0-2"]),
        ("RecreateGroupAfterStart", "x-0-1", ["x-0", "x-0-1", "x-0-2"]),
        ("None", "x-0-1", ["x-0-1"]),
        ("None", "x-0", ["x-0", "x-0-1", "x-0-2"]),
    ],
)
def test_a_lost_pod_follows_the_restart_policy(start, policy, victim, replaced):
    cluster = start(lws(2, 3, template(notes={"schedlab/shutdown": "5s"}), {"restartPolicy": policy}))
    before = uids(cluster)
    remove(cluster, cluster.pod(victim))
    cluster.advance("1m")
    assert sorted(name for name, uid in uids(cluster).items() if uid != before[name]) == replaced
    assert (len(ready(cluster)), cluster.result()["pods"]["created"]) == (6, 6 + len(replaced))


def test_a_container_that_restarts_recreates_its_group(start):
    cluster = start(lws(1, pods=template("20s", exit_code=1), group={"leaderTemplate": template()}), after="30s")
    assert (len(cluster.events("RecreateGroup")), cluster.result()["pods"]["created"]) == (1, 4)


@pytest.mark.parametrize(
    ("rolling", "fewest_ready", "most_groups", "updated"),
    [
        ({}, 3, 4, 4),
        ({"maxUnavailable": 0, "maxSurge": 1}, 4, 5, 4),
        ({"maxSurge": "50%"}, 3, 6, 4),
        ({"partition": 3}, 3, 4, 1),
    ],
)
def test_a_rollout_keeps_within_its_bounds(start, rolling, fewest_ready, most_groups, updated):
    given = lws(4, pods=slow_to_get_ready(), rolloutStrategy={"rollingUpdateConfiguration": rolling})
    cluster, seen = start(given, after="15s"), []
    edit(cluster, given, leaderWorkerTemplate={"workerTemplate": {"metadata": {"labels": {"version": "2"}}}})
    for _ in range(45):
        cluster.advance("2s")
        seen.append(stored(cluster, given)["status"])
    assert min(each["readyReplicas"] for each in seen) == fewest_ready
    assert max(each["replicas"] for each in seen) == most_groups
    assert (versions(ready(cluster)).count("2"), len(living(cluster))) == (2 * updated, 8)
    assert reason(cluster, given, "Available")
    owners = [each["metadata"]["ownerReferences"][0]["kind"] for each in cluster.list(CONTROLLER_REVISIONS)]
    assert owners.count(api.KIND.name) == 1 + (updated < 4)


def test_each_exclusive_group_has_a_rack_of_its_own(start):
    cluster = start(lws(4, 3, notes={api.EXCLUSIVE_TOPOLOGY: "rack"}), nodes=racks())
    assert racks_by(cluster, api.GROUP_INDEX) == [[""], ["r0"], ["r1"], ["r2"]]


def test_each_exclusive_subgroup_has_a_rack_of_its_own(start):
    given = lws(1, 6, group={"subGroupPolicy": {"subGroupSize": 2}}, notes={api.SUBGROUP_TOPOLOGY: "rack"})
    assert racks_by(start(given, nodes=racks()), api.SUBGROUP_INDEX) == [["r0"], ["r1"], ["r2"]]


@pytest.mark.parametrize(("size", "subgroups"), [(4, [0, 1, 1]), (5, [0, 0, 1, 1])])
def test_workers_are_dealt_to_subgroups(size, subgroups):
    assert [subgroup_of(worker, size, 2) for worker in range(1, size)] == subgroups


def test_under_volcano_each_group_is_a_gang(start):
    given = lws(2, 3, template(schedulerName="volcano"))
    cluster = start(given, nodes=[pool(1, cpu=5)], schedulers=WITH_VOLCANO, lws={"schedulerProvider": "volcano"})
    assert phases(cluster) == ["Pending"] * 3 + ["Running"] * 3
    assert [each["spec"]["minMember"] for each in cluster.list(VOLCANO_GROUPS)] == [3, 3]


@pytest.mark.parametrize(
    ("given", "field"),
    [
        (lws(size=0), "spec.leaderWorkerTemplate.size"),
        (
            lws(size=5, group={"subGroupPolicy": {"subGroupSize": 3}}),
            "spec.leaderWorkerTemplate.subGroupPolicy.subGroupSize",
        ),
        (lws(pods=template(restartPolicy="Never")), "spec.leaderWorkerTemplate.workerTemplate.spec.restartPolicy"),
        (lws(pods={"spec": {"containers": [None]}}), "spec.leaderWorkerTemplate.workerTemplate.spec.containers[0]"),
        (lws(pods=template(overhead={"cpu": -1})), "spec.leaderWorkerTemplate.workerTemplate.spec"),
        (lws(pods={"spec": {}}), "spec.leaderWorkerTemplate.workerTemplate.spec.containers"),
        (
            lws(rolloutStrategy={"rollingUpdateConfiguration": {"maxUnavailable": 0}}),
            "spec.rolloutStrategy.rollingUpdateConfiguration.maxUnavailable",
        ),
    ],
)
def test_a_bad_set_is_refused(start, given, field):
    assert refusal(start(), given) == field
