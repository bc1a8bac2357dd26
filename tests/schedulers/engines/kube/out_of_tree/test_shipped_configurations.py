"""The plugin lists that scheduler-plugins' Helm chart and Koordinator's manifests have."""

from pathlib import Path

from apiserver.model.input.fields import Field
from schedulers.engine import ConfigSource
from schedulers.engines.kube.config.configuration import read_configuration
from tests.support.builders import node
from tests.support.quotas import explained, member, profiles

KOORDINATOR = {
    "preEnqueue": "Coscheduling",
    "preFilter": "SchedulingHint Reservation NodeNUMAResource DeviceShare Coscheduling ElasticQuota",
    "filter": "LoadAwareScheduling NodeNUMAResource DeviceShare Reservation",
    "postFilter": "* Reservation Coscheduling ElasticQuota DefaultPreemption",
    "preScore": "Reservation Coscheduling",
    "score": "LoadAwareScheduling NodeNUMAResource DeviceShare Reservation Coscheduling",
    "reserve": "LoadAwareScheduling NodeNUMAResource DeviceShare Coscheduling ElasticQuota",
    "permit": "Coscheduling",
    "preBind": "NodeNUMAResource DeviceShare Reservation Coscheduling DefaultPreBind",
    "bind": "* Reservation DefaultBinder",
    "postBind": "Coscheduling",
}


def read(points):
    plugins = {
        point: {
            "enabled": [{"name": n} for n in names.split() if n != "*"],
            "disabled": [{"name": "*"}] * ("*" in names),
        }
        for point, names in points.items()
    }
    warnings = []
    source = ConfigSource(
        "s", Field.of({"profiles": [{"plugins": plugins}]}, ""), Path(), lambda _, text: warnings.append(text)
    )
    return read_configuration(source).profiles["s"], [text.partition(" is not emulated")[0] for text in warnings]


def test_koordinators_profile_loads_and_names_each_missing_plugin_once():
    profile, missing = read(KOORDINATOR)
    assert profile.enabled["postFilter"] == ["Coscheduling", "ElasticQuota", "DefaultPreemption"]
    assert missing == [
        "Koordinator's Coscheduling",
        "SchedulingHint",
        "NodeNUMAResource",
        "DeviceShare",
        "DefaultPreBind",
    ]


def test_the_helm_charts_profile_loads():
    profile, missing = read(
        {"multiPoint": "Coscheduling CapacityScheduling NodeResourceTopologyMatch NodeResourcesAllocatable"}
    )
    assert (profile.enabled["postFilter"][-1], missing) == ("CapacityScheduling", ["NodeResourceTopologyMatch"])


def test_allocatable_prefers_the_smallest_node():
    found = explained(profiles("NodeResourcesAllocatable"), node("a", 2), node("b", 5), node("c", 6), member("s"))
    assert [found.scores[name]["NodeResourcesAllocatable"] for name in "abc"] == [100, 25, 0]
