"""Forecasts of 30 random scenarios against the real control plane, after one calibration.

It writes forecasts.md and forecasts.svg in build/forecasts, and keeps the real runs there. A later start plays only
those that are missing or did not count, and makes every forecast anew. Remove the folder to start afresh.
"""

import json
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

from apiserver.model.objects import Obj
from apiserver.model.values.randomness import stable_hash
from emulator import api
from emulator.experiments.forecasts import verification
from emulator.experiments.forecasts.calibration import calibrate
from emulator.experiments.forecasts.verification import Comparison, compare, why_not_counting
from emulator.runtime.upstream.backend.run import METRICS
from loadtest.bench.fidelity.timings import LIGHT_LOAD
from loadtest.forecasts.plot import Point, plot
from loadtest.forecasts.scenarios import CALIBRATION, describe, draw_scenario
from loadtest.harness.figure import Figure

LONG = True
FOLDER = Path(__file__).parents[3] / "build" / "forecasts"

_FEWEST_CONFLICTS = 30
_CONTENDED = 15  # rejections
_CALIBRATIONS = (LIGHT_LOAD, CALIBRATION)


class Case(NamedTuple):
    """One scenario on both sides."""

    scenario: Obj
    figures: dict[str, Comparison]
    why_not_counted: str | None

    @property
    def times(self) -> list[Comparison]:
        """Each workload's median time to start, where neither side has only a lower bound."""
        medians = (each for name, each in self.figures.items() if name.startswith(verification.MEDIAN_TO_START))
        return [each for each in medians if each.error is not None]

    @property
    def worst_time(self) -> Comparison | None:
        return max(self.times, key=lambda each: abs(each.error or 0.0), default=None)

    @property
    def rejections(self) -> float:
        return self.figures[verification.REJECTIONS].real.mean or 0.0

    @property
    def conflict_rate(self) -> Comparison | None:
        return self.figures[verification.CONFLICT_RATE] if self.rejections >= _FEWEST_CONFLICTS else None


def measure(seeds: Sequence[int] = range(1, 31), runs: int = 3, folder: Path = FOLDER) -> Iterator[Figure]:
    calibrations = [_real_run(each, folder) for each in _CALIBRATIONS]
    quiet, busy = (sorted(_folder_of(each, folder).glob(f"state/{METRICS}/*.prom")) for each in _CALIBRATIONS)
    keys = calibrate(quiet, busy=busy).keys()
    scenarios, cases = [draw_scenario(seed) for seed in seeds], []
    # A scenario's runs are far apart in time, so that a slow spell of the machine does not get all of them.
    rounds = [[_real_run(_reseeded(each, run), folder) for each in scenarios] for run in range(runs)]
    for scenario, *real in zip(scenarios, *rounds, strict=True):
        predicted = [api.run(_calibrated(_reseeded(scenario, run), keys)) for run in range(runs)]
        why = next(filter(None, map(why_not_counting, real)), None)
        cases.append(Case(scenario, {each.name: each for each in compare(predicted, real)}, why))
    times = [each for case in cases for each in case.times]
    rates = [case.conflict_rate for case in cases if case.conflict_rate]
    (folder / "forecasts.md").write_text(_table(cases, keys))
    panels = {"median time to start, s": _points(times), "conflict rate": _points(rates)}
    (folder / "forecasts.svg").write_text(plot(panels))
    spoilt = sum(map(bool, (*map(why_not_counting, calibrations), *(case.why_not_counted for case in cases))))
    yield Figure("scenarios with a real run on too busy a machine, which a new start repeats", spoilt, at_most=0)
    yield Figure("workloads whose median time to start is known on both sides", len(times), at_least=1)
    yield Figure("  their median error", _median_error(times), "%", at_most=10)
    for is_contended, how_many in ((False, f"fewer than {_CONTENDED}"), (True, "more")):
        some = [each for case in cases if (case.rejections >= _CONTENDED) == is_contended for each in case.times]
        yield Figure(f"  that of the {len(some)} where kubelets rejected {how_many} pods", _median_error(some), "%")
    yield Figure(f"scenarios with at least {_FEWEST_CONFLICTS} real conflicts", len(rates), at_least=1)
    yield Figure("  their median error in the conflict rate", _median_error(rates), "%", at_most=20)
    for name in (verification.STARTED, verification.MEDIAN_START, verification.LAST_START):
        yield Figure(f"median error of all scenarios: {name}", _median_error([c.figures[name] for c in cases]), "%")


def _reseeded(scenario: Obj, run: int) -> Obj:
    """Give each run the seed that `verify` would."""
    return scenario | {"seed": scenario["seed"] + run}


def _real_run(scenario: Obj, folder: Path) -> api.Result:
    own = _folder_of(scenario, folder)
    if (own / "result" / "result.json").exists() and not why_not_counting(kept := api.Result.load(own / "result")):
        return kept
    print(f"  playing {own.name}: {describe(scenario)}", file=sys.stderr, flush=True)
    live = api.LiveOptions(state_dir=own / "state" if scenario in _CALIBRATIONS else None)
    result = api.run(scenario, backend="upstream", live=live)
    result.save(own / "result")
    return result


def _folder_of(scenario: Obj, folder: Path) -> Path:
    """Name a run's folder by the scenario's content, so that a changed scenario is played again."""
    return folder / f"{scenario.get('seed', 'calibration')}-{stable_hash(json.dumps(scenario)):016x}"


def _calibrated(scenario: Obj, keys: Obj) -> Obj:
    """The limits are not taken from the calibration: the real programs are given the scenario's."""
    schedulers = [each | {"thinkTime": keys["thinkTime"]} for each in scenario["schedulers"]]
    control_plane = scenario.get("controlPlane", {}) | {"capacity": keys["controlPlane"]["capacity"]}
    return scenario | {"latency": keys["latency"], "schedulers": schedulers, "controlPlane": control_plane}


def _median_error(figures: list[Comparison]) -> float:
    return 100 * median([abs(each.error) for each in figures if each.error is not None] or [float("nan")])


def _points(figures: list[Comparison]) -> list[Point]:
    return [(each.real.mean or 0.0, each.predicted.mean or 0.0) for each in figures]


def _table(cases: list[Case], keys: Obj) -> str:
    lines = [
        f"Calibrated: `{json.dumps(keys)}`",
        "",
        "Each cell is predicted / real (error).",
        "",
        "| seed | scenario | pods started | median time to start, worst workload | conflict rate |",
        "|---|---|---|---|---|",
    ]
    for case in cases:
        what = describe(case.scenario) + (f" (does not count: {case.why_not_counted})" if case.why_not_counted else "")
        cells = map(_cell, (case.figures[verification.STARTED], case.worst_time, case.conflict_rate))
        lines.append(f"| {case.scenario['seed']} | {what} | {' | '.join(cells)} |")
    if timed := [(abs(worst.error or 0.0), case.scenario["seed"]) for case in cases if (worst := case.worst_time)]:
        lines += ["", f"The worst time to start is that of seed {max(timed)[1]}."]
    return "\n".join(lines) + "\n"


def _cell(figure: Comparison | None) -> str:
    if figure is None or figure.error is None:
        return "-"
    return f"{figure.style(figure.predicted.mean)} / {figure.style(figure.real.mean)} ({figure.error:+.0%})"
