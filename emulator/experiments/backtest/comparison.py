"""Sets the replay's course against the recorded one."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from operator import attrgetter
from statistics import median

import numpy as np

from apiserver.model.objects import Obj
from apiserver.model.values.duration import format_duration
from emulator.experiments.backtest.course import LEVELS, Course, PodTimes
from emulator.measure.statistics.censored import is_lower_bound, summarize
from emulator.measure.statistics.rounding import rounded
from emulator.measure.styles import seconds

FORMAT = 1
SIDES = ("predicted", "recorded")
STATISTICS = ("p50", "p90")

_WAITS: dict[str, Callable[[PodTimes], float]] = {
    "toStart": attrgetter("wanted"),
    "toStartOnceCreated": attrgetter("created"),
}
_STEPS = 200  # of the series
_NOTABLE_START_SECONDS = 0.1


def compare(predicted: Course, recorded: Course, end: float) -> Obj:
    """Return the figures of a backtest, which docs/guides/replay.md describes."""
    courses = dict(zip(SIDES, (predicted, recorded), strict=True))
    counts = {side: course.pods_by_workload() for side, course in courses.items()}
    workloads = sorted({workload for each in counts.values() for workload in each})
    times = np.linspace(0.0, end, _STEPS + 1)
    return {
        "format": FORMAT,
        "seconds": rounded(end),
        **{name: _waits(courses, since, end) for name, since in _WAITS.items()},
        "podsCreated": {str(workload): {side: counts[side][workload] for side in SIDES} for workload in workloads},
        **{name: _levels([course.levels[name] for course in courses.values()], end) for name in LEVELS},
        "series": {
            "time": list(map(rounded, times.tolist())),
            **{
                name: {side: _at(course.levels[name], times).tolist() for side, course in courses.items()}
                for name in LEVELS
            },
        },
        "notes": list(_notes(predicted, recorded)),
    }


def error(predicted: float | None, recorded: float | None) -> float | None:
    """Return the prediction's error as a share of the recorded value, or None if that has no meaning."""
    if predicted is None or recorded is None:
        return None
    return rounded(predicted / recorded - 1) if recorded else None if predicted else 0.0


def _waits(courses: dict[str, Course], since: Callable[[PodTimes], float], end: float) -> Obj:
    """A pod that was removed before it started is left out. One that still waits counts with its wait so far."""
    found: Obj = {}
    for side, course in courses.items():
        pods = course.pods.values()
        ended = [pod.started - since(pod) for pod in pods if pod.started is not None]
        found[side] = summarize(ended, [end - since(pod) for pod in pods if pod.started is None and pod.ended is None])
    found["error"] = {
        name: None
        if any(is_lower_bound(found[side], name) for side in SIDES)
        else error(*(found[side][name] for side in SIDES))
        for name in STATISTICS
    }
    return found


def _levels(steps: list[list[tuple[float, int]]], end: float) -> Obj:
    """Return each side's mean over time, peak and last value, and the mean distance between the sides."""
    times = np.unique([0.0, end, *(time for side in steps for time, _ in side if time < end)])
    predicted, recorded = (_at(side, times) for side in steps)
    weights = [*(later - time for time, later in pairwise(times)), 0.0]

    def mean(values: np.ndarray) -> float | None:
        return rounded(float(np.average(values, weights=weights)))

    return {
        **{
            side: {"mean": mean(values), "max": int(values.max()), "last": int(values[-1])}
            for side, values in zip(SIDES, (predicted, recorded), strict=True)
        },
        "meanDifference": mean(abs(predicted - recorded)),
    }


def _at(steps: list[tuple[float, int]], times: np.ndarray) -> np.ndarray:
    changes, values = np.array(steps).T
    return np.asarray(values[np.searchsorted(changes, times, side="right") - 1], dtype=int)


def _notes(predicted: Course, recorded: Course) -> Iterator[str]:
    ours, theirs = map(_median_at_kubelet, (predicted, recorded))
    if ours is not None and theirs is not None and abs(theirs - ours) > max(_NOTABLE_START_SECONDS, theirs / 4):
        yield (
            f"From its binding, the median pod took {seconds(theirs)} to start in the recording, and {seconds(ours)} "
            "in the replay. The backtest takes no latency from the recording. `schedlab calibrate` gives the cluster's "
            f"own, or try --set latency.start={format_duration(round(theirs, 2))}"
        )


def _median_at_kubelet(course: Course) -> float | None:
    times = [
        pod.started - pod.bound for pod in course.pods.values() if pod.started is not None and pod.bound is not None
    ]
    return median(times) if times else None
