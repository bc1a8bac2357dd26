"""What every built-in engine must do, under every model and on both clocks."""

import json

import pytest

import emulator
from emulator.runtime.loading import load_scenario
from schedulers.concurrency import MODELS
from schedulers.engines import ENGINES
from tests.support.batch import batch_job, play, reasons, scenario, starts, times
from tests.support.commands import schedlab

JOBS, TASKS = 3, 2


def side_by_side(engines, model, replicas=1):
    """More work than fits at once, beside nodes that it must keep off."""
    pool = {"count": len(engines) * replicas, "capacity": {"cpu": 4, "memory": "8Gi"}}
    work = {"jobs": JOBS * replicas, "tasks": TASKS, "duration": "3s", "requests": {"cpu": 1}}
    work["template"] = {"spec": {"nodeSelector": {"disk": "ssd"}}}
    ssd = {"labels": {"disk": "ssd"}}
    return {
        "concurrency": {"model": model, "offers": {"interval": "100ms"}},
        "nodes": [
            {"name": "good", **pool, **ssd},
            {"name": "plain", **pool},
            {"name": "tainted", **pool, **ssd, "taints": [{"key": "k", "effect": "NoSchedule"}]},
        ],
        "schedulers": [{"name": name, "engine": name, "replicas": replicas} for name in engines],
        "workloads": [{"name": name, "scheduler": name, **work} for name in engines],
    }


def check(result, model, jobs):
    assert (result.broken, result.pods.succeeded, result.pods.pending) == ([], jobs * TASKS, 0)
    assert {row["node"].partition("-")[0] for row in result.table("pods") if row["node"]} == {"good"}
    assert result.conflicts.atKubelet == 0 or model == "unchecked-binding"
    assert result.conflicts.atCommit == 0 or model == "shared-state"


@pytest.mark.filterwarnings("ignore:.*among the jobs of one replica")
@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("engine", ENGINES)
def test_two_replicas_run_every_pod_where_it_may_run_and_replay_exactly(engine, model):
    first, second = (emulator.run(side_by_side([engine], model, replicas=2)) for _ in range(2))
    check(first, model, 2 * JOBS)
    assert first.digest == second.digest


@pytest.mark.parametrize("model", MODELS)
def test_all_engines_share_one_cluster(model):
    check(emulator.run(side_by_side(ENGINES, model)), model, JOBS * len(ENGINES))


@pytest.mark.parametrize("model", MODELS)
def test_all_engines_share_one_live_cluster(live, model):
    live.speed = 40
    check(live.run(load_scenario(side_by_side(ENGINES, model)), lambda _: None), model, JOBS * len(ENGINES))


@pytest.mark.parametrize("engine", ["slurm", "lsf", "yarn"])
def test_a_job_that_could_never_fit_is_refused_at_once_and_blocks_nothing(engine):
    result = play(engine, None, batch_job("huge", 1, 9, cpu=2), batch_job("small", 1, 9))
    assert (starts(result), result.workloads.huge.abandoned) == ({"small": 0}, 1)
    assert "is refused" in reasons(result)["huge"]


@pytest.mark.filterwarnings("ignore:.*among the jobs of one replica")
@pytest.mark.parametrize(
    ("engine", "config"),
    [
        ("slurm", {"AccountingStorageEnforce": "limits", "QOSName": "normal GrpTRES=cpu=2"}),
        ("lsf", {"Queue": {"normal": {"QJOB_LIMIT": 2}}}),
        ("yarn", {"queues": [{"name": "default", "resources": {"max": {"vcore": 2}}}]}),
        ("yarn", {"queues": [{"name": "default", "maxapplications": 2}]}),
    ],
)
@pytest.mark.parametrize("gap", [0, 10])
def test_replicas_share_one_limit(engine, config, gap):
    whole = scenario(engine, config, *(batch_job(f"j{i}", 1, 100, at=i * gap) for i in range(8)), cpu=8)
    whole["schedulers"][0]["replicas"] = 4
    result = emulator.run(whole | {"latency": {}})
    began = sorted(starts(result).values())
    ended = sorted(each[0] for each in times(result, "finished").values())
    assert len(began) == 8
    assert all(0 <= start - end < 6 for start, end in zip(began[2:], ended, strict=False))


@pytest.mark.parametrize(
    ("engine", "config", "model", "apart"),
    [
        ("slurm", {"PreemptType": "preempt/qos", "PreemptMode": "CANCEL"}, "shared-state", "reservations, preemption"),
        ("lsf", {"Queue": {"q": {"FAIRSHARE": "USER_SHARES[[default,1]]"}}}, "shared-state", "queue, fair-share usage"),
        ("yarn", None, "partitioned", "queue, the queues' shares and limits"),
        ("yarn", None, "monolithic", None),
    ],
)
def test_what_replicas_do_not_share_is_named_in_a_warning(engine, config, model, apart):
    whole = scenario(engine, config, concurrency={"model": model})
    whole["schedulers"][0]["replicas"] = 2
    found = [each for each in load_scenario(whole).warnings if "one replica:" in each]
    assert [each.endswith(apart) for each in found] == [True] * bool(apart)


def test_compare_puts_one_workload_through_each_engine(tmp_path):
    (tmp_path / "s.json").write_text(json.dumps(side_by_side(["kube"], "shared-state")))
    engines = "kube,volcano,slurm,lsf,yarn"
    done = schedlab("compare", tmp_path / "s.json", "--engines", engines, "-o", "json", "--out", tmp_path / "out")
    results = json.loads(done.stdout)
    assert {name: each["pods"]["succeeded"] for name, each in results.items()} == dict.fromkeys(engines.split(","), 6)
    assert results["lsf"]["simulatedSeconds"] > results["slurm"]["simulatedSeconds"]  # it waits for its sessions
