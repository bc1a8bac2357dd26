import pytest

from apiserver.model import requests
from apiserver.model.kinds import NODES
from tests.support.node_pods import MI, container, finished_at, pool, row, state, user

MOUNT = {"volumeMounts": [{"name": "v", "mountPath": "/v"}]}
HALF_A_GI = {"memory": "512Mi"}


@pytest.fixture
def cluster(make_cluster):
    return make_cluster(nodes=pool(more={"ephemeral-storage": "100Gi"}))


def writer(name, does, limits=None, restart="Never", **empty_dir):
    """Return a pod that writes to an emptyDir. The pod has an init container if `does` names one."""
    init = [container("init", None, limits, **MOUNT)] if "disk.init" in does else []
    containers, volumes = [container("main", None, limits, **MOUNT)], [{"name": "v", "emptyDir": empty_dir}]
    return user(name, does=does, containers=containers, initContainers=init, volumes=volumes, restartPolicy=restart)


def test_what_an_init_container_wrote_counts_against_the_volume_and_the_pod(cluster):
    cluster.add(
        writer("slow", {"disk.init": "5Gi", "duration.init": 3}, sizeLimit="1Gi"),
        writer("instant", {"disk.init": "5Gi"}, sizeLimit="1Gi"),
        writer("sum", {"disk.init": "600Mi", "disk": "0s=0,100s=1000Mi"}, sizeLimit="1Gi"),  # full at 42.4 s
        writer("pod", {"disk.init": "5Gi", "disk": 0}, {"ephemeral-storage": "1Gi"}),
        writer("tidy", {"disk.init": "0s=5Gi,3s=0", "duration.init": 3}, sizeLimit="1Gi"),
    )
    cluster.advance("2m")
    assert finished_at(cluster) == {"slow": 10, "instant": 10, "pod": 10, "sum": 51}  # passes at 10, 11, 21, …
    assert cluster.status("slow")["message"] == 'Usage of EmptyDir volume "v" exceeds the limit "1Gi". '


@pytest.mark.parametrize(("does", "medium"), [("95Gi", ""), ("4000Mi", "Memory")])
def test_files_that_were_left_behind_put_the_node_under_pressure(cluster, does, medium):
    cluster.add(writer("a", {"disk.init": does, "duration.init": 3}, medium=medium))
    cluster.advance("1m")
    resource = "memory" if medium else "ephemeral-storage"
    assert cluster.status("a")["message"].startswith(f"The node was low on resource: {resource}.")


def test_a_restarted_container_finds_its_files_and_writes_over_them(cluster):
    cluster.add(
        writer("over", {"disk": "0s=0,7s=0,8s=2Gi", "duration": 8}, restart="Always", sizeLimit="1Gi"),
        writer("within", {"disk": "600Mi", "duration": 8}, restart="Always", sizeLimit="1Gi"),
    )
    cluster.advance("2m")
    assert finished_at(cluster) == {"over": 10}


def test_files_in_memory_count_against_the_memory_limit_up_to_the_volumes_size(cluster):
    does = {"disk": "0s=0,100s=2Gi", "memory": "100Mi"}
    cluster.add(
        writer("killed", does, HALF_A_GI, medium="Memory", sizeLimit="4Gi"),  # 412Mi at 20.48Mi a second
        writer("full", does, HALF_A_GI, medium="Memory", sizeLimit="200Mi"),
        writer(
            "left", {"disk.init": "400Mi", "memory.init": 0, "memory": "0s=0,512s=512Mi"}, HALF_A_GI, medium="Memory"
        ),
    )
    cluster.advance("5m")
    assert finished_at(cluster) == {"killed": 20.1, "left": 112}
    assert {state(cluster, name)["state"]["terminated"]["reason"] for name in ("killed", "left")} == {"OOMKilled"}
    assert [row(cluster, name)["memory_peak"] / MI for name in ("killed", "full")] == pytest.approx([512, 300], 1e-3)
    assert cluster.result()["usage"]["ephemeral-storage"] == 0


def test_a_reboot_empties_a_volume_in_memory(cluster):
    does = {"disk": "0s=0,100s=0,100s=400Mi", "memory": "0s=200Mi,50s=200Mi,50s=0"}  # both at once would not fit
    cluster.add(writer("a", does, HALF_A_GI, "Always", medium="Memory"))
    cluster.advance("2m")
    for fault in ("node-down", None):
        change = {"metadata": {"annotations": {"schedlab/fault": fault}}}
        cluster.send(requests.patch(NODES, cluster.get(NODES, "n-0"), change)).result()
        cluster.advance("10s")
    assert (state(cluster, "a")["restartCount"], cluster.events("OOMKilling")) == (1, [])


def test_files_do_not_go_to_shared_memory(cluster):
    trainer = writer("a", {"disk": "2Gi"}, HALF_A_GI, medium="Memory")
    trainer["spec"]["containers"][0]["volumeMounts"] = [{"name": "v", "mountPath": "/dev/shm"}]
    cluster.add(trainer)
    cluster.advance("1m")
    assert cluster.status("a")["phase"] == "Running"
