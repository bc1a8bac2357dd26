"""Ten minutes of Locust at 70% of the highest rate that a live cluster keeps up with."""

import json
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from loadtest.harness.figure import Figure
from loadtest.harness.footprint import Footprint
from loadtest.launch import RunningCluster, cluster_up, locust

LONG = True

_USERS, _SUBMITTERS = 40, 24  # six users in ten submit jobs
_SHARE = 0.7
_FIRST_PACE, _HALVINGS = 1.0, 3
_ROOMY = {  # so that this program's speed is the limit, and not room, think time or a limit on requests
    "controlPlane": "unlimited",
    "nodes": [{"name": "node", "count": 500, "capacity": {"cpu": 32, "memory": "128Gi"}}],
    "concurrency": {"model": "shared-state"},
    "schedulers": [{"name": "default-scheduler", "replicas": 2, "thinkTime": {"task": "0s"}}],
}


class Trial(NamedTuple):
    """One spell of Locust at one pace, and what it measured."""

    pace: float
    seconds: int
    rows: list[dict[str, Any]]  # Locust's statistics
    megabytes: list[float]  # of all the cluster's processes, over time

    def rate(self, *methods: str, names: tuple[str, ...] = ()) -> float:
        return sum(self._times(methods, names).values()) / self.seconds

    def p99(self, *methods: str, names: tuple[str, ...] = ()) -> float:
        times = sorted(self._times(methods, names).elements())
        return times[int(0.99 * len(times))] / 1000 if times else float("inf")

    @property
    def failures(self) -> int:
        return sum(row["num_failures"] for row in self.rows)

    @property
    def writes_p99(self) -> float:
        return self.p99("POST", "PATCH", "DELETE")

    @property
    def start_p99(self) -> float:
        return self.p99("POD", names=("submitted-to-running",))

    @property
    def share_sent(self) -> float:
        return self.rate("POST", names=("job", "gang")) / (_SUBMITTERS * self.pace)

    @property
    def kept_up(self) -> bool:
        """Whether the cluster ran the Jobs as they came. Quick answers do not show that: the API takes Jobs faster."""
        return not self.failures and self.share_sent > 0.9 and max(self.writes_p99, self.start_p99) < 1

    def _times(self, methods: tuple[str, ...], names: tuple[str, ...]) -> Counter[float]:
        times: Counter[float] = Counter()
        for row in self.rows:
            if row["method"] in methods and (not names or row["name"] in names):
                times.update({float(milliseconds): count for milliseconds, count in row["response_times"].items()})
        return times


def measure(seconds: int = 600, trial_seconds: int = 12) -> Iterator[Figure]:
    with tempfile.NamedTemporaryFile("w", suffix=".json") as scenario:
        json.dump(_ROOMY, scenario)
        scenario.flush()
        with cluster_up(scenario.name) as up:
            best = _highest(lambda pace: _trial(up, pace, trial_seconds))
        yield Figure("the highest rate", best.rate("POST", names=("job", "gang")), "jobs a second")
        yield Figure("  pods started", best.rate("POD", names=("created-to-running",)), "a second")
        with cluster_up(scenario.name) as up:  # a new one: memory that the search has freed would hide a leak
            held = _trial(up, _SHARE * best.pace, seconds)
    yield Figure(f"{seconds} s at {_SHARE:.0%} of it: share of the jobs that were sent", held.share_sent, at_least=0.9)
    yield Figure("  pods started", held.rate("POD", names=("created-to-running",)), "a second")
    yield Figure("  failed requests", held.failures, at_most=0)
    yield Figure("  p99 of writes", held.writes_p99, "s")
    yield Figure("  over that at the highest rate", held.writes_p99 / best.writes_p99, "times", at_most=2)
    yield Figure("  p99 from a job's submission to its pod's start", held.start_p99, "s")
    # The first half fills the histories and caches, which are bounded.
    tenth = max(1, len(held.megabytes) // 10)
    midway, last = median(held.megabytes[len(held.megabytes) // 2 :][:tenth]), median(held.megabytes[-tenth:])
    yield Figure("  memory at the end, all processes (PSS)", last, "MB")
    yield Figure("  over that at half time", last / midway, "times", at_most=1.05)


def _highest(try_pace: Callable[[float], Trial]) -> Trial:
    """Doubles the pace until it is too much, then halves the gap."""
    best, too_much, pace = None, float("inf"), _FIRST_PACE
    halvings = 0
    while halvings <= _HALVINGS:
        trial = try_pace(pace)
        print(f"  {_SUBMITTERS * pace:g} jobs a second: {'kept up' if trial.kept_up else 'too many'}", flush=True)
        best, too_much = (trial, too_much) if trial.kept_up else (best, pace)
        halvings += too_much < float("inf")
        pace = min(2 * pace, ((best.pace if best else 0) + too_much) / 2)
    return best or sys.exit("the cluster kept up with no rate that was tried")


def _trial(up: RunningCluster, pace: float, seconds: int) -> Trial:
    footprint = Footprint({})  # before Locust is started
    megabytes: list[float] = []
    with tempfile.TemporaryDirectory() as folder:
        arguments = ("--headless", "--users", _USERS, "--pace", pace, "--run-time", seconds)
        with locust(up.kubeconfig, *arguments, "--json-file", f"{folder}/stats", output=subprocess.DEVNULL) as load:
            while load.poll() is None:
                megabytes.append(sum(footprint.megabytes().values()))
                with suppress(subprocess.TimeoutExpired):
                    load.wait(5)
        return Trial(pace, seconds, json.loads(Path(folder, "stats.json").read_text()), megabytes)


if __name__ == "__main__":  # python -m loadtest.bench.sustained_load SECONDS [TRIAL_SECONDS]
    for figure in measure(*map(int, sys.argv[1:])):
        print(figure, flush=True)
