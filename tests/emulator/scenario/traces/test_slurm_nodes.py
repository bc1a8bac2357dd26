import re

import pytest

import emulator
from emulator.runtime.loading import load_scenario
from emulator.scenario.traces.slurm_words import parse_constraint, parse_hosts

NODES = """\
NodeName=DEFAULT Sockets=2 CoresPerSocket=2 RealMemory=8192
NodeName=CPU_[08-10] Features=ib
NodeName=gpu1 Gres=gpu:A100:2(S:0-1),fpga:1,scratch:no_consume:4G Feature=ib,big MemSpecLimit=1024
NodeName=later State=FUTURE
NodeName=broken State=DRAIN
DownNodes=CPU_08 Reason="bad disk"
"""


def site(folder, nodes):
    (folder / "nodes.conf").write_text(nodes)
    partitions = "PartitionName=all Nodes=ALL Default=YES\nPartitionName=cpu Nodes=CPU_[08-10]\n"
    (folder / "slurm.conf").write_text(f"Include nodes.conf\n{partitions}")
    return {"schedulers": [{"name": "slurm", "engine": "slurm", "config": str(folder / "slurm.conf")}]}


def test_a_scenario_without_nodes_has_those_of_its_slurm_conf(tmp_path):
    nodes = {node.name: node for node in load_scenario(site(tmp_path, NODES)).nodes}
    assert list(nodes) == ["cpu-08", "cpu-09", "cpu-10", "gpu1", "broken"]
    assert [name for name, node in nodes.items() if node.raw["spec"].get("unschedulable")] == ["cpu-08", "broken"]
    size = {"cpu": 4000, "memory": 7 * 2**30, "pods": 512, "nvidia.com/gpu": 2000, "gres/fpga": 1}
    assert nodes["gpu1"].allocatable == size
    assert {"feature.schedlab/ib", "feature.schedlab/big", "gpu-type.schedlab/a100"} <= nodes["gpu1"].labels.keys()


def test_a_logs_jobs_go_to_the_nodes_of_their_partition_features_and_resources(tmp_path):
    (tmp_path / "log").write_text(
        "JobID|Submit|ElapsedRaw|Partition|Constraints|ReqTRES\n"
        "1|0|9|all|ib&(big|huge)|cpu=1,node=1,mem=1G\n2|0|9|all||cpu=1,node=1,mem=1G,gres/fpga=1\n"
        "3|0|9|cpu||cpu=8,node=2,mem=1G\n"
    )
    result = emulator.run(site(tmp_path, NODES) | {"workloads": [{"name": "w", "trace": str(tmp_path / "log")}]})
    placed = sorted((row["job"], row["node"]) for row in result.table("pods"))
    assert placed == [("w-1", "gpu1"), ("w-2", "gpu1"), ("w-3", "cpu-09"), ("w-3", "cpu-10")]


@pytest.mark.parametrize(
    ("keys", "cpus"),
    [
        ("", 1),
        ("Procs=6", 6),
        ("Sockets=2 CoresPerSocket=8 ThreadsPerCore=2", 32),
        ("CPUs=16 Sockets=2 CoresPerSocket=8 ThreadsPerCore=2", 16),
        ("CPUs=20 Sockets=2 CoresPerSocket=8", 16),
        ("Boards=2 SocketsPerBoard=2 CoresPerSocket=3", 12),
        ("CPUs=16 ThreadsPerCore=2 CoreSpecCount=2", 12),
        ("CPUs=16 CpuSpecList=0-1,8", 13),
    ],
)
def test_a_nodes_cpus_follow_slurms_rules(keys, cpus):
    (node,) = load_scenario({"nodes": [{"config": {"NodeName": f"n {keys}"}}]}).nodes
    assert node.allocatable["cpu"] == cpus * 1000


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("n[3-1]", "NodeName: [3-1] has a range that ends before it begins"),
        ("n[1-999999999]", "NodeName: 'n[1-999999999]' has more hosts than the limit"),
        ("n Gres=gpu:a:b:c", "Gres: 'gpu:a:b:c' is not a generic resource"),
        ("n State=drian", "State: 'DRIAN' is unknown. Did you mean DRAIN?"),
        ("n,n", "NodeName: there is a node named 'n' already"),
    ],
)
def test_a_bad_node_is_named_by_its_line(tmp_path, line, message):
    with pytest.raises(emulator.InputError, match=re.escape(f"nodes.conf:1: {message}")):
        load_scenario(site(tmp_path, f"NodeName={line}\n"))


def test_lists_of_hosts_and_constraints_are_spelt_out():
    assert parse_hosts("r[1-2]n[09-10],x") == ["r1n09", "r1n10", "r2n09", "r2n10", "x"]
    assert parse_constraint("a|b&c") == [("a", "c"), ("b", "c")]
    assert parse_constraint("a|(b&c)") == [("a",), ("b", "c")]
    assert parse_constraint("[a*2&b]") is None
