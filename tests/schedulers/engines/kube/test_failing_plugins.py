"""An error in a user's plugin or engine fails the run, and shows where it is."""

import pytest
import yaml

import emulator
from emulator.runtime.loading import load_scenario
from tests.support.commands import schedlab

SOURCE = """
import sys
from schedulers.engines.batch.plugins import BatchPlugin
from schedulers.engines.kube import api
from schedulers.engines.omega.engine import OmegaEngine
from schedulers.engines.volcano.api import Plugin

def rack():
    return {}["rack"]

class Mine(BASES):
    def METHOD(self, *arguments):
        return BODY
    MORE
"""
NODES = [{"name": "n", "count": 2, "capacity": {"cpu": 1, "memory": "1Gi"}}]
WORKLOAD = {"name": "w", "jobs": 3, "duration": "1s", "requests": {"cpu": 1}}
REFUSING = "def filter(self, cycle, node): return api.unschedulable('no') if node.pods else None"
KUBE = [
    ("api.PreEnqueue", "pre_enqueue", ""),
    ("api.QueueSort", "sort_key", ""),
    ("api.PreFilter", "pre_filter", ""),
    ("api.Filter", "filter", ""),
    ("api.Filter", "filter", "reads = api.Reads.NODE"),
    ("api.Filter", "filter_nodes", ""),
    ("api.Filter", "concerns", REFUSING),
    ("api.Filter", "cache_key", f"reads = api.Reads.NODE_AND_PODS\n    {REFUSING}"),
    ("api.PostFilter", "post_filter", ""),
    ("api.PreScore", "pre_score", ""),
    ("api.Score", "score", ""),
    ("api.Score", "normalize", "def score(self, cycle, node): return 0"),
    ("api.Reserve", "reserve", "def unreserve(self, cycle, node): pass"),
    ("api.Reserve", "unreserve", "def reserve(self, cycle, node): return api.unschedulable('no')"),
    ("api.Permit", "permit", ""),
    ("api.PreBind", "pre_bind", ""),
    ("api.Bind", "bind", ""),
    ("api.PostBind", "post_bind", ""),
]


def written(folder, bases, method, more="", body="rack()"):
    text = SOURCE.replace("BASES", bases).replace("METHOD", method).replace("MORE", more).replace("BODY", body)
    (folder / "mine.py").write_text(text)
    return f"{folder}/mine.py:Mine"


def scenario(**scheduler):
    return {"duration": "10s", "nodes": NODES, "schedulers": [{"name": "s", **scheduler}], "workloads": [WORKLOAD]}


def with_plugin(name, *disabled):
    plugins = {"enabled": [{"name": name}], "disabled": [{"name": each} for each in disabled]}
    return scenario(config={"profiles": [{"plugins": {"multiPoint": plugins}}]})


def assert_shows_the_users_code(message):
    assert "Mine failed in " in message
    assert "KeyError: 'rack' (mine.py:9)\nTraceback (most recent call last):\n" in message
    assert message.count('  File "') == message.count('mine.py", line') == 2


@pytest.mark.parametrize(("bases", "method", "more"), KUBE)
def test_a_kube_plugin_that_raises_fails_the_run(tmp_path, bases, method, more):
    replaced = {"sort_key": ["PrioritySort"], "bind": ["DefaultBinder"], "post_filter": ["DefaultPreemption"]}
    with pytest.raises(emulator.RunError) as failure:
        emulator.run(with_plugin(written(tmp_path, bases, method, more), *replaced.get(method, ())))
    assert_shows_the_users_code(str(failure.value))


def test_a_queueing_hint_that_raises_fails_the_run(tmp_path):
    hints = "def hints(self): return {api.events.ANY_EVENT: self.hint}"
    name = written(tmp_path, "api.Filter", "hint", f"{hints}\n    {REFUSING}")
    with pytest.raises(emulator.RunError) as failure:
        emulator.run(with_plugin(name, "NodeResourcesFit"))
    assert_shows_the_users_code(str(failure.value))


@pytest.mark.parametrize(("body", "cause"), [("False", "TypeError: it returned False"), ("sys.exit(0)", "SystemExit")])
def test_a_filter_that_returns_no_status_fails_the_run(tmp_path, body, cause):
    with pytest.raises(emulator.RunError, match=f"the plugin Mine failed in Filter: {cause}"):
        emulator.run(with_plugin(written(tmp_path, "api.Filter", "filter", body=body)))


@pytest.mark.parametrize(
    ("bases", "method", "scheduler"),
    [
        (
            "Plugin",
            "job_order",
            lambda name: {"engine": "volcano", "config": {"tiers": [{"plugins": [{"name": name}]}]}},
        ),
        *(
            ("BatchPlugin", method, lambda name: {"engine": "yarn", "config": {"plugins": [name]}})
            for method in ("__init__", "refuse", "priority", "rank")
        ),
        *(("OmegaEngine", method, lambda name: {"engine": name}) for method in ("__init__", "decide", "node_changed")),
    ],
)
def test_other_engines_plugins_and_a_users_engine_fail_the_run_alike(tmp_path, bases, method, scheduler):
    with pytest.raises(emulator.RunError) as failure:
        emulator.run(scenario(**scheduler(written(tmp_path, bases, method))))
    assert_shows_the_users_code(str(failure.value))


def test_compare_exits_with_1_and_shows_the_traceback_once(tmp_path):
    (tmp_path / "s.yaml").write_text(yaml.safe_dump(with_plugin(written(tmp_path, "api.Filter", "filter"))))
    ran = schedlab("compare", tmp_path / "s.yaml")
    assert ran.returncode == 1
    assert_shows_the_users_code(ran.stderr)


def test_on_the_real_clock_the_traceback_comes_from_the_actor(live, tmp_path):
    with pytest.raises(emulator.RunError) as failure:
        live.run(load_scenario(scenario(engine=written(tmp_path, "OmegaEngine", "decide"))), lambda _: None)
    assert_shows_the_users_code(str(failure.value))
