"""Seeded random job sets on real Slurm and under the slurm engine, compared by when and where each job starts."""

import os
from collections.abc import Iterable, Iterator

from loadtest.harness.figure import Figure
from loadtest.slurm_lab import daemons, recording
from loadtest.slurm_lab.recorder import record_all
from loadtest.slurm_lab.recording import Recording
from loadtest.slurm_lab.replay import first_difference
from loadtest.slurm_lab.sites import SITES

LONG = True


def measure() -> Iterator[Figure]:
    yield from _compare("recorded job sets", recording.read(recording.RECORDED))
    seeds = [int(word) for word in os.environ.get("SLURM_SEEDS", "101 102 103 104").split()]
    if seeds and not (daemons.is_installed() and os.geteuid() == 0):
        print(f"  skipped the new job sets, which need root and {', '.join(daemons.PROGRAMS)}")
    elif seeds:
        yield from _compare("job sets played now", record_all([(site, seed) for seed in seeds for site in SITES]))


def _compare(what: str, recordings: Iterable[Recording]) -> Iterator[Figure]:
    sets = list(recordings)  # the replays wait, so that they do not disturb the recordings
    differences = {each.name: difference for each in sets if (difference := first_difference(each))}
    for name, difference in differences.items():
        print(f"  {name}: {difference}")
    yield Figure(what, len(sets), at_least=60)
    yield Figure("  their jobs", sum(len(each.jobs) for each in sets))
    yield Figure("  with the same starts and nodes", 100 - 100 * len(differences) / max(1, len(sets)), "%", at_least=90)
