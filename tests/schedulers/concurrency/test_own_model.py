"""A user's concurrency model: how it is found and checked, and the Sparrow example."""

import logging
import re
from collections import Counter

import pytest

import emulator
from emulator.report.findings.bottleneck import remedy_for
from emulator.runtime.loading import load_scenario
from tests.support.schedulers.own_model import ROOT, SPARROW, scenario, write_model


def placed(result):
    return {f"default/{row['name']}": row["node"] for row in result.table("pods") if row["phase"] == "Running"}


def probes(caplog):
    """Each probe in the log: the pod that caused it, and the nodes."""
    found = (re.search(r"probed (\[.*\]) for (\S+)", message) for message in caplog.messages)
    return [(match[2], re.findall(r"node-\d+", match[1])) for match in found if match]


@pytest.mark.parametrize("ratio", [1, 3])
def test_a_task_goes_to_one_of_the_d_nodes_probed_for_it(caplog, ratio):
    with caplog.at_level(logging.INFO, "schedlab"):
        nodes = placed(emulator.run(scenario(tasks=10, probeRatio=ratio, batch=False)))
    assert sorted(pod for pod, _ in probes(caplog)) == sorted(nodes)
    assert all(len(set(probed)) == ratio and nodes[pod] in probed for pod, probed in probes(caplog))
    assert len(nodes) == 10


def test_a_job_pools_its_probes_and_so_its_tasks_get_an_empty_node_each(caplog):
    with caplog.at_level(logging.INFO, "schedlab"):
        nodes = set(placed(emulator.run(scenario(tasks=8))).values())
    ((_, probed),) = probes(caplog)
    assert len(set(probed)) == 16
    assert len(nodes) == 8
    assert nodes <= set(probed)


def test_probing_every_node_balances_exactly_and_probing_one_does_not():
    def loads(ratio):
        return set(Counter(placed(emulator.run(scenario(nodes=10, jobs=40, probeRatio=ratio))).values()).values())

    assert loads(10) == {4}
    assert max(loads(1)) > 4  # 40 uniform draws are even with a chance of 1 in 80,000


@pytest.mark.parametrize("engine", ["omega", "kube", "volcano", "slurm"])
def test_no_task_starves_while_some_node_has_room(engine):
    """The last task's single probe finds the one empty node only one time in twelve."""
    result = emulator.run(scenario(nodes=12, cpu=1, jobs=12, engine=engine, probeRatio=1))
    assert len(set(placed(result).values())) == 12


def test_packing_replicas_conflict_far_less_when_they_sample():
    """Without sampling, all four want the same node. With it, each has 6 of 50 nodes to choose from."""
    example = ROOT / "examples/sparrow.yaml"
    sampled = emulator.run(example)
    unchecked = emulator.run(example, overrides=["concurrency={model: unchecked-binding}", "concurrency.config="])
    assert [line["held"] for line in sampled["expect"]] == [True, True]
    assert sampled["conflicts"]["rate"] < unchecked["conflicts"]["rate"] / 5


def test_an_entry_point_finds_the_same_model_as_its_file(tmp_path, monkeypatch):
    (info := tmp_path / "sparrow-1.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: sparrow\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[schedlab.models]\nsampling = sparrow:Sparrow\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.syspath_prepend(ROOT / "examples")
    by_entry_point, by_file = (emulator.run(scenario(model, tasks=5)) for model in ("sampling", SPARROW))
    assert by_entry_point["model"] == by_file["model"] == "sparrow"
    assert by_entry_point["digest"] == by_file["digest"]


@pytest.mark.parametrize("model", ["sparrow:Sparrow", "monolithic"])
def test_a_saved_scenario_loads_from_another_folder(model):
    loaded = load_scenario(ROOT / "examples/sparrow.yaml", [f"concurrency.model={model}"])
    assert load_scenario(loaded.document).concurrency == loaded.concurrency


def test_a_report_gives_general_advice_for_a_model_that_it_cannot_load():
    result = emulator.run(ROOT / "examples/sparrow.yaml", overrides=["duration=3s", "expect=[]"])
    assert "add replicas" in remedy_for({**result, "model": "long-gone"}, "schedulerQueue")


def test_the_model_in_the_manual_waits_after_a_conflict(tmp_path):
    """Both schedulers pick the one-pod node at 1 s. The loser pauses for 5 s, and thinks for another."""
    code = re.search(r"```python\n(.*?)```", (ROOT / "docs/extend/model.md").read_text(), re.DOTALL)[1]
    (tmp_path / "backoff.py").write_text(code)
    rivals = scenario(f"{tmp_path}/backoff.py:Backoff", pause="5s") | {
        "latency": {"request": 0, "watch": 0},
        "nodes": [{"name": "small", "capacity": {"cpu": 1}}, {"name": "large", "capacity": {"cpu": 8}}],
        "schedulers": [
            {"name": name, "engine": "omega", "config": {"rank": "pack"}, "thinkTime": {"job": "1s", "task": 0}}
            for name in "ab"
        ],
        "workloads": [{"name": name, "scheduler": name, "requests": {"cpu": 1}} for name in "ab"],
    }
    assert sorted(float(row["bound"]) for row in emulator.run(rivals).table("pods")) == pytest.approx([1, 7])


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("    name = 'monolithic'", "concurrency.model: the name of .* which a built-in model has"),
        ("    name = '../x'", "concurrency.model: the name of .* Use only letters"),
        ("    traits = {}", "concurrency.model: the traits of .* are not"),
        ("    1 / 0", r"concurrency.model: cannot load .*ZeroDivisionError.*\(own.py:3\)"),
        ("    @classmethod\n    def configure(*_): 1 / 0", r"concurrency.model: .* failed in configure.*own.py:4"),
        ("    @classmethod\n    def check(*_): 1 / 0", r"concurrency.model: .* failed in check.*own.py:4"),
        ("    @classmethod\n    def check(_, setup, warn): setup.schedulers['batch'].fail('no')", "batch: no$"),
        ("    pass\nOwn = dict", "is not a subclass of schedulers.model.ConcurrencyModel"),
    ],
)
def test_a_wrong_model_is_refused_with_its_place(tmp_path, body, message):
    with pytest.raises(emulator.InputError, match=message):
        load_scenario(scenario(write_model(tmp_path, body)))


@pytest.mark.parametrize("method", ["__init__", "processes", "policy"])
def test_a_model_that_raises_fails_the_run_with_its_name_and_line(tmp_path, method):
    with pytest.raises(emulator.RunError, match=rf"Own failed in {method}: ZeroDivisionError.*\(own.py:3\)"):
        emulator.run(scenario(write_model(tmp_path, f"    def {method}(self, *_): 1 / 0")))


def test_wrong_names_and_settings_are_refused():
    with pytest.raises(emulator.InputError, match=r"concurrency\.model: .*Did you mean shared-state"):
        load_scenario(scenario("shared-stat"))
    with pytest.raises(emulator.InputError, match=r"concurrency\.config\.probeRatio: must be at least 1"):
        load_scenario(scenario(probeRatio=0))
    with pytest.raises(emulator.InputError, match=r"concurrency\.model: the upstream backend cannot run sparrow"):
        emulator.run(scenario(), backend="upstream")


@pytest.mark.parametrize("method", ["processes", "policy"])
def test_an_error_in_a_model_names_the_model_and_the_method(tmp_path, method):
    model = write_model(tmp_path, f"    def {method}(self, *_): return 1 / 0")
    with pytest.raises(emulator.RunError, match=f"the model Own failed in {method}: ZeroDivisionError"):
        emulator.run(scenario(model))
