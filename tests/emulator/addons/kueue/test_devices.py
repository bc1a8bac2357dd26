"""Kueue counts the devices of ResourceClaimTemplates under the names of its `deviceClassMappings`."""

import pytest

from apiserver.model.input.fields import InputError
from apiserver.model.objects import condition_of
from emulator.addons.kueue.api.names import WORKLOADS
from tests.support.claims import GPU, claiming, exactly, selectors, template
from tests.support.kueue import ANY, kueue, queued, running

MAPPING = {"name": "example.com/gpus", "deviceClassNames": [GPU]}
QUOTA = {"name": "any", "resources": [{"name": "example.com/gpus", "nominalQuota": 4}]}
GROUPS = [{"coveredResources": ["example.com/gpus"], "flavors": [QUOTA]}]


@pytest.fixture
def queues(make_cluster):
    manifests = [ANY, kueue("ClusterQueue", "q", namespaceSelector={}, resourceGroups=GROUPS)]
    return make_cluster(
        nodes=[{"name": "n", "capacity": {"cpu": 8}, "devices": {GPU: {"count": 2, "attributes": {"numa": [0, 1]}}}}],
        manifests=[*manifests, kueue("LocalQueue", "q", clusterQueue="q")],
        kueue={"resources": {"deviceClassMappings": [MAPPING]}},
    )


def asking(name, parallelism=1, **source):
    return queued(name, "q", template=claiming(name, **source or {"made_from": "t"}), parallelism=parallelism)


def test_jobs_are_admitted_while_their_devices_fit_the_quota(queues):
    queues.add(template("t", exactly(count=2)))
    assert running(queues, asking("a"), asking("b", parallelism=2), asking("c")) == ["a", "c"]
    (assigned,) = queues.list(WORKLOADS)[0]["status"]["admission"]["podSetAssignments"]
    assert assigned["resourceUsage"] == {"example.com/gpus": "2"}


@pytest.mark.parametrize(
    ("request_", "source", "cause"),
    [
        (exactly(deviceClassName="other"), {}, "DeviceClass other is not mapped"),
        (exactly(allocationMode="All"), {}, "AllocationMode 'All' is not supported"),
        ({"name": "r", "firstAvailable": [{"name": "a", "deviceClassName": GPU}]}, {}, "FirstAvailable"),
        (exactly(count=2, selectors=selectors(f"device.attributes['{GPU}'].numa == 0")), {}, "1 device(s) match"),
        (exactly(), {"shared": "c"}, "does not support use of resource claims"),
    ],
)
def test_claims_that_cannot_be_counted_make_a_workload_inadmissible(queues, request_, source, cause):
    queues.add(template("t", request_))
    assert running(queues, asking("a", **source)) == []
    condition = condition_of(queues.list(WORKLOADS)[0], "QuotaReserved")
    assert condition["reason"] == "Misconfigured" and cause in condition["message"]


def test_a_workload_is_admitted_once_its_template_exists(queues):
    assert running(queues, asking("a")) == []
    assert running(queues, template("t")) == ["a"]


def test_a_class_has_one_mapping(make_cluster):
    with pytest.raises(InputError, match=r"mapped to example\.com/gpus already"):
        make_cluster(kueue={"resources": {"deviceClassMappings": [MAPPING, MAPPING | {"name": "other"}]}})
