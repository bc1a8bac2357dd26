import pytest

from apiserver.model.core.shape import container_resources
from emulator.addons.autoscaling.api.kinds import parse_vpa
from emulator.addons.autoscaling.api.recommendations import within_limit_ranges
from tests.support.apps import SCHEDULER, deployment, living, pool
from tests.support.builders import pod
from tests.support.node_pods import container

TARGET = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}


def vpa(mode):
    spec = {"targetRef": TARGET, "updatePolicy": {"updateMode": mode}}
    return {
        "apiVersion": "autoscaling.k8s.io/v1",
        "kind": "VerticalPodAutoscaler",
        "metadata": {"name": "web"},
        "spec": spec,
    }


@pytest.mark.parametrize(
    ("item", "expected"),
    [
        ({"type": "Container", "max": {"cpu": "1"}}, [250, 600]),
        ({"type": "Container", "min": {"cpu": "500m"}}, [500, 600]),
        ({"type": "Pod", "max": {"cpu": "1"}}, [150, 300]),
        ({"type": "Pod", "min": {"cpu": "2"}}, [600, 1200]),
        ({"type": "Container", "max": {"memory": "1Gi"}}, [300, 600]),
    ],
)
def test_a_recommendation_is_moved_until_requests_and_limits_pass(item, expected):
    """The limit of a is four times its request, and that of b equals it. Nothing is recommended for c."""
    containers = [container("a", {"cpu": "100m"}, {"cpu": "400m"}), container("b", {"cpu": 1}, {"cpu": 1})]
    containers.append(container("c", {"cpu": "200m" if "min" in item else "100m"}))
    capped = within_limit_ranges({"a": {"cpu": 300}, "b": {"cpu": 600}}, containers, parse_vpa(vpa("Auto")), [item])
    assert [capped[name]["cpu"] for name in "ab"] == expected


@pytest.mark.parametrize("mode", ["InPlaceOrRecreate", "Recreate"])
def test_pods_grow_to_what_the_limit_range_allows_and_then_stay(make_cluster, mode):
    item = {"type": "Container", "max": {"cpu": "800m"}, "default": {"cpu": "200m"}}
    limits = {"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "l"}, "spec": {"limits": [item]}}
    web = deployment("web", 2, pod("web", cpu="100m", metadata={"annotations": {"schedlab/cpu": "2"}}))
    cluster = make_cluster(nodes=[pool()], schedulers=SCHEDULER, manifests=[limits, web, vpa(mode)])
    cluster.advance("30m")
    settled = [each["metadata"]["uid"] for each in living(cluster)]
    cluster.advance("30m")
    assert [each["metadata"]["uid"] for each in living(cluster)] == settled
    sizes = [each["spec"]["containers"][0]["resources"] for each in living(cluster)]
    assert [(each["requests"]["cpu"], each["limits"]["cpu"]) for each in sizes] == [("400m", "800m")] * 2


@pytest.mark.parametrize("mode", ["InPlaceOrRecreate", "Recreate"])
def test_a_pod_that_declares_no_use_does_not_grow_with_each_recommendation(make_cluster, mode):
    """It is taken to use the 500m and nothing else that it was written with: 587m is that bucket plus 15%."""
    web = deployment("web", 2, pod("web", cpu="500m"))
    cluster = make_cluster(nodes=[pool()], schedulers=SCHEDULER, manifests=[web, vpa(mode)])
    cluster.advance("1h")
    sizes = [container_resources(each["spec"]["containers"][0]) for each in living(cluster)]
    assert sizes == [{"cpu": 587, "memory": 250 * 2**20}] * 2
