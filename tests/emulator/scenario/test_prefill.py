import pytest

import emulator
from apiserver.model.input.fields import InputError


def limit_range(**limits):
    spec = {"limits": [{"type": "Container", **limits}]}
    return {"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "limits"}, "spec": spec}


SANDBOX = {
    "apiVersion": "node.k8s.io/v1",
    "kind": "RuntimeClass",
    "metadata": {"name": "sandbox"},
    "handler": "sandbox",
    "overhead": {"podFixed": {"cpu": "1500m"}},
}
HUNGRY_INIT = {"initContainers": [{"name": "init", "image": "schedlab/task", "resources": {"limits": {"cpu": 2}}}]}

# Each pod needs a whole node, though its workload does not ask for one.
WHOLE_NODE = {
    "a limit": ({"limits": {"cpu": 2}}, []),
    "an init container's limit": ({"template": {"spec": HUNGRY_INIT}}, []),
    "a LimitRange": ({}, [limit_range(defaultRequest={"cpu": 2})]),
    "an overhead": ({"requests": {"cpu": "500m"}, "template": {"spec": {"runtimeClassName": "sandbox"}}}, [SANDBOX]),
}


def prefilled(workload, manifests):
    return {
        "duration": "1s",
        "nodes": [{"name": "node", "count": 10, "capacity": {"cpu": 2, "memory": "4Gi"}}],
        "workloads": [{"name": "old", "prefill": True, **workload}],
        "manifests": manifests,
    }


@pytest.mark.parametrize("case", WHOLE_NODE)
def test_prefill_makes_room_for_pods_as_they_are_admitted(case):
    workload, manifests = WHOLE_NODE[case]
    assert emulator.run(prefilled(workload | {"tasks": 10}, manifests)).utilization.cpu == 1
    with pytest.raises(InputError, match="the nodes are full after 10 of its pods"):
        emulator.run(prefilled(workload | {"tasks": 11}, manifests))


def test_prefill_that_admission_refuses_is_bad_input():
    with pytest.raises(InputError, match=r"workloads\.old: .*maximum cpu usage per Container is 1"):
        emulator.run(prefilled({"limits": {"cpu": 2}}, [limit_range(max={"cpu": 1})]))


def test_prefill_keeps_required_anti_affinity():
    term = {"labelSelector": {"matchLabels": {"app": "x"}}, "topologyKey": "kubernetes.io/hostname"}
    affinity = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    apart = {"template": {"metadata": {"labels": {"app": "x"}}, "spec": {"affinity": affinity}}}
    assert len({row["node"] for row in emulator.run(prefilled(apart | {"tasks": 10}, [])).table("pods")}) == 10
    with pytest.raises(InputError, match="after 10 of its pods"):
        emulator.run(prefilled(apart | {"tasks": 11}, []))


def test_prefill_stays_on_the_node_that_it_names():
    result = emulator.run(prefilled({"tasks": 5, "template": {"spec": {"nodeName": "node-3"}}}, []))
    assert [row["node"] for row in result.table("pods")] == ["node-3"] * 5


@pytest.mark.parametrize("tag", [{"schedlab/time-limit": "5m"}, {"schedlab/queue": "long"}])
def test_what_only_a_scheduler_would_read_is_warned_of(tag):
    with pytest.warns(emulator.InputWarning, match="has no effect on a prefill, which belongs to no scheduler"):
        emulator.run(prefilled({"template": {"metadata": {"annotations": tag}}}, []))
