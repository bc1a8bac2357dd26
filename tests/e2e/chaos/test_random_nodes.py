"""Invariants of one small node under random pods, edits and outages."""

import os
from random import Random

import pytest

from apiserver.model import requests
from apiserver.model.kinds import NODES, PODS
from apiserver.model.use import NODE_METRICS
from tests.support.node_pods import GI, MI, container, pool, user

SEEDS = int(os.environ.get("NODE_SEEDS", "25"))
KUBELETS = [
    {},
    {"featureGates": {"MemoryQoS": True}, "memorySwap": {"swapBehavior": "LimitedSwap"}},
    {"evictionSoft": {"memory.available": "30%"}, "evictionSoftGracePeriod": {"memory.available": "20s"}},
    {"systemReserved": {"cpu": "500m", "memory": "512Mi"}, "cpuCFSQuotaPeriod": "20ms"},
]


def curve(random, most, unit):
    times = sorted(random.randrange(120) for _ in range(random.randint(1, 4)))
    return ",".join(f"{time}s={random.randrange(most)}{unit}" for time in times)


def annotations(random):
    every = {
        **{key: curve(random, 3000, "m") for key in ("cpu", "shared-cpu")},
        **{key: curve(random, 2500, "Mi") for key in ("memory", "page-cache", "disk")},
        **{key: random.randrange(60) for key in ("duration", "work", "shutdown")},
        "threads": random.randint(1, 8),
        "burst": f"{random.randint(1, 400)}ms/{random.choice([70, 250, 1000])}ms",
        "exit-code": random.randrange(2),
        "image-size": "200Mi",
        "suspended": "true",
    }
    return {key: value for key, value in every.items() if random.random() < (0.05 if key == "suspended" else 0.25)}


def sizes(random, limited):
    asked = {"cpu": f"{random.randint(1, 15)}00m", "memory": f"{random.randint(1, 9)}00Mi"}
    return asked, {"cpu": random.choice([2, "1500m"]), "memory": f"{random.randint(10, 20)}00Mi"} if limited else None


def random_pod(random, name):
    main = container("main", *sizes(random, random.random() < 0.5)) if random.random() < 0.8 else container()
    spec = {"restartPolicy": random.choice(["Always", "OnFailure", "Never"]), "containers": [main]}
    if random.random() < 0.3:
        spec["initContainers"] = [container("side", restartPolicy="Always"), container("init", args=["sleep", "3"])]
    if random.random() < 0.15:
        spec["priorityClassName"] = "system-node-critical"
    return user(name, does=annotations(random) if random.random() < 0.7 else {}, **spec)


def random_request(random, cluster):
    pods, choice = cluster.list(PODS), random.random()
    if choice < 0.4 or not pods:
        return requests.create(PODS, random_pod(random, f"p{random.getrandbits(32)}"))
    pod = random.choice(pods)
    main = pod["spec"]["containers"][0]
    if choice < 0.55:
        return requests.delete(PODS, pod, random.choice([None, 0, 5]))
    if choice < 0.75:
        resources = container("main", *sizes(random, "limits" in main.get("resources", {})))["resources"]
        return requests.patch(PODS, pod, {"spec": {"containers": [{**main, "resources": resources}]}}, "resize")
    if choice < 0.85:
        changed = {"schedlab/suspended": None, **user("", does=annotations(random))["metadata"]["annotations"]}
        return requests.patch(PODS, pod, {"metadata": {"annotations": changed}})
    fault = random.choice([None, None, None, "silent", "kubelet-down", "node-down"])
    return requests.patch(NODES, cluster.get(NODES, "n-0"), {"metadata": {"annotations": {"schedlab/fault": fault}}})


@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_node_never_gives_out_more_than_it_has_and_lets_every_deleted_pod_go(make_cluster, seed):
    random = Random(seed)
    cluster = make_cluster(nodes=pool(more={"ephemeral-storage": "6Gi"}, swap="1Gi", kubelet=random.choice(KUBELETS)))
    for _ in range(40):
        cluster.send(random_request(random, cluster))
        cluster.advance(random.choice([0, 0.001, 1, 7, 30]))
        for node in cluster.call("list", NODE_METRICS)["items"]:
            assert int(node["usage"]["cpu"][:-1]) <= 4e9 + 1000
            assert int(node["usage"]["memory"][:-2]) * 1024 <= 4 * GI + MI
    cluster.send(
        requests.patch(NODES, cluster.get(NODES, "n-0"), {"metadata": {"annotations": {"schedlab/fault": None}}})
    )
    for pod in cluster.list(PODS):
        cluster.send(requests.delete(PODS, pod))
    cluster.advance("10m")
    result = cluster.result()
    assert (cluster.list(PODS), result.invariants["violations"]) == ([], [])
    assert sum(int(row["usage_usec"]) for row in result.table("containers")) <= 4e6 * cluster.now
    assert cluster.virtual.loop.idle()
