"""The journal, written beside a virtual run's recorder and replayed into a new one."""

import asyncio

import pytest

from emulator.addons.built_in import BUILT_IN
from emulator.measure import journal as journal_module
from emulator.measure.journal import Journal
from emulator.measure.recorder import Recorder
from tests.support.builders import pod

RACE = {
    "nodes": [{"name": "n", "count": 2, "capacity": {"cpu": 2, "memory": "8Gi"}}],
    "schedulers": [{"name": "s", "replicas": 2, "sharding": "none"}],
    "workloads": [{"name": "w", "start": "1s", "arrivals": "1s", "jobs": 10, "duration": "3s", "requests": {"cpu": 1}}],
    "timeline": [{"at": "3s", "pause": "scheduler/s/0", "for": "2s"}],
}
COMPARED = ("pods", "conflicts", "schedulers", "workloads", "faults", "digest", "invariants", "incomplete")


@pytest.fixture
def journaled(make_cluster, tmp_path):
    cluster, journal = make_cluster(**RACE), Journal(tmp_path)
    journal.begin()
    journal.catch_up(cluster.registry.cache.as_additions(0.0))
    cluster.registry.observers.append(journal)
    return cluster


def after_a_restart(cluster, folder):
    journal, recorder = (
        Journal(folder),
        Recorder(cluster.virtual.recorder.plan, cluster.registry.cache, BUILT_IN.meters),
    )
    assert journal.resume()
    journal.catch_up(cluster.registry.cache.as_additions(cluster.now))
    assert asyncio.run(journal.replay(recorder))
    return recorder.figures(cluster.now)


def test_a_replay_gives_the_same_figures_despite_a_torn_last_entry(journaled, tmp_path):
    journaled.advance("8s")
    with (tmp_path / "entries").open("ab") as entries:
        entries.write(b"\0\0\1\0half")
    replayed, original = after_a_restart(journaled, tmp_path), journaled.result()
    assert original.conflicts.atCommit > 0
    assert {name: replayed[name] for name in COMPARED} == {name: original[name] for name in COMPARED}


def test_a_write_that_the_journal_missed_is_counted_and_marks_the_result_incomplete(journaled, tmp_path):
    journaled.advance("1m")
    journaled.registry.observers.pop()
    journaled.add(pod("unseen"))
    replayed = after_a_restart(journaled, tmp_path)
    assert (replayed["incomplete"], replayed["pods"]["created"]) == (True, journaled.result().pods.created)


def test_a_journal_past_its_limit_is_dropped(journaled, tmp_path, monkeypatch):
    monkeypatch.setattr(journal_module, "MAX_BYTES", 10_000)
    journaled.advance("1m")
    assert not Journal(tmp_path).resume()
