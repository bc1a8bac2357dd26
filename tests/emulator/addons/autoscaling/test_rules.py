"""The autoscalers' pure rules, with expected values worked out from upstream's documented formulas."""

import pytest

from apiserver.model.core.node import parse_node
from apiserver.model.core.pod import parse_pod
from apiserver.model.objects import merge_patch
from apiserver.model.values.curve import Line
from emulator.addons.autoscaling.nodes.blockers import PREFIX, node_blockers, pod_blockers
from emulator.addons.autoscaling.pods.proposals import Gauge, parse_metric
from emulator.addons.autoscaling.pods.recommender import DAY, Histogram
from emulator.addons.autoscaling.pods.stabilization import Stabilizer
from emulator.addons.autoscaling.pods.workloads import Scale
from emulator.addons.autoscaling.supply import ScalingRules
from tests.support.builders import node, pod

HALF_OF_THE_CPU = {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 50}}


@pytest.mark.parametrize(
    ("ready", "unready", "missing", "percent", "replicas"),
    [
        (4, 0, 0, 100, 8),
        (4, 0, 0, 25, 2),
        (4, 0, 0, 54, 4),  # within the tolerance of a tenth
        (4, 0, 0, 56, 5),
        (4, 0, 0, 44, 4),  # 3.52, rounded up
        (2, 2, 0, 100, 4),  # on the way up, unready pods count as idle
        (2, 0, 2, 80, 4),  # and so do pods without metrics, which here would turn the direction
        (3, 0, 1, 10, 3),  # on the way down, those count as fully used
    ],
)
def test_an_hpa_proposes_replicas_by_the_ratio_of_use_to_its_target(ready, unready, missing, percent, replicas):
    counts = [(count, count * 1000) for count in (ready, unready, missing)]
    metric = parse_metric({"type": "Resource", "resource": HALF_OF_THE_CPU})
    gauge = Gauge(metric, Scale("", {}, 4, 4, ()), Line(ready * percent * 10), *counts)
    assert gauge.at(0) == (replicas, percent)


def policies(*listed, **more):
    each = [{"type": type_, "value": value, "periodSeconds": 60} for type_, value in listed]
    return {"stabilizationWindowSeconds": 0, "policies": each, **more}


@pytest.mark.parametrize(
    ("behavior", "current", "proposal", "seconds", "desired"),
    [
        (None, 10, 50, 15, 20),
        (None, 1, 50, 15, 4),
        (None, 10, 2, 299, 10),
        (None, 10, 2, 301, 2),
        (None, 80, 200, 15, 100),
        ({}, 1, 50, 15, 5),
        ({"scaleDown": policies(("Pods", 4), ("Percent", 10))}, 80, 10, 15, 72),
        ({"scaleDown": policies(("Pods", 4), ("Percent", 10))}, 30, 10, 15, 26),
        ({"scaleDown": policies(("Pods", 5), ("Percent", 10), selectPolicy="Min")}, 80, 10, 15, 75),
        ({"scaleDown": policies(("Pods", 5), selectPolicy="Disabled")}, 80, 10, 15, 80),
        ({"scaleUp": {"stabilizationWindowSeconds": 60}}, 10, 15, 45, 10),
    ],
)
def test_windows_and_policies_hold_a_proposal_back(behavior, current, proposal, seconds, desired):
    spec = {"minReplicas": 1, "maxReplicas": 100, "behavior": behavior}
    assert Stabilizer(0, current).stabilize(spec, current, proposal, seconds)[0] == desired


@pytest.mark.parametrize(("days", "median"), [(1, 1000), (2, 100)])
def test_a_vpa_sample_loses_half_its_weight_in_a_day(days, median):
    histogram = Histogram(10)
    histogram.add(1000, 0, weight=3)
    histogram.add(100, days * DAY)
    assert median < histogram.percentile(0.5) <= median * 1.05 + 10  # the end of its bucket


OWNED = {"ownerReferences": [{"kind": "ReplicaSet", "name": "r", "uid": "r", "controller": True}]}


@pytest.mark.parametrize(
    ("metadata", "volume", "reason"),
    [
        (OWNED, None, None),
        ({}, None, "NotReplicated"),
        ({"annotations": {f"{PREFIX}safe-to-evict": "true"}}, {"emptyDir": {}}, None),
        (OWNED | {"annotations": {f"{PREFIX}safe-to-evict": "false"}}, None, "NotSafeToEvictAnnotation"),
        (OWNED | {"namespace": "kube-system"}, None, "UnmovableKubeSystemPod"),
        (OWNED, {"emptyDir": {}}, "LocalStorageRequested"),
        (OWNED, {"hostPath": {"path": "/"}}, "LocalStorageRequested"),
        (OWNED, {"emptyDir": {"medium": "Memory"}}, None),
        (OWNED | {"annotations": {f"{PREFIX}safe-to-evict-local-volumes": "data"}}, {"emptyDir": {}}, None),
    ],
)
def test_which_pods_keep_the_cluster_autoscaler_from_removing_a_node(metadata, volume, reason):
    changes = {
        "metadata": {"namespace": "default"} | metadata,
        "spec": {"volumes": volume and [{"name": "data", **volume}]},
    }
    found = pod_blockers([parse_pod(merge_patch(pod("p"), changes))], [], lambda _: True, ScalingRules(), 0)
    assert [each.reason for each in found] == [reason] * bool(reason)


@pytest.mark.parametrize(("cpu", "reasons"), [("1999m", []), ("2", ["NotUnderutilized"])])
def test_a_node_is_underused_below_half_of_its_requests(cpu, reasons):
    found = node_blockers(
        parse_node(merge_patch(node("n"), {"status": {"allocatable": {"cpu": 4}}})),
        [parse_pod(pod("p", cpu=cpu))],
        ScalingRules(),
    )
    assert [each.reason for each in found] == reasons
