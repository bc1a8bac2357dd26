"""An error in a user's plugin or engine fails the run, and shows where it is."""

import pytest

import emulator
from tests.support.schedulers.failing_plugins import (
    assert_shows_the_users_code,
    scenario,
    with_plugin,
    written,
)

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
