"""Seeded virtual runs with random faults, over all five models."""

from collections.abc import Iterator

from loadtest.chaos.random_runs import failures_of, planted_bug
from loadtest.harness.figure import Figure

RUNS = 1000
RUNS_WITH_THE_BUG = 30


def measure() -> Iterator[Figure]:
    failed = 0
    for seed in range(RUNS):
        if failures := failures_of(seed):
            failed += 1
            print(f"  seed {seed}: {'; '.join(failures)}")
    yield Figure(f"of {RUNS:,} runs, those that broke an invariant or did not settle", failed, at_most=0)
    with planted_bug():
        caught = sum(bool(failures_of(seed)) for seed in range(RUNS_WITH_THE_BUG))
    yield Figure(f"of {RUNS_WITH_THE_BUG} runs with a planted bug, those that fail", caught, at_least=1)
