import pytest

from apiserver.model import requests
from apiserver.model.input.fields import InputError
from apiserver.model.kinds import NODES, PODS
from emulator.runtime.loading import load_scenario
from tests.support.node_pods import pool, user


def test_allocatable_is_capacity_less_reservations_and_the_hard_threshold(make_cluster):
    kubelet = {
        "kubeReserved": {"cpu": 1, "memory": "2Gi", "ephemeral-storage": "1Gi"},
        "systemReserved": {"cpu": "500m", "memory": "1Gi", "ephemeral-storage": "1Gi"},
        "evictionHard": {"memory.available": "500Mi", "nodefs.available": "10%"},
        "maxPods": 30,
    }
    cluster = make_cluster(nodes=pool(16, "32Gi", {"ephemeral-storage": "100Gi"}, kubelet=kubelet))
    status = cluster.get(NODES, "n-0")["status"]
    assert status["allocatable"] == {"cpu": "14500m", "memory": "29196Mi", "ephemeral-storage": "88Gi", "pods": "30"}
    assert status["capacity"]["memory"] == "32Gi"


def test_without_reservations_all_capacity_is_allocatable(make_cluster):
    status = make_cluster(nodes=pool(kubelet={"podsPerCore": 5})).get(NODES, "n-0")["status"]
    assert status["allocatable"] == status["capacity"] == {"cpu": "4", "memory": "4Gi", "pods": "20"}


@pytest.mark.parametrize(
    ("kubelet", "error"),
    [
        ({"maxpods": 3}, "Did you mean maxPods"),
        ({"evictionHard": {"memory.availble": "1Gi"}}, "Did you mean memory.available"),
        ({"evictionHard": {"memory.available": "120%"}}, "more than 100%"),
        ({"evictionSoft": {"memory.available": "1Gi"}}, "needs its evictionSoftGracePeriod"),
        ({"kubeReserved": {"memory": "5Gi"}}, "reserves more memory"),
        ({"cpuCFSQuotaPeriod": "2s"}, "must be from 0.001s to 1s"),
        ({"memorySwap": {"swapBehavior": "Unlimited"}}, "is unknown"),
    ],
)
def test_a_bad_kubelet_setting_is_named(kubelet, error):
    with pytest.raises(InputError, match=f"nodes.n.kubelet.*{error}"):
        load_scenario({"nodes": pool(kubelet=kubelet)})


def test_an_upstream_field_without_effect_is_accepted_with_a_warning():
    (warning,) = load_scenario({"nodes": pool(kubelet={"cgroupDriver": "systemd"})}).warnings
    assert "kubelet.cgroupDriver" in warning


@pytest.mark.parametrize(
    ("key", "value"),
    [
        *(("cpu", "lots"), ("cpu", "-1"), ("cpu", ""), ("memory", "100m"), ("memory", "60s=1Gi,0s=2Gi")),
        *(("memory", "0s=1Gi,2Gi"), ("page-cache", "x=1Gi"), ("disk", "0s="), ("work", "soon"), ("threads", "0")),
        *(("threads", "1.5"), ("burst", "200ms"), ("burst", "200ms/0s"), ("shared-cpu", "0s=nan"), ("duration", "-1s")),
        *(("exit-code", "256"), ("memory.nobody", "1Gi"), ("memory.main", "much"), ("inodes", "a"), ("shutdown", "a")),
    ],
)
def test_a_malformed_annotation_is_refused_by_name(cluster, key, value):
    reply = cluster.send(requests.create(PODS, user("a", does={key: value})))
    assert reply.code == 422
    assert f"metadata.annotations[schedlab/{key}]" in reply.body["message"]


@pytest.mark.parametrize(
    "keys", [{"labels": {"a b": "c"}}, {"labels": {"a": "c d"}}, {"zones": ["a/b"]}, {"taints": ["a b=c:NoSchedule"]}]
)
def test_a_pool_that_the_api_server_would_refuse_is_refused_with_its_place(keys):
    with pytest.raises(InputError, match=f"nodes.n.{next(iter(keys))}"):
        load_scenario({"nodes": pool(**keys)})
