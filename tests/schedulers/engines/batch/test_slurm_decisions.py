"""Expected values are from the source of Slurm 22.05.8, or from what its sbatch and squeue answered."""

from collections import Counter

import pytest

from tests.support.batch import batch_job as job
from tests.support.batch import play, reasons, starts

ONE = "p Nodes=ALL Default=YES"
TIERS = {"PreemptType": "preempt/partition_prio", "PreemptMode": "CANCEL"}
TIERS["PartitionName"] = ["low Nodes=ALL Default=YES", "high Nodes=ALL PriorityTier=2"]


def layout(result, workload):
    """The number of the workload's pods on each node."""
    rows = (row for row in result.table("pods") if row["workload"] == workload and row["node"])
    return dict(Counter(int(row["node"][2:]) for row in rows))


def limits(qos):
    return {"AccountingStorageEnforce": "limits", "QOSName": f"normal {qos}"}


@pytest.mark.parametrize(
    ("config", "asks", "expected"),
    [
        ({}, job("x", 1, 9), {0: 1}),
        ({}, job("x", 6, 9), {0: 1, 1: 4, 2: 1}),
        ({}, job("x", 4, 9, nodes=1), {1: 4}),
        ({}, job("x", 4, 9, nodes=3), {0: 1, 1: 2, 2: 1}),
        ({}, job("x", 3, 9, nodes="1-2"), {0: 1, 1: 2}),
        ({}, job("x", 4, 9, tasks_per_node=2), {1: 2, 2: 2}),
        ({}, job("x", 1, 9, exclusive="true"), {1: 1}),
        ({"NodeName": "n-[0-9] Weight=2"}, job("x", 1, 9), {10: 1}),
        ({"NodeName": "n-1 State=DRAIN"}, job("x", 2, 9), {2: 2}),
        ({"SelectTypeParameters": "CR_CPU,CR_LLN"}, job("x", 1, 9), {1: 1}),
        ({"SchedulerParameters": "pack_serial_at_end"}, job("x", 1, 9), {10: 1}),
        ({"PartitionName": f"{ONE} MinNodes=2"}, job("x", 2, 9), {0: 1, 1: 1}),
        ({"PartitionName": f"{ONE} ExclusiveUser=YES"}, job("x", 1, 9, user="other"), {1: 1}),
    ],
)
def test_where_a_job_goes_when_the_first_node_has_one_cpu_left(config, asks, expected):
    first = job("first", 3, 99) | {"template": {"spec": {"nodeSelector": {"kubernetes.io/hostname": "n-0"}}}}
    assert layout(play("slurm", config, first, asks | {"start": 1}, nodes=11, cpu=4, duration=2), "x") == expected


@pytest.mark.parametrize(
    ("config", "memory", "at_once"),
    [
        ({}, None, 4),
        ({}, "3Gi", 2),
        ({"SelectTypeParameters": "CR_Core"}, "3Gi", 4),
        ({"SelectTypeParameters": "CR_Core_Memory"}, None, 1),
        ({"SelectTypeParameters": "CR_Core_Memory", "DefMemPerCPU": 2500}, None, 3),
        ({"SelectTypeParameters": "CR_Core_Memory", "DefMemPerNode": 4096}, None, 2),
        ({"SelectTypeParameters": "CR_Core_Memory", "MaxMemPerCPU": 1000}, "1500Mi", 2),
        ({"SelectTypeParameters": "CR_Core", "NodeName": "n-0 CoresPerSocket=2 ThreadsPerCore=2"}, None, 2),
        ({"SelectTypeParameters": "CR_Socket", "NodeName": "n-0 CoresPerSocket=4"}, None, 1),
        ({"SelectType": "select/cons_tres"}, None, 1),
        ({"SelectType": "select/linear"}, None, 1),
        ({"PartitionName": f"{ONE} MaxCPUsPerNode=3"}, None, 3),
        ({"PartitionName": f"{ONE} OverSubscribe=YES:2"}, None, 4),
        ({"PartitionName": f"{ONE} OverSubscribe=FORCE:2"}, None, 8),
        ({"PartitionName": f"{ONE} OverSubscribe=FORCE:2"}, "1500Mi", 5),
    ],
)
def test_how_many_jobs_of_one_cpu_share_a_node_of_four(config, memory, at_once):
    result = play("slurm", config, job("x", 1, 99, memory=memory) | {"jobs": 9}, nodes=1, cpu=4, duration=5)
    assert (result.pods.running, result.pods.rejected) == (at_once, 0)


@pytest.mark.parametrize("model", ["unchecked-binding", "shared-state"])
def test_an_oversubscribed_pod_holds_its_cpus_once_they_are_free(model):
    jobs = job("a", 1, 10, cpu=4), job("b", 1, 39, at=1, cpu=4)
    config, more = {"PartitionName": f"{ONE} OverSubscribe=FORCE:2"}, {"concurrency": {"model": model}, "latency": {}}
    result = play("slurm", config, *jobs, nodes=1, cpu=4, **more)
    assert (starts(result)["b"], result.utilization.cpu) == pytest.approx((1, 1), abs=0.05)


@pytest.mark.parametrize(
    ("config", "asks", "reason"),
    [
        ({"PartitionName": "p Default=YES"}, {}, "PartitionConfig"),
        ({"PartitionName": f"{ONE} State=DOWN"}, {}, "PartitionDown"),
        ({"PartitionName": f"{ONE} MaxNodes=1"}, {"nodes": 2}, "PartitionNodeLimit"),
        ({"PartitionName": f"{ONE} MaxMemPerNode=10"}, {"memory": "1Gi"}, "MaxMemPerLimit"),
        ({"PartitionName": f"{ONE} AllowAccounts=lab"}, {}, "AccountNotAllowed"),
        ({"PartitionName": f"{ONE} DenyQos=spot"}, {"qos": "spot"}, "QOSNotAllowed"),
        ({"PartitionName": "p Nodes=ALL"}, {}, "refused: No partition specified or system default partition"),
        ({"PartitionName": f"{ONE} State=INACTIVE"}, {}, "refused: Required partition not available"),
        ({"PartitionName": f"{ONE} MaxNodes=1"}, {}, "refused: Requested node configuration is not available"),
        ({"PartitionName": f"{ONE} MaxTime=1", "EnforcePartLimits": "ALL"}, {"limit": "2m"}, "refused: Requested time"),
        ({}, {"nodes": "3-2"}, "refused: schedlab/nodes: '3-2' is not a number of nodes"),
        ({}, {"licenses": "ansys"}, "refused: Invalid license specification"),
        (limits("MaxTRESPJ=cpu=1"), {}, "QOSMaxCpuPerJobLimit"),
        (limits("MaxNodes=1"), {"nodes": 2}, "QOSMaxNodePerJobLimit"),
        (limits("MinTRES=gres/gpu=1"), {}, "QOSMinGRES"),
        (limits("MaxTRESPerNode=mem=1G"), {"memory": "2Gi"}, "QOSMaxMemoryPerNode"),
        (limits("MaxTRESMins=cpu=10"), {"limit": "6m"}, "QOSMaxCpuMinutesPerJobLimit"),
        (limits("GrpCPUs=1 Flags=DenyOnLimit"), {}, "refused: QOSGrpCpuLimit"),
    ],
)
def test_why_a_job_of_two_tasks_does_not_start_on_empty_nodes(config, asks, reason):
    result = play("slurm", config, job("x", 2, 9, **asks))
    assert reason in reasons(result)["x"]
    assert result.workloads.x.abandoned == reason.startswith("refused")


@pytest.mark.parametrize(
    ("config", "running", "reason"),
    [
        (limits("MaxTRESPU=cpu=3"), 3, "QOSMaxCpuPerUserLimit"),
        (limits("MaxTRESPerUser=node=1"), 2, "QOSMaxNodePerUserLimit"),
        (limits("MaxTRESPA=mem=2G"), 2, "MaxMemoryPerAccount"),
        (limits("MaxJobsPU=1 GrpJobs=-1"), 1, "QOSMaxJobsPerUserLimit"),
        (limits("MaxSubmitPU=3"), 3, "refused: QOSMaxSubmitJobPerUserLimit"),
        (limits("GrpTRESRunMins=cpu=25"), 2, "QOSGrpCPURunMinutesLimit"),
        (limits("GrpTRES=billing=9") | {"PartitionName": f"{ONE} TRESBillingWeights=CPU=1,Mem=2G"}, 3, "QOSGrpBilling"),
        ({"Licenses": "ansys:5"}, 2, "Licenses"),
    ],
)
def test_how_many_jobs_a_limit_lets_run(config, running, reason):
    jobs = job("x", 1, 99, memory="1Gi", limit="10m", licenses="ansys:2") | {"jobs": 4}
    result = play("slurm", {"Licenses": "ansys:8"} | config, jobs, cpu=2, duration=5)
    assert (result.pods.running, reasons(result)["x"][-len(reason) :]) == (running, reason)


def test_a_closed_partition_passes_its_jobs_to_its_alternate_which_may_be_a_node_set():
    config = {"NodeName": "n-[2-3] Features=fast", "NodeSet": "quick Feature=fast"}
    config["PartitionName"] = [f"{ONE} State=DRAIN Alternate=q", "q Nodes=quick"]
    assert layout(play("slurm", config, job("x", 2, 9)), "x") == {2: 1, 3: 1}


@pytest.mark.parametrize(
    ("more", "victim"),
    [({}, "old"), ({"SchedulerParameters": "preempt_youngest_first"}, "young"), ({"PreemptExemptTime": 5}, None)],
)
def test_which_of_equal_jobs_is_preempted(more, victim):
    jobs = job("old", 1, 50), job("young", 1, 50, at=1), job("high", 1, 5, at=2, queue="high")
    result = play("slurm", TIERS | more, *jobs, nodes=1, cpu=2)
    assert [name for name in ("old", "young") if result["workloads"][name]["failed"]] == [victim] * bool(victim)


def test_the_pods_of_a_job_that_counts_its_nodes_may_differ():
    def pod(name, cpu):
        annotations = {"schedlab/job": "x", "schedlab/job-size": "3", "schedlab/nodes": "2"}
        containers = [{"name": "c", "image": "i", "resources": {"requests": {"cpu": str(cpu)}}}]
        metadata = {"name": name, "annotations": annotations}
        return {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": metadata,
            "spec": {"schedulerName": "s", "containers": containers},
        }

    result = play("slurm", None, manifests=[pod("a", 3), pod("b", 2), pod("c", 1)], cpu=8, duration=1)
    nodes = {row["name"]: row["node"] for row in result.table("pods")}
    assert nodes == {"a": "n-0", "b": "n-1", "c": "n-0"}


def test_a_scheduler_that_restarts_knows_which_nodes_are_taken_whole():
    jobs = job("whole", 1, 60, exclusive="true"), job("late", 1, 5, at=30)
    timeline = [{"at": 10, "kill": "scheduler/s/0"}]
    assert starts(play("slurm", None, *jobs, nodes=1, cpu=4, timeline=timeline))["late"] == 60
