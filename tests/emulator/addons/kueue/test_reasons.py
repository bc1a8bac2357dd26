"""The reasons of waiting Workloads follow Kueue's pkg/scheduler and its workload controller."""

from apiserver.model.objects import condition_of
from emulator.addons.kueue.api.names import WORKLOADS
from tests.support.apps import patch
from tests.support.builders import pod
from tests.support.kueue import kueue, queue, queued, running

TAINTED = kueue("ResourceFlavor", "tainted", nodeTaints=[{"key": "k", "effect": "NoSchedule"}])
QUEUES = (TAINTED, *queue("q", 2, ("tainted", "any")), *queue("barred", 2, ("tainted",)))
HELD = queue("held", 2, stopPolicy="Hold")
JOBS = [
    queued("first", "q", 2),
    queued("next", "q"),
    queued("huge", "q", 3),
    queued("barred", "barred"),
    queued("uncovered", "q", template=pod("p", memory="1Gi")),
    queued("lost", "typo"),
    queued("held", "held"),
]


def reasons(cluster):
    found = {each["metadata"]["name"].split("-")[1]: each for each in cluster.list(WORKLOADS)}
    return {name: condition_of(each, "QuotaReserved")["reason"] for name, each in found.items()}


def test_a_waiting_workload_has_the_mildest_cause_among_its_flavors(start):
    running(cluster := start(*QUEUES, *HELD), *JOBS)
    assert reasons(cluster) == {
        "first": "QuotaReserved",
        "next": "WaitingForQuota",
        "huge": "ExceedsMaxQuota",
        "barred": "NoMatchingFlavor",
        "uncovered": "NoMatchingFlavor",
        "lost": "Misconfigured",
        "held": "Suspended",
    }


def test_the_gate_brings_back_the_plain_reasons(start):
    running(
        cluster := start(*QUEUES, *HELD, kueue={"featureGates": {"UnadmittedWorkloadsObservability": False}}), *JOBS
    )
    assert [reasons(cluster)[name] for name in ("next", "huge", "lost", "held")] == 2 * ["Pending"] + 2 * [
        "Inadmissible"
    ]


def test_a_preemptor_and_a_deactivated_workload_say_so(start):
    cluster = start(*queue("q", 1, preemption={"withinClusterQueue": "LowerPriority"}))
    running(cluster, queued("low", "q"), queued("high", "q", priority="high"))
    assert cluster.events("WaitingForPreemptedWorkloads")
    for each in cluster.list(WORKLOADS):
        patch(cluster, WORKLOADS, each["metadata"]["name"], spec={"active": False})
    cluster.advance("40s")
    assert reasons(cluster) == {"low": "Deactivated", "high": "Deactivated"}
