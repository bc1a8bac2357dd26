"""`schedlab compare` with several scenarios."""

import json

import pytest

import emulator
from tests.support.commands import schedlab


def scenario(nodes, model="unchecked-binding", **more):
    return {
        "duration": "10s",
        "concurrency": {"model": model},
        "nodes": [{"name": "node", "count": nodes, "capacity": {"cpu": 2, "memory": "8Gi"}}],
        "workloads": [{"name": "web", "tasks": 5, "requests": {"cpu": 1}}],
        **more,
    }


def written(path, content):
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(content))
    return path


def test_each_scenario_runs_under_its_own_model_and_is_saved_under_its_name(tmp_path):
    small = written(tmp_path / "small.yaml", scenario(1))
    large = written(tmp_path / "large.yaml", scenario(2, "shared-state", expect=["pods.pending == 0"]))
    out = tmp_path / "out"
    done = schedlab("compare", small, large, "--seed=7", "--set=nodes.node.capacity.cpu=1", "-o", "json", "--out", out)
    results = json.loads(done.stdout)
    assert {name: (each["model"], each["seed"], each["pods"]["running"]) for name, each in results.items()} == {
        "small": ("unchecked-binding", 7, 1),
        "large": ("shared-state", 7, 2),
    }
    assert (done.returncode, "broken: large: " in done.stderr) == (3, True)
    assert emulator.Result.load(out / "large")["model"] == "shared-state"
    assert "small, large" in (out / "report.html").read_text()


def test_the_table_lines_up_workloads_and_shows_the_models_and_seeds_that_differ(tmp_path):
    both = [{"name": "web"}, {"name": "batch"}]
    one = written(tmp_path / "old" / "cluster.yaml", scenario(1, seed=4))
    other = written(tmp_path / "new" / "cluster.yaml", scenario(2, "monolithic", seed=5, workloads=both))
    words = " ".join(schedlab("compare", one, other).stdout.split())
    assert "old-cluster new-cluster" in words
    assert "model unchecked-binding monolithic seed 4 5" in words
    assert "jobs never started (web) 1 0" in words


def test_python_takes_the_scenarios_as_arguments_or_as_a_list():
    for results in (emulator.compare(scenario(1), scenario(2)), emulator.compare([scenario(1), scenario(2)])):
        assert {name: each.pods.running for name, each in results.items()} == {"scenario-1": 2, "scenario-2": 4}


def test_an_error_or_a_warning_names_its_scenario():
    with pytest.raises(emulator.InputError, match=r"^scenario-2: .*workloads"):
        emulator.compare(scenario(1), scenario(1, workloads=[]), overrides=["workloads.web.tasks=1"])
    with pytest.raises(emulator.InputError, match="--engines takes one scenario"):
        emulator.compare(scenario(1), scenario(2), engines=["kube"])
    idle = [{"name": "default-scheduler", "config": {"parallelism": 2}}]
    with pytest.warns(emulator.InputWarning, match=r"^scenario-2: .*parallelism: has no effect"):
        emulator.compare(scenario(1), scenario(1, schedulers=idle))
