"""Scenarios for the three gang APIs."""

from apiserver.model.apis.gang_kinds import COSCHEDULING_GROUPS, NATIVE_WORKLOADS
from apiserver.model.apis.volcano_kinds import VOLCANO_GROUPS

COSCHEDULING = {"profiles": [{"plugins": {"multiPoint": {"enabled": [{"name": "Coscheduling"}]}}}]}
READERS = {
    COSCHEDULING_GROUPS: {"config": COSCHEDULING},
    NATIVE_WORKLOADS: {},
    VOLCANO_GROUPS: {"engine": "volcano"},
}


def scenario(api, *workloads, nodes=4, model="unchecked-binding", replicas=1, **more):
    return {
        "nodes": [{"name": "node", "count": nodes, "capacity": {"cpu": 2, "memory": "8Gi"}}],
        "concurrency": {"model": model},
        "schedulers": [{"name": "default-scheduler", "replicas": replicas, **READERS[api]}],
        "workloads": [
            {"name": f"w{index}", "gang": True, "duration": "20s", "requests": {"cpu": 1}, **workload}
            for index, workload in enumerate(workloads)
        ],
        **more,
    }
