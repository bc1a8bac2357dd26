import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import emulator
from apiserver.model import requests
from apiserver.model.input.fields import InputError
from apiserver.model.kinds import JOBS, PODS
from emulator.addons.built_in import BUILT_IN
from emulator.addons.kueue.api.names import (
    CLUSTER_QUEUES,
    QUEUE_NAME,
    WORKLOADS,
)
from emulator.report.runs import sections_of
from emulator.runtime.loading import load_scenario
from tests.support.builders import node, pod
from tests.support.cluster import Cluster
from tests.support.kueue import ANY, HIGH, kueue, queue, queued, running, two_waves

MODELS = ("monolithic", "partitioned", "two-level", "shared-state", "unchecked-binding")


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


def test_what_names_a_missing_queue_waits_with_an_event_until_it_exists(start):
    cluster = start()
    assert running(cluster, queued("a", "q"), pod("plain", cpu=1, labels={QUEUE_NAME: "q"})) == []
    events = cluster.events("Pending") + cluster.events("Misconfigured")
    told = {(each["involvedObject"]["kind"], each["message"]) for each in events}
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


@pytest.mark.parametrize("model", MODELS)
def test_four_jobs_on_a_quota_of_two_run_in_two_waves(model):
    result = emulator.run(two_waves(concurrency={"model": model}))
    assert (result["pods"]["succeeded"], result["queues"]["q"]["use"]["cpu"]["max"]) == (4, 2)
    assert 10 <= result["queues"]["q"]["wait"]["max"] < 14
    assert next(
        each for each in sections_of({"r": result}, BUILT_IN.meters, BUILT_IN.sections) if each.title == "Queues"
    ).tables[0].rows[0][:3] == [
        "r",
        "q",
        "4",
    ]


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
