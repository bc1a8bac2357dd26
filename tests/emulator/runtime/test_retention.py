"""What a virtual run drops, and its batches, leave its figures as they are."""

import pytest

from apiserver.model import fast_paths
from emulator.addons.built_in import BUILT_IN
from emulator.measure.meters.pods import PodMeter
from emulator.runtime.loading import load_scenario
from emulator.runtime.virtual.retention import EVERYTHING, Retention, retention_for
from emulator.runtime.virtual.run import run_virtual
from tests.support.cluster import Cluster


@pytest.mark.parametrize(
    ("name", "with_files", "kept"),
    [
        ("race", False, Retention(files=False, routine_events=False, history=False)),
        ("race", True, Retention(files=True, routine_events=True, history=False)),
        ("failover", False, Retention(files=False, routine_events=False, history=True)),
    ],
)
def test_a_run_keeps_what_will_be_read_unless_fast_paths_are_off(name, with_files, kept, monkeypatch):
    monkeypatch.delenv(fast_paths.VARIABLE, raising=False)
    scenario = load_scenario(name, ["expect=[]"])
    assert retention_for(scenario, with_files, BUILT_IN.meters) == kept
    lean = run_virtual(scenario, with_files=with_files)
    monkeypatch.setenv(fast_paths.VARIABLE, "1")
    assert retention_for(scenario, with_files, BUILT_IN.meters) == EVERYTHING
    assert run_virtual(scenario, with_files=with_files) | {"wallSeconds": 0} == lean | {"wallSeconds": 0}


@pytest.mark.parametrize(
    "read",
    [
        lambda recorder: recorder.progress(0.0).pending,
        lambda recorder: recorder.figures(0.0)["pods"]["pending"],
        lambda recorder: recorder.meter(PodMeter).counts["pending"],
        lambda recorder: len(list(recorder.result(0.0).table("pods"))),
        lambda recorder: int(list(recorder.dashboard_result(0.0).table("series"))[-1]["pending"]),
    ],
)
def test_no_read_of_the_recorder_is_behind(read):
    cluster = Cluster()
    spec = {"containers": [{"name": "main", "image": "pause"}]}
    cluster.add({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p", "namespace": "default"}, "spec": spec})
    assert read(cluster.virtual.recorder) == 1
    cluster.close()
