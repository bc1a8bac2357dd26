"""Whole runs in which pods share GPUs."""

import json
from collections import Counter
from contextlib import closing
from random import Random

import pytest
import yaml

import emulator
from apiserver.model.emulation.node_fault import FAULT, KUBELET_DOWN
from apiserver.model.input.fields import InputError
from apiserver.model.kinds import NODES, PODS
from apiserver.model.requests import Request
from tests.support.builders import node
from tests.support.capacity import counted
from tests.support.cluster import Cluster
from tests.support.commands import schedlab

GPU, MILLI, DEVICES = "nvidia.com/gpu", "schedlab/gpu-milli", "schedlab/gpu-devices"
ENGINES = ["kube", "omega", "volcano", "slurm", "lsf", "yarn"]
MODELS = ["monolithic", "partitioned", "two-level", "shared-state", "unchecked-binding"]


def pool(gpus, count=1, **more):
    return {"name": "n", "count": count, "capacity": {"cpu": 64, "memory": "256Gi", GPU: gpus}, **more}


def asking(name, gpus, **more):
    return {"name": name, "requests": {"cpu": 1, "memory": "1Gi", GPU: gpus}, **more}


def pod(name, limits, annotations=None, **spec):
    containers = [{"name": "main", "image": "task", "resources": {"limits": limits}}]
    metadata = {"name": name, "annotations": annotations or {}}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": containers, **spec}}


def run(**scenario):
    result = emulator.run({"duration": "100s", **scenario})
    assert result.invariants.violations == []
    return result


def running(result):
    """Return the devices of each running pod, by its workload or name."""
    found = {}
    for each in result.objects():
        if each["kind"] == "Pod" and each["status"]["phase"] == "Running":
            metadata = each["metadata"]
            name = metadata.get("labels", {}).get("schedlab/workload", metadata["name"])
            found[name] = sorted([*found.get(name, ()), metadata["annotations"][DEVICES]])
    return found


def test_four_quarters_of_the_trace_share_one_gpu(tmp_path):
    rows = "".join(f"pod-{index},1000,1024,1,250\n" for index in range(5))
    (tmp_path / "pods.csv").write_text("name,cpu_milli,memory_mib,num_gpu,gpu_milli\n" + rows)
    result = run(nodes=[pool(1)], workloads=[{"name": "w", "trace": str(tmp_path / "pods.csv")}])
    assert (running(result), result.pods.pending) == ({"w": ["0:250"] * 4}, 1)


def test_a_quarter_counts_as_a_quarter():
    result = run(nodes=[pool(1)], workloads=[asking("w", 0.25)])
    assert [result.utilization[GPU], result.usage[GPU]] == pytest.approx([0.25, 0.25], abs=0.001)


def test_yarn_gives_each_container_a_device_with_room():
    result = run(nodes=[pool(3)], schedulers=[{"name": "s", "engine": "yarn"}], workloads=[asking("w", 0.6, tasks=5)])
    assert (running(result), result.conflicts.rate) == ({"w": ["0:600", "1:600", "2:600"]}, 0)


@pytest.mark.parametrize("engine", ENGINES[:-1])  # YARN's limit on masters would hold most of these jobs back
def test_remainders_on_different_gpus_do_not_add_up(engine):
    workloads = [
        asking("large", 0.6, jobs=3),
        asking("small", 0.1, start="20s"),
        asking("half", 0.5, start="70s"),
        asking("whole", 1, start="70s"),
    ]
    result = run(nodes=[pool(3)], schedulers=[{"name": "s", "engine": engine}], workloads=workloads)
    assert running(result) == {"large": ["0:600", "1:600", "2:600"], "small": ["0:100"]}
    assert (result.pods.pending, result.conflicts.rate) == (2, 0)


@pytest.mark.parametrize("engine", ["kube", "omega"])
def test_preemption_frees_one_device_and_not_a_total(engine):
    high = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "high"}, "value": 9}
    urgent = asking("urgent", 1, start="10s", template={"spec": {"priorityClassName": "high"}})
    result = run(
        nodes=[pool(3)],
        concurrency={"model": "shared-state"},
        schedulers=[{"name": "s", "engine": engine}],
        manifests=[high],
        workloads=[asking("low", 0.6, jobs=3, **{"as": "Pod"}), urgent],
    )
    assert (len(running(result)["low"]), len(running(result)["urgent"]), result.conflicts.rate) == (2, 1, 0)


def test_the_prefill_and_pods_with_a_node_name_take_devices():
    pinned = [pod(name, {MILLI: 600}, nodeName="n-0") for name in "abcd"]
    result = run(nodes=[pool(3)], manifests=pinned)
    assert running(result) == {"a": ["0:600"], "b": ["1:600"], "c": ["2:600"]}
    assert [row["reason"] for row in result.table("pods") if row["name"] == "d"] == ["UnexpectedAdmissionError"]
    assert running(run(nodes=[pool(2)], workloads=[asking("w", 0.6, jobs=2, prefill=True)]))["w"] == ["0:600", "1:600"]
    with pytest.raises(InputError, match="the nodes are full after 3 of its pods"):
        run(nodes=[pool(3)], workloads=[asking("w", 0.6, jobs=4, prefill=True)])


def race(model, gpus):
    schedulers = [{"name": name, "thinkTime": {"job": think}} for name, think in (("a", "1s"), ("b", "2s"))]
    workloads = [asking(name, gpus, scheduler=name) for name in "ab"]
    nodes = [pool(2, count=2 if model == "partitioned" else 1)]
    return run(nodes=nodes, concurrency={"model": model}, schedulers=schedulers, workloads=workloads)


@pytest.mark.parametrize(("model", "kinds"), list(zip(MODELS, [[], [], [], ["atCommit"], ["atKubelet"]], strict=True)))
def test_two_schedulers_that_pick_one_device_clash_where_their_model_says(model, kinds):
    result = race(model, 0.6)
    rows = [(row["kind"], row["device"], row["scheduler"], row["winner"]) for row in result.table("conflicts")]
    assert rows == [(kind, "gpu-0", "b", "a") for kind in kinds]
    assert result.pods.running == 2


@pytest.mark.parametrize("model", MODELS[3:])
def test_whole_gpus_are_interchangeable(model):
    result = race(model, 1)
    assert (running(result), result.conflicts.rate) == ({"a": ["0:1000"], "b": ["1:1000"]}, 0)


def test_a_failed_gpu_ends_only_its_own_pods_and_takes_none_until_it_is_back():
    result = run(
        nodes=[pool(2)],
        workloads=[asking("w", 0.5, jobs=4)],
        timeline=[{"at": "10s", "kill": "gpu/n-0/0", "for": "50s"}],
        expect=[
            "at 55s: pods.running == 2",
            f'at 55s: node/n-0.status.allocatable[{GPU}] == "1"',
            f'at 55s: node/n-0.status.capacity[{GPU}] == "2"',
            f'node/n-0.status.allocatable[{GPU}] == "2"',
        ],
    )
    assert [each for each in result.expect if not each["held"]] == []
    assert Counter(row["reason"] for row in result.table("pods")) == {"DeviceFailed": 2, "": 4}
    assert running(result)["w"] == ["0:500", "0:500", "1:500", "1:500"]


@pytest.mark.parametrize(
    ("fault", "error"),
    [
        ({"kill": "gpu/n-0"}, "Write gpu/NODE/INDEX"),
        ({"kill": "gpu/n-0/2"}, "there is no gpu 'n-0/2'"),
        ({"pause": "gpu/n-0/0"}, "not gpu"),
    ],
)
def test_a_fault_on_no_gpu_is_refused(fault, error):
    with pytest.raises(InputError, match=error):
        run(nodes=[pool(2)], timeline=[{"at": "1s", **fault}])


def test_gpu_memory_is_a_share_of_the_device_that_the_pod_gets():
    manifests = [pod(name, {GPU: 1, "nvidia.com/gpumem": 8192}) for name in "abcd"]
    result = run(nodes=[pool(1, labels={"nvidia.com/gpu.memory": "24576"})], manifests=manifests)
    assert list(running(result).values()) == [["0:333"]] * 3
    assert result.utilization[GPU] == pytest.approx(0.999, abs=0.001)
    assert "16384 MiB is assumed" in " ".join(run(nodes=[pool(1)], manifests=manifests).notes)


def test_a_dumped_hami_pod_keeps_its_device():
    devices = [{"id": f"GPU-{index}", "count": 10, "devmem": 16000, "health": True} for index in range(2)]
    sizes = {key: {"cpu": "8", "memory": "8Gi", "pods": "110", GPU: "20"} for key in ("capacity", "allocatable")}
    metadata = {"name": "n", "annotations": {"hami.io/node-nvidia-register": json.dumps(devices)}}
    allocated = {"hami.io/vgpu-devices-allocated": "GPU-1,NVIDIA,4000,0:;"}
    manifests = [
        {"apiVersion": "v1", "kind": "Node", "metadata": metadata, "status": sizes},
        pod("old", {GPU: 1, "nvidia.com/gpumem": 4000}, allocated, nodeName="n"),
        *(pod(name, {GPU: 1}) for name in "ab"),
    ]
    assert running(run(manifests=manifests)) == {"old": ["1:250"], "a": ["0:1000"]}


def test_a_resource_quota_counts_shares():
    quota = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "q"}}
    quota["spec"] = {"hard": {f"requests.{GPU}": 1}}
    assert run(nodes=[pool(4)], manifests=[quota], workloads=[asking("w", 0.25, jobs=6)]).pods.running == 4


@pytest.mark.parametrize(("resource", "quota", "admitted"), [(GPU, 1, 4), (MILLI, 500, 2)])
def test_kueue_counts_shares_in_the_terms_of_its_quota(resource, quota, admitted):
    def kueue(kind, **spec):
        return {"apiVersion": "kueue.x-k8s.io/v1beta2", "kind": kind, "metadata": {"name": "q"}, "spec": spec}

    flavor = {"name": "q", "resources": [{"name": resource, "nominalQuota": quota}]}
    groups = [{"coveredResources": [resource], "flavors": [flavor]}]
    manifests = [
        kueue("ResourceFlavor"),
        kueue("ClusterQueue", namespaceSelector={}, resourceGroups=groups),
        kueue("LocalQueue", clusterQueue="q"),
    ]
    template = {"metadata": {"labels": {"kueue.x-k8s.io/queue-name": "q"}}}
    workload = {"name": "w", "jobs": 6, "requests": {GPU: 0.25}, "template": template}
    assert run(nodes=[pool(4)], manifests=manifests, workloads=[workload]).pods.running == admitted


def test_the_cluster_autoscaler_adds_a_node_for_a_share_that_fits_no_device():
    result = run(duration="10m", nodes=[pool(2, autoscale={"max": 5})], workloads=[asking("w", 0.6, jobs=3)])
    assert sorted(Counter(row["node"] for row in result.table("pods")).values()) == [1, 2]
    assert result.pods.running == 3


def test_karpenter_buys_devices_and_not_a_total():
    spec = {"requirements": [], "nodeClassRef": {"group": "example.com", "kind": "Class", "name": "any"}}
    node_pool = {"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": "p"}}
    manifests = [node_pool | {"spec": {"template": {"spec": spec}}}]
    result = run(duration="10m", manifests=manifests, workloads=[asking("w", 0.6, jobs=6)])
    nodes = [each for each in result.objects() if each["kind"] == "Node"]
    assert result.pods.running == 6
    assert len({each["metadata"]["creationTimestamp"] for each in nodes}) == 1  # the first plan was enough


def random_scenario(seed):
    random = Random(seed)
    model, names = MODELS[seed % len(MODELS)], ["a", "b"]
    faults = [
        {"kill": "gpu/random", "count": 2},
        {"kill": "kubelet/random"},
        {"kill": "node/random"},
        {"partition": "node/random"},
        {"shrink": "node/random", "to": {GPU: 2}},
        {"kill": "scheduler/random"},
        {"kill": "apiserver"},
        {"delay": "scheduler/random", "by": "2s", "only": "watches"},
    ]
    requests = [
        {GPU: {"choice": [0.2, 0.3, 0.5, 0.7, 1, 2]}},
        {GPU: {"uniform": [0.1, 0.9]}},
        {GPU: {"choice": [1, 2]}, "nvidia.com/gpumem": {"choice": [3000, 9000]}},
    ]
    workloads = [
        {"name": name, "scheduler": name, "jobs": 8, "tasks": {"uniform": [1, 2]}, "requests": random.choice(requests)}
        | {"arrivals": {"exponential": "2s"}, "duration": {"exponential": "15s"}}
        for name in names
    ]
    timeline = [
        {"at": f"{random.uniform(1, 25):.3f}s", "for": f"{random.uniform(1, 10):.3f}s", **fault}
        for fault in random.sample(faults, 3 if seed % 4 else 0)
    ]
    return {
        "seed": seed,
        "concurrency": {"model": model},
        "nodes": [pool(4, count=2, labels={"nvidia.com/gpu.memory": "12000"})],
        "schedulers": [{"name": n, "engine": random.choice(ENGINES), "thinkTime": {"job": "300ms"}} for n in names],
        "workloads": workloads,
        "timeline": timeline,
    }


@pytest.mark.parametrize("seed", range(10))
def test_no_device_is_overfilled_and_every_job_ends_under_any_model_and_fault(seed):
    scenario = random_scenario(seed)
    result = run(**scenario, duration="1h")
    assert (result.pods.pending, result.pods.running) == (0, 0)
    assert len({row["job"] for row in result.table("pods") if row["phase"] == "Succeeded"}) == 16
    if not scenario["timeline"]:
        where = {"shared-state": {"atCommit"}, "unchecked-binding": {"atKubelet"}}.get(result.model, set())
        assert {row["kind"] for row in result.table("conflicts")} <= where


def bind(cluster, name, devices=None):
    metadata = {"name": name, "annotations": {DEVICES: devices} if devices else {}}
    cluster.send(Request("create", PODS, "default", name, {"metadata": metadata, "target": {"name": "n"}}, "binding"))
    cluster.advance("1s")
    return cluster.get(PODS, name)


def test_an_external_scheduler_may_name_a_device_or_leave_the_choice():
    with closing(Cluster()) as cluster:
        cluster.add(node("n", gpu=3), *(pod(name, {MILLI: 600}, schedulerName="other") for name in "abcde"))
        bound = [bind(cluster, *each) for each in (("a", "1"), ("b",), ("c", "1"), ("d",), ("e",))]
    assert [(each["status"]["phase"], each["metadata"].get("annotations", {}).get(DEVICES)) for each in bound] == [
        *(("Running", "1:600"), ("Running", "0:600"), ("Failed", "1:600"), ("Running", "2:600"), ("Failed", None))
    ]


def test_the_invariant_checker_sees_an_overfull_device_on_a_node_with_room():
    with closing(Cluster()) as cluster:
        cluster.add(node("n", gpu=2), pod("a", {MILLI: 600}, nodeName="n"))
        cluster.advance("1s")
        cluster.send(Request("patch", NODES, "", "n", {"metadata": {"annotations": {FAULT: KUBELET_DOWN}}}))
        cluster.add(pod("b", {MILLI: 600}, {DEVICES: "0"}, nodeName="n"))
        cluster.send(Request("patch", PODS, "default", "b", {"status": {"phase": "Running"}}, "status"))
        (violation,) = cluster.result()["invariants"]["violations"]
    assert violation.endswith("admitting pod default/b took gpu-0 of node n to 1200 thousandths")


def test_capacity_and_explain_go_by_device(tmp_path):
    cluster = [node("n1", gpu=2), *(pod(name, {MILLI: 700}, nodeName="n1") for name in "ab")]
    assert counted(tmp_path, cluster, pod("new", {MILLI: 200}))["fits"] == 2
    (dump := tmp_path / "all.yaml").write_text(yaml.safe_dump_all([*cluster, pod("half", {MILLI: 500})]))
    said = " ".join(schedlab("explain", "half", "-f", dump).stdout.split())
    assert "had enough nvidia.com/gpu in all, but not on single devices" in said
    assert "lower its share of a GPU from 500 to 300 thousandths" in said


def test_a_score_plugin_chooses_the_device(tmp_path):
    (plugin := tmp_path / "last.py").write_text(
        "from schedulers.engines.kube.api import Score\n"
        "class Last(Score):\n"
        "    def score(self, cycle, node): return 0\n"
        "    def choose_gpus(self, cycle, node, free): return [len(free) - 1]\n"
    )
    config = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}
    config["profiles"] = [{"plugins": {"score": {"enabled": [{"name": f"{plugin}:Last"}]}}}]
    schedulers = [{"name": "default-scheduler", "config": config}]
    result = run(nodes=[pool(3)], schedulers=schedulers, workloads=[asking("w", 0.6, jobs=2)])
    assert running(result) == {"w": ["2:600"]}
    assert any("chose the GPUs [2] of n-0, which do not fit" in each["message"] for each in result.events())


_VOLCANO_PREEMPTS = {
    "actions": "enqueue, allocate, preempt",
    "tiers": [
        {"plugins": [{"name": "priority"}, {"name": "gang", "enablePreemptable": False}, {"name": "predicates"}]}
    ],
}
_SLURM_PREEMPTS = (
    "PreemptType=preempt/partition_prio\nPreemptMode=CANCEL\n"
    "PartitionName=low Nodes=ALL Default=YES PriorityTier=1\nPartitionName=high Nodes=ALL PriorityTier=2\n"
)


@pytest.mark.parametrize("engine", ["volcano", "slurm"])
def test_batch_preemption_empties_a_device_though_the_total_was_enough(engine, tmp_path):
    (conf := tmp_path / "slurm.conf").write_text(_SLURM_PREEMPTS)
    high = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "high"}, "value": 9}
    urgent = {"metadata": {"labels": {"schedlab/queue": "high"}}, "spec": {"priorityClassName": "high"}}
    result = run(
        nodes=[pool(3)],
        schedulers=[{"name": "s", "engine": engine, "config": str(conf) if engine == "slurm" else _VOLCANO_PREEMPTS}],
        manifests=[high],
        workloads=[asking("low", 0.6, jobs=3, **{"as": "Pod"}), asking("urgent", 1, start="10s", template=urgent)],
    )
    assert (len(running(result)["low"]), len(running(result)["urgent"]), result.conflicts.rate) == (2, 1, 0)
