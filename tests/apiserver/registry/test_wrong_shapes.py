"""The cluster must be able to run with any object that the server has accepted."""

import random
from copy import deepcopy

import pytest

from apiserver.model.kinds import kind_of
from apiserver.model.requests import Request
from emulator.addons.built_in import BUILT_IN
from tests.support.apps import SCHEDULER, app, pool
from tests.support.builders import job, node, pod
from tests.support.request_table import PREFERRED, budget, named, node_terms, spread

_ODD = (None, "", "x", "-1", 0, -1, 2**31 - 1, 2**62, 1.5, True, [], [None], [{}], {}, {"x": 1}, "2025-02-30T00:00:00Z")
_NEAR = {"weight": 1, "podAffinityTerm": {"topologyKey": "zone", "labelSelector": {"matchLabels": {"a": "b"}}}}
_RICH = {
    "affinity": node_terms({"key": "a", "operator": "DoesNotExist"}) | {"podAffinity": {PREFERRED: [_NEAR]}},
    "tolerations": [{"key": "a", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 5}],
    "initContainers": [{"name": "i", "image": "i", "command": ["sleep", "1"], "ports": [{"containerPort": 1}]}],
    "activeDeadlineSeconds": 600,
    **spread(whenUnsatisfiable="ScheduleAnyway"),
}
_OBJECTS = [
    pod("rich", cpu=1, memory="1Gi", labels={"app": "w"}, spec=_RICH),
    node("odd", spec={"taints": [{"key": "a", "effect": "NoExecute", "timeAdded": "2025-01-01T00:00:00Z"}]}),
    job("j", pod("j", duration="1h"), completions=2, activeDeadlineSeconds=900, ttlSecondsAfterFinished=5),
    *(app(kind, kind.lower()) for kind in ("Deployment", "ReplicaSet", "DaemonSet", "StatefulSet")),
    budget(minAvailable=1),
    named("v1", "ResourceQuota", "q", spec={"hard": {"pods": "60"}}),
]
_SCALE = ("replicas", "parallelism", "completions")  # a huge count is valid, and would only be slow


def _places(value, path=()):
    items = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, item in items:
        yield (*path, key)
        yield from _places(item, (*path, key))


def _spoiled(obj, draw):
    copy = holder = deepcopy(obj)
    *steps, last = draw.choice(list(_places(obj)))
    for step in steps:
        holder = holder[step]
    holder[last] = draw.choice([odd for odd in _ODD if not (last in _SCALE and odd == 2**31 - 1)])
    return copy


@pytest.mark.parametrize("seed", range(4))
def test_objects_and_statuses_with_one_odd_value_are_refused_or_harmless(make_cluster, seed):
    cluster, draw = make_cluster(nodes=[pool(2)], schedulers=SCHEDULER), random.Random(seed)
    cluster.add(*_OBJECTS)
    codes = []
    for round_ in range(120):
        cluster.advance("1s")
        resource = kind_of((given := draw.choice(_OBJECTS))["apiVersion"], given["kind"], BUILT_IN.kinds).resource
        for stored in draw.sample(present := cluster.list(resource), min(1, len(present))):
            name, fresh = stored["metadata"]["name"], {**given, "metadata": {"name": f"o{round_}"}}
            for request in (
                Request("update", resource, "default", name, _spoiled(stored, draw)),
                Request("patch", resource, "default", name, _spoiled({"status": stored["status"]}, draw), "status"),
                Request("create", resource, "default", "", _spoiled(fresh, draw)),
            ):
                codes.append(cluster.send(request).code)
    cluster.advance("20m")
    assert {200, 201, 400, 422} <= set(codes) <= {200, 201, 400, 403, 409, 422}
    assert cluster.result()
