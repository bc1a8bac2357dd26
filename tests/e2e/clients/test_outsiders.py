"""`engine: external`, as far as it can be shown without a live cluster."""

import pytest

from emulator import InputError
from emulator.api.runs import under_each_model
from emulator.runtime.loading import load_scenario
from tests.support.builders import node, pod
from tests.support.commands import schedlab

SCENARIO = """\
nodes: [{name: n, count: 1, capacity: {cpu: 1}}]
schedulers:
  - name: mine
    engine: external
"""


@pytest.fixture
def scenario(tmp_path):
    (tmp_path / "s.yaml").write_text(SCENARIO)
    return tmp_path / "s.yaml"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["run"], "needs the real clock"),
        (["compare"], "needs the real clock"),
        (["up", "--set", "concurrency.model=two-level"], "cannot run under two-level"),
    ],
)
def test_an_external_scheduler_is_refused_where_it_cannot_run(scenario, arguments, cause):
    done = schedlab(arguments[0], scenario, *arguments[1:])
    assert done.returncode == 2
    assert f"s.yaml:4: schedulers.mine.engine: an external scheduler {cause}" in " ".join(done.stderr.split())


def test_compare_takes_the_two_models_that_suit_it_and_says_so(scenario):
    variants = under_each_model(scenario, [])
    assert list(variants) == ["shared-state", "unchecked-binding"]
    assert "only shared-state and unchecked-binding are compared" in variants["shared-state"].warnings[0]


def test_settings_that_cannot_reach_it_get_a_warning(scenario):
    (warning,) = load_scenario(scenario, ["schedulers.mine.replicas=3"]).warnings
    assert warning.endswith("replicas: has no effect on an external scheduler")


def test_a_timeline_cannot_reach_it(scenario):
    for verb in ("kill: scheduler/mine", "configure: scheduler/mine, config: {}"):
        scenario.write_text(f"{SCENARIO}timeline: [{{at: 1s, {verb}}}]")
        with pytest.raises(InputError, match=r"s\.yaml:5"):
            load_scenario(scenario)


def test_its_saved_scenario_loads_again_without_a_warning(scenario):
    assert load_scenario(load_scenario(scenario).document).warnings == []


@pytest.mark.parametrize(
    ("model", "code", "at_commit", "at_kubelet"), [("shared-state", 409, 1, 0), ("unchecked-binding", 201, 0, 1)]
)
def test_a_plain_binding_is_checked_under_shared_state_alone(make_cluster, model, code, at_commit, at_kubelet):
    cluster = make_cluster(concurrency={"model": model})
    cluster.add(node("n1", cpu=1), pod("a", cpu=1), pod("b", cpu=1))
    assert [cluster.bind(name, "n1").code for name in "ab"] == [201, code]
    cluster.advance("1s")
    conflicts = cluster.result()["conflicts"]
    assert (conflicts["attempts"], conflicts["atCommit"], conflicts["atKubelet"]) == (2, at_commit, at_kubelet)


def test_a_refused_binding_says_why(make_cluster):
    cluster = make_cluster(concurrency={"model": "shared-state"})
    cluster.add(node("n1", cpu=1), pod("a", cpu=2))
    assert 'does not fit node "n1": Node didn\'t have enough resource: cpu' in cluster.bind("a", "n1").body["message"]
    assert cluster.bind("a", "nowhere").body["message"].endswith('node "nowhere" not found')
