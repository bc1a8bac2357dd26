import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import emulator
from apiserver.model import requests
from apiserver.model.fields import InputError
from apiserver.model.kinds import JOBS, PODS
from apiserver.model.kueue.names import (
    API_VERSION,
    CLUSTER_QUEUES,
    GROUP,
    POD_GROUP,
    POD_GROUP_SIZE,
    QUEUE_NAME,
    WORKLOADS,
)
from apiserver.model.kueue.specs import TopologyRequest
from apiserver.model.objects import condition_of, merge_patch
from emulator.controllers.kueue.packing import pack
from emulator.report.runs import sections_of
from emulator.scenario.scenario import load_scenario
from tests.support.apps import deployment, living, names, nodes_of, ready, restart
from tests.support.builders import job, node, pod
from tests.support.cluster import Cluster

MODELS = ("monolithic", "partitioned", "two-level", "shared-state", "unchecked-binding")


def kueue(kind, name, **spec):
    return {"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": name}, "spec": spec}


def queue(name, cpu, flavors=("any",), limits=None, **spec):
    quotas = [{"name": f, "resources": [{"name": "cpu", "nominalQuota": cpu, **(limits or {})}]} for f in flavors]
    groups = [{"coveredResources": ["cpu"], "flavors": quotas}]
    cluster_queue = kueue("ClusterQueue", name, namespaceSelector={}, resourceGroups=groups, **spec)
    return [cluster_queue, kueue("LocalQueue", name, clusterQueue=name)]


def queued(name, to, cpu=1, priority=None, template=None, **spec):
    labels = {QUEUE_NAME: to, "kueue.x-k8s.io/priority-class": priority}
    return merge_patch(job(name, template or pod(name, cpu=cpu), **spec), {"metadata": {"labels": labels}})


NODES = (node("n", cpu=64),)
ANY = kueue("ResourceFlavor", "any")
HIGH = {"apiVersion": API_VERSION, "kind": "WorkloadPriorityClass", "metadata": {"name": "high"}, "value": 9}


@pytest.fixture
def start(make_cluster):
    def build(*manifests, nodes=NODES, **scenario):
        return make_cluster(
            schedulers=[{"name": "default-scheduler"}], manifests=[*nodes, ANY, HIGH, *manifests], **scenario
        )

    return build


def running(cluster, *jobs):
    for each in jobs:
        cluster.add(each)
        cluster.advance("1s")
    cluster.advance("5s")
    return sorted(each["metadata"]["name"] for each in cluster.list(JOBS) if not each["spec"]["suspend"])


@pytest.mark.parametrize(("strategy", "admitted"), [("BestEffortFIFO", ["a", "c"]), ("StrictFIFO", ["a"])])
def test_only_best_effort_lets_a_small_job_past_the_head(start, strategy, admitted):
    cluster = start(*queue("q", 3, queueingStrategy=strategy))
    assert running(cluster, queued("a", "q", 2), queued("b", "q", 2), queued("c", "q", 1)) == admitted


def test_a_lending_limit_keeps_quota_for_its_owner(start):
    cluster = start(*queue("q", 1, cohortName="c"), *queue("r", 4, limits={"lendingLimit": 1}, cohortName="c"))
    assert running(cluster, *(queued(name, "q") for name in "abc"), queued("d", "r", 3)) == ["a", "b", "d"]
    assert cluster.get(CLUSTER_QUEUES, "q")["status"]["flavorsUsage"][0]["resources"][0]["borrowed"] == "1"


def test_an_owner_reclaims_from_the_latest_borrower(start):
    cluster = start(
        *queue("q", 1, cohortName="c"), *queue("r", 2, cohortName="c", preemption={"reclaimWithinCohort": "Any"})
    )
    assert running(cluster, *(queued(name, "q") for name in "abc"), queued("d", "r")) == ["a", "b", "d"]
    assert "due to reclamation within the cohort" in cluster.events("Preempted")[0]["message"]


def test_a_preempted_job_starts_again_in_another_flavor(start):
    flavors = [kueue("ResourceFlavor", name, nodeLabels={"tier": name}) for name in ("spot", "own")]
    nodes = [node(name, labels={"tier": name}) for name in ("spot", "own")]
    cluster = start(
        *flavors, *queue("q", 1, ("spot", "own"), preemption={"withinClusterQueue": "LowerPriority"}), nodes=nodes
    )
    picky = pod("urgent", cpu=1, spec={"nodeSelector": {"tier": "spot"}})
    assert running(cluster, queued("low", "q"), queued("urgent", "q", priority="high", template=picky)) == [
        "low",
        "urgent",
    ]
    cluster.advance("1m")
    assert {each["metadata"]["labels"]["job-name"]: each["spec"]["nodeName"] for each in cluster.list(PODS)} == {
        "low": "own",
        "urgent": "spot",
    }


def test_fair_sharing_divides_a_cohort_by_weight(start):
    cohort = kueue("Cohort", "c", resourceGroups=queue("", 4)[0]["spec"]["resourceGroups"])
    rules = {"cohortName": "c", "preemption": {"reclaimWithinCohort": "Any"}}
    cluster = start(
        cohort, *queue("q", 0, **rules), *queue("r", 0, fairSharing={"weight": 3}, **rules), kueue={"fairSharing": {}}
    )
    assert running(cluster, *(queued(f"{to}{i}", to) for to in "qr" for i in range(4))) == ["q0", "r0", "r1", "r2"]


def test_a_required_topology_takes_the_tightest_rack_or_waits(start):
    topology = kueue("Topology", "t", levels=[{"nodeLabel": "rack"}, {"nodeLabel": "kubernetes.io/hostname"}])
    flavor = kueue("ResourceFlavor", "tas", nodeLabels={"os": "x"}, topologyName="t")
    nodes = [node(name, cpu=1, labels={"rack": name[0], "os": "x"}) for name in ("a1", "a2", "a3", "b1", "b2")]
    cluster = start(topology, flavor, *queue("q", 9, ("tas",)), nodes=nodes)
    member = pod("p", cpu=1, metadata={"annotations": {"kueue.x-k8s.io/podset-required-topology": "rack"}})
    assert running(
        cluster, *(queued(n, "q", template=member, parallelism=size) for n, size in (("a", 2), ("b", 4)))
    ) == ["a"]
    assert sorted(each["spec"]["nodeName"] for each in cluster.list(PODS)) == ["b1", "b2"]
    assert cluster.events("Pending")[0]["message"].endswith('topology "t" allows to fit only 3 out of 4 pod(s)')


@pytest.mark.parametrize(("request_", "counts"), [({"preferred": "host"}, [3, 3, 0, 1]), ({}, [3, 1, 2, 1])])
def test_seven_pods_are_packed_by_best_fit_or_least_free_capacity(request_, counts):
    room = {("a",): 3, ("b",): 3, ("c",): 2, ("d",): 1}
    packed = pack(room, ("host",), TopologyRequest(**request_), 7)
    assert [packed.get(place, 0) for place in room] == counts


def test_what_names_a_missing_queue_waits_with_an_event_until_it_exists(start):
    cluster = start()
    assert running(cluster, queued("a", "q"), pod("plain", cpu=1, labels={QUEUE_NAME: "q"})) == []
    told = {(each["involvedObject"]["kind"], each["message"]) for each in cluster.events("Pending")}
    assert told == {(kind, "LocalQueue q doesn't exist") for kind in ("Job", "Pod", "Workload")}
    assert running(cluster, *queue("q", 2)) == ["a"]
    assert cluster.status("plain")["phase"] == "Running"


def test_draining_a_queue_stops_its_jobs_until_it_is_reopened(start):
    cluster = start(*queue("q", 1), queued("a", "q"))
    for policy, admitted in (("Hold", ["a"]), ("HoldAndDrain", []), ("None", ["a"])):
        cluster.advance("1s")
        cluster.call("patch", CLUSTER_QUEUES, name="q", body={"spec": {"stopPolicy": policy}})
        assert running(cluster) == admitted


def test_a_workload_that_is_never_ready_is_deactivated_at_the_backoff_limit(start):
    waiting = {"timeout": "10s", "blockAdmission": True, "requeuingStrategy": {"backoffLimitCount": 1}}
    cluster = start(*queue("q", 200), kueue={"waitForPodsReady": waiting})
    assert running(cluster, queued("huge", "q", 100), queued("small", "q")) == ["huge"]
    cluster.advance("5m")
    assert running(cluster) == ["small"]
    assert [each["spec"]["active"] for each in cluster.list(WORKLOADS)] == [False, True]


def test_endless_requeues_do_not_keep_a_run_going():
    manifests = [node("n"), ANY, *queue("q", 200), queued("huge", "q", 100)]
    result = emulator.run({"manifests": manifests, "kueue": {"waitForPodsReady": {"timeout": "10s"}}})
    assert result["queues"]["q"]["evicted"] == 3


def test_bad_input_is_named(cluster):
    with pytest.raises(InputError, match=r"v1beta1 is not served.*v1beta2"):
        load_scenario({"manifests": [ANY | {"apiVersion": "kueue.x-k8s.io/v1beta1"}]})
    assert "Did you mean cohortName" in load_scenario({"manifests": queue("q", 1, cohort="c")}).warnings[0]
    reply = cluster.send(requests.create(CLUSTER_QUEUES, queue("q", 1, limits={"borrowingLimit": 1})[0]))
    assert "borrowingLimit: Invalid value: 1: must be nil when cohortName is empty" in reply.body["message"]


def two_waves(**more):
    work = {"name": "w", "jobs": 4, "duration": "10s", "requests": {"cpu": 1}}
    work["template"] = {"metadata": {"labels": {QUEUE_NAME: "q"}}}
    return {"manifests": [node("n"), ANY, *queue("q", 2)], "workloads": [work], **more}


@pytest.mark.parametrize("model", MODELS)
def test_four_jobs_on_a_quota_of_two_run_in_two_waves(model):
    result = emulator.run(two_waves(concurrency={"model": model}))
    assert (result["pods"]["succeeded"], result["queues"]["q"]["use"]["cpu"]["max"]) == (4, 2)
    assert 10 <= result["queues"]["q"]["wait"]["max"] < 14
    assert next(each for each in sections_of({"r": result}) if each.title == "Queues").tables[0].rows[0][:3] == [
        "r",
        "q",
        "4",
    ]


def test_the_quota_holds_on_the_real_clock(live):
    live.speed = 20
    result = live.run(load_scenario(two_waves()), lambda _: None)
    assert (result["pods"]["succeeded"], result["queues"]["q"]["use"]["cpu"]["max"]) == (4, 2)


QUOTAS = st.lists(
    st.tuples(st.integers(1, 4), st.integers(0, 4), st.integers(0, 4), st.booleans()), min_size=3, max_size=3
)
ARRIVALS = st.lists(st.tuples(st.integers(0, 2), st.integers(1, 4), st.booleans()), min_size=8, max_size=16)


@settings(max_examples=12)
@given(QUOTAS, ARRIVALS, st.booleans())
def test_use_never_passes_nominal_plus_borrowable_quota(quotas, arrivals, is_fair):
    manifests, nominal = [node("n", cpu=64), ANY, HIGH], [each[0] for each in quotas]
    lent = [min(own, lends) for own, _, lends, _ in quotas]
    for index, (own, borrows, _, is_strict) in enumerate(quotas):
        rules = {"queueingStrategy": "StrictFIFO" if is_strict else "BestEffortFIFO", "cohortName": "c"}
        rules["preemption"] = {"reclaimWithinCohort": "Any", "withinClusterQueue": "LowerPriority"}
        manifests += queue(f"q{index}", own, limits={"borrowingLimit": borrows, "lendingLimit": lent[index]}, **rules)
    cluster = Cluster(
        schedulers=[{"name": "default-scheduler"}], manifests=manifests, kueue={"fairSharing": {"enable": is_fair}}
    )
    try:
        for step in range(800):
            if step % 4 == 0 and step // 4 < len(arrivals):
                to, cpu, is_urgent = arrivals[step // 4]
                template = pod("p", cpu=min(cpu, nominal[to] + (step % 8 == 0)), duration="1s")
                cluster.add(queued(f"j{step}", f"q{to}", priority="high" if is_urgent else None, template=template))
            cluster.advance("5ms" if step < 100 else "100ms")
            used = [0, 0, 0]
            for each in cluster.list(JOBS):
                if not (each["spec"]["suspend"] or "completionTime" in each["status"]):
                    container = each["spec"]["template"]["spec"]["containers"][0]
                    used[int(each["metadata"]["labels"][QUEUE_NAME][1])] += int(
                        container["resources"]["requests"]["cpu"]
                    )
            assert all(use <= own + borrows for use, (own, borrows, _, _) in zip(used, quotas, strict=True))
            assert sum(max(0, use - own + lends) for use, own, lends in zip(used, nominal, lent, strict=True)) <= sum(
                lent
            )
        assert used == [0, 0, 0]
    finally:
        cluster.close()


def test_a_labelled_pod_is_gated_though_an_unlabelled_twin_was_not(cluster):
    labelled = {"kueue.x-k8s.io/queue-name": "team"}
    cluster.add(pod("free"), pod("held", labels=labelled), pod("free-too", labels={"a": "b"}))
    assert ["schedulingGates" in cluster.pod(name)["spec"] for name in ("free", "held", "free-too")] == [
        False,
        True,
        False,
    ]


def test_a_flavors_labels_and_tolerations_take_the_pods_to_its_nodes(start):
    taint = {"key": "spot", "value": "true", "effect": "NoSchedule"}
    spot = kueue("ResourceFlavor", "spot", nodeLabels={"kind": "spot"}, tolerations=[{**taint, "operator": "Equal"}])
    nodes = (node("roomy", cpu=64), node("cheap", labels={"kind": "spot"}, spec={"taints": [taint]}))
    cluster = start(spot, *queue("q", 4, flavors=("spot",)), nodes=nodes)
    assert running(cluster, queued("a", "q")) == ["a"]
    assert [(each["spec"]["nodeName"], each["status"]["phase"]) for each in cluster.list(PODS)] == [
        ("cheap", "Running")
    ]


def test_a_tainted_flavor_is_passed_over_by_a_job_that_does_not_tolerate_it(start):
    kept = kueue("ResourceFlavor", "kept", nodeTaints=[{"key": "kept", "effect": "NoSchedule"}])
    cluster = start(kept, *queue("q", 1, flavors=("kept", "any")))
    assert running(cluster, queued("a", "q"), queued("b", "q")) == ["a"]


def test_a_queue_borrows_across_a_tree_of_cohorts(start):
    tree = (kueue("Cohort", "root"), *(kueue("Cohort", name, parentName="root") for name in ("left", "right")))
    cluster = start(*tree, *queue("q", 1, cohortName="left"), *queue("r", 2, cohortName="right"))
    assert running(cluster, *(queued(name, "q") for name in "abcd")) == ["a", "b", "c"]


def member(name, size, to="q", cpu=1, notes=None, group="g", **more):
    metadata = {"annotations": {POD_GROUP_SIZE: str(size), **(notes or {})}}
    return pod(name, cpu=cpu, labels={QUEUE_NAME: to, POD_GROUP: group}, metadata=metadata, **more)


def started(cluster, *pods, after="5s"):
    cluster.add(*pods)
    cluster.advance(after)
    return names(ready(cluster))


def delete(cluster, *pods):
    for name in pods:
        cluster.send(requests.delete(PODS, cluster.pod(name), grace=0))


def reserved(cluster):
    return cluster.get(CLUSTER_QUEUES, "q")["status"]["flavorsReservation"][0]["resources"][0]["total"]


def test_a_pod_group_starts_only_when_it_is_whole_and_all_of_it_fits(start):
    cluster = start(*queue("q", 4), pod("first", cpu=1, duration="20s", labels={QUEUE_NAME: "q"}))
    assert started(cluster, member("a", 3), member("b", 3)) == ["first"]
    assert cluster.get(WORKLOADS, "g") is None
    assert started(cluster, member("c", 3, cpu=2)) == ["first"]
    assert [each["count"] for each in cluster.get(WORKLOADS, "g")["spec"]["podSets"]] == [2, 1]
    assert (started(cluster, after="20s"), reserved(cluster)) == (["a", "b", "c"], "4")


def test_members_that_differ_only_in_what_they_run_are_one_pod_set(start):
    cluster, pods = start(*queue("q", 9)), [member(f"p{rank}", 9, spec={"hostname": f"p{rank}"}) for rank in range(9)]
    assert len(started(cluster, *pods)) == 9
    assert [each["count"] for each in cluster.get(WORKLOADS, "g")["spec"]["podSets"]] == [9]


def test_each_member_gets_the_flavor_of_its_own_role(start):
    flavors = [kueue("ResourceFlavor", name, nodeLabels={"tier": name, "disk": name}) for name in "xy"]
    nodes = [node(name, labels={"tier": name, "disk": name}) for name in "xy"]
    cluster = start(*flavors, *queue("q", 2, ("x", "y")), nodes=nodes)
    started(cluster, *(member(f"p{i}", 3, spec={"nodeSelector": {"tier": tier}}) for i, tier in enumerate("xyx")))
    assert [cluster.pod(f"p{i}")["spec"].get("nodeName") for i in range(3)] == ["x", "y", "x"]


def test_a_member_that_succeeds_gives_its_quota_back(start):
    cluster = start(*queue("q", 2), member("a", 2, duration="10s"), member("b", 2))
    assert started(cluster) == ["a", "b"]
    assert started(cluster, pod("next", cpu=1, labels={QUEUE_NAME: "q"}), after="10s") == ["b", "next"]


def test_a_stored_member_that_does_not_name_its_pod_set_is_matched_by_its_requests(start):
    cluster = start(*queue("q", 4), member("a", 2, cpu=3), member("b", 2, duration="10s"))
    assert started(cluster) == ["a", "b"]
    for name in "ab":
        cluster.call("patch", PODS, "default", name, {"metadata": {"annotations": {"schedlab/pod-set": None}}})
    cluster.advance("20s")
    assert reserved(cluster) == "3"


def test_the_newest_members_past_the_total_count_are_deleted(start):
    cluster = start(*queue("q", 9))
    assert started(cluster, *(member(name, 2) for name in "abc")) == ["a", "b"]
    assert started(cluster, member("d", 2)) == names(cluster.list(PODS)) == ["a", "b"]


def test_replacements_inherit_a_groups_quota(start):
    cluster = start(*queue("q", 2), member("a", 2), member("b", 2))
    for old, new in ("ac", "bd"):
        cluster.advance("5s")
        delete(cluster, old)
        cluster.add(member(new, 2))
    assert (started(cluster, after="1m"), reserved(cluster)) == (["c", "d"], "2")


def test_a_preempted_group_loses_all_its_pods(start):
    cluster = start(*queue("q", 2, preemption={"withinClusterQueue": "LowerPriority"}), member("a", 2), member("b", 2))
    cluster.advance("5s")
    urgent = pod("urgent", cpu=1, labels={QUEUE_NAME: "q", f"{GROUP}/priority-class": "high"})
    assert started(cluster, urgent, after="1m") == names(cluster.list(PODS)) == ["urgent"]


def test_pods_do_not_outlive_their_workload(start):
    cluster = start(*queue("q", 2), member("a", 2), member("b", 2))
    cluster.advance("5s")
    cluster.send(requests.delete(WORKLOADS, cluster.get(WORKLOADS, "g")))
    assert started(cluster, after="1m") == []


def test_a_group_succeeds_although_its_finished_members_were_cleared_away(start):
    cluster = start(*queue("q", 3), *(member(f"p{i}", 3, duration=f"{i}0s") for i in (1, 2, 3)))
    cluster.advance("15s")
    delete(cluster, "p1")
    assert (started(cluster, after="10s"), reserved(cluster)) == (["p3"], "1")
    cluster.advance("10s")
    assert condition_of(cluster.get(WORKLOADS, "g"), "Finished")["reason"] == "Succeeded"


def test_a_group_that_lost_a_member_has_not_succeeded(start):
    cluster = start(*queue("q", 2), member("a", 2, duration="10s"), member("b", 2))
    cluster.advance("5s")
    delete(cluster, "b")
    cluster.advance("1m")
    assert (condition_of(cluster.get(WORKLOADS, "g"), "Finished")["reason"], reserved(cluster)) == ("Failed", "0")


@pytest.mark.parametrize(
    ("pods", "complaint"),
    [
        ([member("a", 2)], "'g' group has fewer runnable pods than expected"),
        ([member("a", 2), member("b", 2, to="r")], "different queue names: q!=r"),
        ([member("a", 2), member("b", 3)], "values: 2!=3"),
        ([member(f"p{cpu}", 9, cpu=cpu) for cpu in range(1, 10)], "spec.podSets"),
        ([member("a", 1, group="Not_A_Name")], "metadata.name"),
    ],
)
def test_a_group_that_makes_no_workload_is_told_why(start, pods, complaint):
    cluster = start(*queue("q", 64), *queue("r", 64))
    assert started(cluster, *pods) == []
    assert complaint in cluster.events("ErrWorkloadCompose")[-1]["message"]


@pytest.fixture
def racks(start):
    """Rack a has room for 3 + 2 pods of one core, b for 2 + 2, and c for 1."""

    def build(levels=("rack", "kubernetes.io/hostname")):
        topology = kueue("Topology", "t", levels=[{"nodeLabel": level} for level in levels])
        flavor = kueue("ResourceFlavor", "tas", nodeLabels={"os": "x"}, topologyName="t")
        sizes = {"a1": 3, "a2": 2, "b1": 2, "b2": 2, "c1": 1}
        nodes = [node(name, cpu=cpu, labels={"rack": name[0], "os": "x"}) for name, cpu in sizes.items()]
        return start(topology, flavor, *queue("q", 99, ("tas",)), nodes=nodes)

    return build


IN_A_RACK = {f"{GROUP}/podset-required-topology": "rack"}
IN_PAIRS = {f"{GROUP}/podset-slice-required-topology": "kubernetes.io/hostname", f"{GROUP}/podset-slice-size": "2"}


@pytest.mark.parametrize("as_group", [False, True])
@pytest.mark.parametrize(
    ("notes", "size", "places"),
    [
        (IN_A_RACK, 4, "b1 b1 b2 b2"),
        (IN_A_RACK, 6, ""),
        ({f"{GROUP}/podset-preferred-topology": "rack"}, 6, "a1 a1 a1 a2 a2 c1"),
        ({f"{GROUP}/podset-unconstrained-topology": "true"}, 4, "a2 a2 b1 c1"),
        ({}, 4, "a2 a2 b1 c1"),
        ({f"{GROUP}/podset-preferred-topology": "rack", **IN_PAIRS}, 6, "a1 a1 a2 a2 b1 b1"),
    ],
)
def test_jobs_and_pod_groups_are_placed_as_their_topology_annotations_ask(racks, as_group, notes, size, places):
    cluster = racks()
    group = [member(f"p{rank}", size, notes=notes) for rank in range(size)]
    one_job = queued("j", "q", template=pod("p", cpu=1, metadata={"annotations": notes}), parallelism=size)
    started(cluster, *(group if as_group else [one_job]))
    assert nodes_of(ready(cluster)) == places.split()


def test_a_deployments_pods_fill_the_tightest_nodes_of_a_topology(racks):
    cluster = racks()
    started(cluster, merge_patch(deployment("web", 3), {"metadata": {"labels": {QUEUE_NAME: "q"}}}))
    assert nodes_of(ready(cluster)) == ["a2", "a2", "c1"]


def test_a_replacement_takes_the_place_in_the_topology_that_was_left(racks):
    cluster = racks()
    started(cluster, *(member(name, 4, notes=IN_A_RACK) for name in "abcd"))
    restart(cluster, "controllers", meanwhile=lambda: delete(cluster, "d"))
    started(cluster, member("e", 4, notes=IN_A_RACK))
    assert nodes_of(ready(cluster)) == ["b1", "b1", "b2", "b2"]


def test_a_topology_without_hosts_counts_other_pods_and_admits_when_they_end(racks):
    cluster = racks(levels=["rack"])
    cluster.add(pod("other", cpu=1, on="a1", duration="10s"))
    assert started(cluster, *(member(name, 5, notes=IN_A_RACK) for name in "abcde")) == ["other"]
    assert started(cluster, after="15s") == list("abcde")
    assert [each["spec"]["nodeSelector"] for each in living(cluster)] == [{"os": "x", "rack": "a"}] * 5
