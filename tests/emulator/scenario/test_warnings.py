"""Input that runs, but not as its writer may have meant."""

import warnings

import pytest

import emulator
from emulator.runtime.loading import load_scenario
from tests.support.builders import pod

BASE = {"duration": "10s", "nodes": [{"name": "node", "count": 2, "capacity": {"cpu": 4, "memory": "8Gi"}}]}


def workload(**keys):
    return {"workloads": [{"name": "w", **keys}]}


def offers(**keys):
    return {"concurrency": {"model": "two-level", "offers": keys}}


SPREAD = {"maxSkew": 1, "topologyKey": "kubernetes.io/hostname", "whenUnsatisfiable": "DoNotSchedule"}
DOUBTFUL = {
    "template.spec.nodeSelecter: unknown field, which has no effect. Did you mean nodeSelector?": workload(
        template={"spec": {"nodeSelecter": {"disk": "ssd"}}}
    ),
    "template.spec.containers.0.resourses: unknown field": workload(
        template={"spec": {"containers": [{"resourses": {}}]}}
    ),
    "requests[amd.com/gpu]: is rounded up to 1": workload(requests={"amd.com/gpu": 0.5}),
    "wholeGpus: has no effect without a `trace`": workload(wholeGpus=True),
    "limits[nvidia.com/gpu].choice.1: is rounded up to 2": workload(limits={"nvidia.com/gpu": {"choice": [1, 1.5]}}),
    "start: is not before the run's end": workload(start="10s"),
    "schedulerName: is none of the scenario's schedulers": workload(template={"spec": {"schedulerName": "other"}}),
    "spread have no effect on a prefill": workload(
        prefill=True, template={"spec": {"topologySpreadConstraints": [SPREAD]}}
    ),
    "has the name of a job of w": workload(jobs=3) | {"manifests": [pod("w-2")]},
    "minimum.cpu: under two-level, the nodes have 8 in all": offers(minimum={"cpu": 9}),
    "timeout: under two-level, offers time out before a renewal can arrive": offers(timeout="8ms"),
}
SOUND = [
    workload(requests={"cpu": 0.5, "nvidia.com/gpu": "2000m"}, start="9s"),
    workload(template={"spec": {"schedulerName": "default-scheduler", "containers": [{"resources": {}}]}}),
    workload(jobs=2) | {"manifests": [pod("w-2"), pod("w-01")]},
    offers(minimum={"cpu": 8}, timeout="10ms"),
]


@pytest.mark.parametrize("warning", DOUBTFUL)
def test_it_gets_a_warning(warning):
    (found,) = load_scenario(BASE | DOUBTFUL[warning]).warnings
    assert warning in found


@pytest.mark.parametrize("more", SOUND)
def test_what_is_only_close_to_it_gets_none(more):
    assert load_scenario(BASE | more).warnings == []


def test_a_caller_in_python_is_warned_too():
    with pytest.warns(emulator.InputWarning, match="is not before the run's end") as caught:
        emulator.run(BASE | workload(start="1h"))
    assert caught[0].filename == __file__


def test_a_comparison_warns_once_and_also_of_what_voids_one_model():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        emulator.compare(BASE | workload(start="1h") | offers(minimum={"cpu": 9}))
    assert [str(each.message).split(": ")[1] for each in caught if each.category is emulator.InputWarning] == [
        "workloads.w.start",
        "concurrency.offers.minimum.cpu",
    ]
