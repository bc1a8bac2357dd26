import pytest

import emulator
from apiserver.model import requests
from apiserver.model.input.fields import InputError
from apiserver.model.kinds import PODS
from apiserver.model.objects import condition_of
from emulator.runtime.loading import load_scenario
from schedulers.concurrency import MODELS
from tests.support.builders import job, node, pod
from tests.support.schedulers.extenders import EXAMPLES, serve_extender
from tests.support.schedulers.reading import node_of, why_pending

POINTS = ["PreEnqueue", "PreFilter", "Filter", "PreScore", "Score", "Reserve", "Permit", "PreBind", "PostBind"]
HEADER = "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n"


def enabling(name):
    return {"profiles": [{"plugins": {"multiPoint": {"enabled": [{"name": name}]}}}]}


TRACED, TOGETHER = enabling("tests.schedulers.engines.kube.probes:Trace"), enabling(f"{EXAMPLES}/plugins.py:Together")


def points_of(calls, name):
    return list(dict.fromkeys(point for point, who, _ in calls if who == name))


@pytest.mark.parametrize("name", ["two-profiles", "with-plugins", "own-engine", "swap"])
def test_each_way_to_change_the_scheduler_has_an_example_that_holds(name):
    result = emulator.run(EXAMPLES / f"{name}.yaml")
    assert result.expect
    assert result.broken == []


def test_a_pod_passes_the_extension_points_in_upstreams_order(kube, calls):
    cluster = kube(**TRACED)
    cluster.add(node("n1"), node("n2"), pod("a"))
    cluster.advance("1s")
    assert points_of(calls, "a") == POINTS


@pytest.mark.parametrize("point", POINTS[:-1])
def test_an_attempt_error_fails_that_attempt_names_itself_and_stops_nothing_else(kube, calls, point):
    cluster = kube(**TRACED)
    cluster.add(node("n1", cpu=1), node("n2", cpu=1), pod("bad", cpu=1, labels={"error": point}))
    cluster.advance("500ms")
    condition = condition_of(cluster.pod("bad"), "PodScheduled")
    assert condition["reason"] == "SchedulerError"
    assert condition["message"] == f'running {point} plugin "Trace": as told'
    assert ("Unreserve" in points_of(calls, "bad")) == (point in ("Reserve", "Permit", "PreBind"))
    cluster.add(pod("a", cpu=1), pod("b", cpu=1))
    cluster.advance("1s")
    assert {node_of(cluster, "a"), node_of(cluster, "b")} == {"n1", "n2"}


def test_a_score_past_100_is_an_error(kube):
    cluster = kube(**TRACED)
    cluster.add(node("n1"), node("n2"), pod("a", labels={"score": "101"}))
    cluster.advance("1s")
    assert 'plugin "Trace": returns an invalid score 101' in why_pending(cluster, "a")


def test_a_negative_weight_turns_a_score_around(kube):
    others = {"disabled": [{"name": "NodeResourcesBalancedAllocation"}, {"name": "PodTopologySpread"}]}
    weights = [{"name": "ImageLocality", "weight": 20}, {"name": "NodeResourcesFit", "weight": -10}]
    cluster = kube(profiles=[{"plugins": {"multiPoint": others, "score": {"enabled": weights}}}])
    cluster.add(node("large", cpu=64), node("small", cpu=4), pod("a", cpu=1))
    cluster.advance("1s")
    assert node_of(cluster, "a") == "small"


def test_a_run_ends_although_every_attempt_ends_in_an_error():
    workload = {"name": "w", "as": "Pod", "template": {"metadata": {"labels": {"error": "Filter"}}}}
    nodes = [{"name": "n", "capacity": {"cpu": 1, "memory": "1Gi"}}]
    result = emulator.run({"nodes": nodes, "schedulers": [{"name": "s", "config": TRACED}], "workloads": [workload]})
    assert result.pods.pending == 1


def test_later_pods_are_scheduled_while_one_is_being_bound_and_leave_it_its_room(kube):
    cluster = kube(**TRACED)
    cluster.add(node("n1", cpu=2), pod("slow", cpu=1, labels={"prepare": "5"}), pod("b", cpu=1), pod("c", cpu=1))
    cluster.advance("1s")
    assert [node_of(cluster, name) for name in ("slow", "b", "c")] == [None, "n1", None]
    cluster.advance("5s")
    assert node_of(cluster, "slow") == "n1"


def test_a_queue_sort_plugin_sets_the_order(kube):
    sorting = {
        "queueSort": {
            "disabled": [{"name": "*"}],
            "enabled": [{"name": "tests.schedulers.engines.kube.probes:LastFirst"}],
        }
    }
    cluster = kube(profiles=[{"plugins": sorting}])
    cluster.add(node("n1", cpu=1), *(pod(f"p{index}", cpu=1) for index in range(3)))
    cluster.advance("1s")
    assert node_of(cluster, "p2") == "n1"


@pytest.mark.parametrize("model", MODELS)
def test_pods_that_permit_releases_together_are_bound_at_one_instant(kube, model):
    cluster = kube(model, **TOGETHER)
    cluster.add(node("n1", cpu=2), job("gang", pod("member", cpu=1), parallelism=3))
    cluster.advance("10s")
    assert cluster.result().pods.bound == 0
    cluster.add(node("n2", cpu=1))
    cluster.advance("5s")
    times = [row["bound"] for row in cluster.result().table("pods")]
    assert (len(times), len(set(times)), cluster.result().pods.running) == (3, 1, 3)


def test_a_gang_that_loses_one_node_at_the_commit_binds_no_member(kube):
    cluster = kube("shared-state", think="1s", **TOGETHER)
    cluster.add(node("n1", cpu=1), node("n2", cpu=1), job("gang", pod("member", cpu=1), parallelism=2))
    cluster.advance("1500ms")
    cluster.add(pod("intruder", cpu=1, on="n1"))
    cluster.advance("1s")
    assert (cluster.result().conflicts.atCommit, cluster.events("Scheduled")) == (2, [])


def test_a_permit_that_times_out_gives_the_room_back(kube):
    cluster = kube(**TOGETHER)
    cluster.add(node("n1", cpu=1), pod("half", cpu=1, labels={"schedlab/job-size": "2"}), pod("next", cpu=1))
    cluster.advance("29s")
    assert node_of(cluster, "next") is None
    cluster.advance("2s")
    assert node_of(cluster, "next") == "n1"
    messages = [event["message"] for event in cluster.events("FailedScheduling")]
    assert "0/1 nodes are available: 1 rejected due to timeout after waiting 30s at plugin Together." in messages


def test_a_pod_that_is_deleted_while_it_waits_gives_the_room_back(kube):
    cluster = kube(**TOGETHER)
    cluster.add(node("n1", cpu=1), pod("half", cpu=1, labels={"schedlab/job-size": "2"}), pod("next", cpu=1))
    cluster.advance("1s")
    cluster.send(requests.delete(PODS, cluster.pod("half")))
    cluster.advance("1s")
    assert node_of(cluster, "next") == "n1"


def test_a_plugin_is_found_behind_an_entry_point(kube, tmp_path, monkeypatch):
    (tmp_path / "refusing.py").write_text(
        "from schedulers.engines.kube.api import Filter, unresolvable\n"
        "class Never(Filter):\n"
        "    def filter(self, cycle, node): return unresolvable('never')\n"
    )
    (info := tmp_path / "refusing-1.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: refusing\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[schedlab.kube_plugins]\nRefusing = refusing:Never\n")
    monkeypatch.syspath_prepend(tmp_path)
    cluster = kube(**enabling("Refusing"))
    cluster.add(node("n1"), pod("a"))
    cluster.advance("1s")
    assert why_pending(cluster, "a").startswith("0/1 nodes are available: 1 never.")


@pytest.fixture
def extender():
    yield from serve_extender()


def test_an_extender_filters_scores_and_binds_in_upstreams_wire_format(kube, extender):
    extender.answers = {
        "f": lambda asked: {"nodes": {"items": asked["Nodes"]["items"][1:]}, "failedNodes": {"n1": "no"}},
        "p": lambda _: [{"Host": "n2", "Score": 10}],
        "b": lambda _: {"Error": ""},
    }
    verbs = {"filterVerb": "f", "prioritizeVerb": "p", "bindVerb": "b"}
    cluster = kube(extenders=[{"urlPrefix": extender.url, "weight": 1, **verbs}])
    cluster.add(node("n1", cpu=64), node("n2", cpu=2), node("n3", cpu=64), pod("a", cpu=1))
    cluster.advance("1s")
    assert [each["metadata"]["name"] for each in extender.asked["p"]["Nodes"]["items"]] == ["n2", "n3"]
    uid = cluster.pod("a")["metadata"]["uid"]
    assert extender.asked["b"] == {"PodName": "a", "PodNamespace": "default", "PodUID": uid, "Node": "n2"}
    assert node_of(cluster, "a") is None  # the extender is responsible for the binding


@pytest.mark.parametrize("ignorable", [True, False])
def test_an_extender_that_fails_holds_up_its_own_pods_unless_it_is_ignorable(kube, extender, ignorable):
    managed = [{"name": "example.com/licence", "ignoredByScheduler": True}]
    cluster = kube(
        extenders=[{"urlPrefix": extender.url, "filterVerb": "f", "ignorable": ignorable, "managedResources": managed}]
    )
    licensed = pod("licensed")
    licensed["spec"]["containers"][0]["resources"] = {"limits": {"example.com/licence": "1"}}
    cluster.add(node("n1"), licensed, pod("plain"))
    cluster.advance("1s")
    assert (node_of(cluster, "plain"), node_of(cluster, "licensed")) == ("n1", "n1" if ignorable else None)


def test_an_extender_narrows_the_candidates_for_preemption(kube, extender):
    extender.answers = {"x": lambda asked: {"NodeNameToMetaVictims": {"n2": asked["NodeNameToMetaVictims"]["n2"]}}}
    cluster = kube(extenders=[{"urlPrefix": extender.url, "preemptVerb": "x", "nodeCacheCapable": True}])
    cluster.add(node("n1", cpu=2), node("n2", cpu=2), pod("a", cpu=2, on="n1"), pod("b", cpu=1, on="n2"))
    cluster.add(pod("c", cpu=1, on="n2"), pod("urgent", cpu=2, spec={"priorityClassName": "system-cluster-critical"}))
    cluster.advance("1m")
    assert node_of(cluster, "urgent") == "n2"


@pytest.mark.parametrize(
    ("profile", "error"),
    [
        ("plugins: {score: {enabled: [{name: NodeResourceFit}]}}", "Did you mean NodeResourcesFit?"),
        ("plugins: {score: {enabled: [{name: Nonesuch}]}}", "'Nonesuch' is unknown"),
        (
            "plugins: {preFilter: {disabled: [{name: NodePorts}]}}",
            "NodePorts is enabled at filter but not at preFilter",
        ),
        ("plugins: {score: {enabled: [{name: NodePorts}]}}", "NodePorts does not extend score"),
        ("plugins: {queueSort: {disabled: [{name: '*'}]}}", "needs exactly one plugin"),
        ("plugins: {filter: {enabled: [{name: 'none.py:X'}]}}", "none.py: no such file"),
        ("plugins: {filter: {enabled: [{name: 'broken.py:X'}]}}", "ZeroDivisionError: division by zero (broken.py:1)"),
        ("pluginConfig: [{name: NodeResourcesFit, args: {scoringStratgy: {}}}]", "Did you mean scoringStrategy?"),
        ("pluginConfig: [{name: NodeResourcesFit, args: {scoringStrategy: {type: Most}}}]", "'Most' is unknown"),
        ("pluginConfig: [{name: InterPodAffinity, args: {hardPodAffinityWeight: 101}}]", "past the limit of 100"),
    ],
)
def test_a_bad_configuration_is_refused_with_its_line(tmp_path, profile, error):
    (tmp_path / "broken.py").write_text("1 / 0\n")
    (config := tmp_path / "config.yaml").write_text(f"profiles:\n  - schedulerName: mine\n    {profile}\n{HEADER}")
    with pytest.raises(InputError) as refusal:
        load_scenario({"schedulers": [{"name": "mine", "config": str(config)}]})
    assert str(refusal.value).startswith(f"{config}:3: ")
    assert error in str(refusal.value)
