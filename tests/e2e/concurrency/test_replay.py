import json
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import emulator
from emulator.runtime.loading import load_scenario
from emulator.runtime.virtual.run import VirtualCluster, run_virtual
from schedulers.concurrency import MODELS
from tests.support.commands import schedlab


def compared(folder, hash_seed, *arguments):
    done = schedlab(
        *("compare", "crowded", "--set", "duration=8s", "--set", "expect=[]", "--out", folder, "-o", "json"),
        *arguments,
        PYTHONHASHSEED=hash_seed,
    )
    return {model: result | {"wallSeconds": 0} for model, result in json.loads(done.stdout).items()}


def test_the_same_seed_gives_the_same_bytes_in_other_processes_with_other_hash_seeds(tmp_path):
    first, second = compared(tmp_path / "1", "1", "--workers", 1), compared(tmp_path / "2", "2", "--workers", 5)
    assert json.dumps(first) == json.dumps(second)
    assert len({result["digest"] for result in first.values()}) == 5
    for name in ("pods.csv", "conflicts.csv", "series.csv", "events.jsonl", "objects.json", "scenario.yaml"):
        for model in MODELS:
            assert (tmp_path / "1" / model / name).read_bytes() == (tmp_path / "2" / model / name).read_bytes()
    saved = tmp_path / "1/shared-state/scenario.yaml"
    assert emulator.run(saved).digest == first["shared-state"]["digest"] != emulator.run(saved, seed=2).digest


def test_the_model_leaves_the_workload_as_it_was():
    results = emulator.compare("crowded", overrides=["duration=5s", "nodes.node.count=200", "controlPlane=unlimited"])
    submitted = [sorted((row["name"], row["created"]) for row in results[m].table("pods")) for m in MODELS[:4]]
    assert all(each == submitted[0] for each in submitted)


milliseconds = st.sampled_from([0, 1, 20, 400]).map("{}ms".format)
schedulers = st.fixed_dictionaries(
    {
        "engine": st.sampled_from(["kube", "omega"]),
        "replicas": st.integers(1, 3),
        "thinkTime": st.fixed_dictionaries({"job": milliseconds, "task": milliseconds}),
    }
)
workloads = st.fixed_dictionaries(
    {
        "scheduler": st.sampled_from(["s0", "s1"]),
        "as": st.sampled_from(["Job", "Pod"]),
        "jobs": st.integers(1, 8),
        "tasks": st.integers(1, 4),
        "arrivals": st.sampled_from([0, "10ms", {"exponential": "1s"}]),
        "duration": st.sampled_from([0, "2s", {"uniform": ["1s", "9s"]}]),
        "requests": st.fixed_dictionaries(
            {"cpu": st.sampled_from(["500m", 1, 2]), "nvidia.com/gpu": st.integers(0, 1)}
        ),
    }
)


@settings(max_examples=60)
@given(
    seed=st.integers(0, 1000),
    model=st.sampled_from(MODELS),
    checks=st.tuples(st.sampled_from(["fine", "coarse"]), st.sampled_from(["incremental", "all-or-nothing"])),
    latency=st.fixed_dictionaries({"request": milliseconds, "watch": milliseconds, "start": milliseconds}),
    pair=st.tuples(schedulers, schedulers),
    loads=st.lists(workloads, min_size=1, max_size=3),
)
def test_random_scenarios_keep_the_invariants(seed, model, checks, latency, pair, loads):
    result = emulator.run(
        {
            "seed": seed,
            "latency": latency,
            "nodes": [{"name": "node", "count": 6, "capacity": {"cpu": 2, "memory": "4Gi", "nvidia.com/gpu": 1}}],
            "concurrency": {"model": model, "conflicts": checks[0], "commit": checks[1]},
            "schedulers": [{"name": f"s{index}", **each} for index, each in enumerate(pair)],
            "workloads": [{"name": f"w{index}", **each} for index, each in enumerate(loads)],
        }
    )
    assert result.invariants.violations == []
    assert result.pods.created == len(list(result.table("pods")))
    assert result.conflicts.atCommit == 0 or model == "shared-state"
    assert result.pods.rejected == result.conflicts.atKubelet
    assert result.pods.rejected == 0 or model == "unchecked-binding"
    assert result.pods.running == 0
    assert result.pods.pending == 0 or any(each["abandoned"] for each in result["workloads"].values())


@pytest.mark.parametrize("example", ["race", "keda", "hpa"])
def test_a_run_is_the_same_with_its_recorder_told_at_once_and_all_its_history_kept(example):
    scenario = load_scenario(example, ["duration=15m", "expect=null"])
    whole = run_virtual(scenario)
    with closing(VirtualCluster(scenario)) as cluster:
        cluster.loop.run(900)
        stepwise = cluster.recorder.result(900)
    assert whole.pods.started > 0
    assert whole | {"wallSeconds": None, "endedBy": None, "expect": []} == stepwise | {"expect": []}
