"""Expected values follow TaskSchedulingReason in Volcano's pkg/scheduler/api/job_info.go."""

import pytest

from apiserver.model.kinds import PODS
from apiserver.model.objects import condition_of

CONFIG = {"actions": "allocate", "tiers": [{"plugins": [{"name": "gang"}, {"name": "predicates"}]}]}


@pytest.mark.parametrize(("nodes", "reasons"), [(0, 3 * [""]), (2, ["Schedulable", "Schedulable", "Unschedulable"])])
def test_an_autoscaler_completes_a_gang_only_if_no_member_fits(make_cluster, nodes, reasons):
    cluster = make_cluster(
        nodes=[
            {"name": "n", "count": nodes, "capacity": {"cpu": 1, "memory": "1Gi"}, "autoscale": {"min": 0, "max": 9}}
        ],
        schedulers=[{"name": "volcano", "engine": "volcano", "config": CONFIG}],
        workloads=[{"name": "w", "tasks": 3, "gang": True, "requests": {"cpu": 1}}],
    )
    cluster.advance("3m")
    assert sorted(condition_of(each, "PodScheduled").get("reason", "") for each in cluster.list(PODS)) == reasons
