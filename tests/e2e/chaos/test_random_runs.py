import pytest

import emulator
from loadtest.chaos.random_runs import failures_of, planted_bug, scenario_for


@pytest.mark.parametrize("seed", range(40))
def test_a_run_with_random_faults_keeps_the_invariants_and_settles(seed):
    assert failures_of(seed, "upstream" if seed % 4 else "unlimited") == []


def test_the_checker_finds_a_planted_bug():
    with planted_bug():
        assert any(map(failures_of, range(40)))


def test_a_run_with_faults_replays_exactly():
    first, again = (emulator.run(scenario_for(3, "upstream")) for _ in range(2))
    assert first.faults
    assert (first.digest, first.faults) == (again.digest, again.faults)
