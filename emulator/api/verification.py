"""`verify`: a scenario in virtual time and on the real control plane. The command shares its steps."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any, Protocol, SupportsInt

from apiserver.client.clocks.running_loop import outside_running_loop
from apiserver.model.input.fields import Field
from emulator.api.arguments import Folder, Overrides, assignments, plain, plain_scenario, refuse_local_code, warn
from emulator.api.results import Answer, Result
from emulator.api.runs import runner, with_seed
from emulator.display.verification_table import comparison_table
from emulator.experiments.forecasts.verification import compare, why_not_counting
from emulator.measure.recorder import Progress
from emulator.runtime.loading import load_scenario
from emulator.runtime.log import lines_labelled
from emulator.runtime.options import LiveOptions
from emulator.runtime.upstream.backend.programs import require
from emulator.runtime.upstream.backend.refusals import refuse_unsupported
from emulator.scenario.loading import ScenarioLike
from emulator.spec.result import Result as PlainResult
from emulator.spec.scenario import Scenario


class Bars(Protocol):
    """Shows the progress of the real runs, while it is entered."""

    def __enter__(self) -> Any: ...
    def __exit__(self, *error: Any) -> Any: ...
    def begin(self, name: str) -> None: ...
    def show(self, name: str, progress: Progress) -> None: ...
    def end(self, name: str) -> None: ...


def verify(
    scenario: ScenarioLike,
    *,
    runs: SupportsInt = 3,
    seed: SupportsInt | None = None,
    overrides: Overrides = (),
    state_dir: Folder | None = None,
) -> Answer:
    """Play a scenario in virtual time and on the real control plane, which must be on PATH, and compare the two.

    The answer's `predicted` and `real` are lists of results, and its `frame()` has a row for each figure.
    """
    given, changes = plain_scenario(scenario), assignments(overrides, seed)
    refuse_local_code([given, changes], "the processes of a live run")
    named = seeded_for_upstream(given, changes, Field.of(plain(runs, "runs"), "runs").integer(least=1, most=100), warn)
    with outside_running_loop():
        predicted, real = play_both_sides(named, None if state_dir is None else Path(state_dir))
    warn(*(doubts := doubts_about(real)))
    rows = [
        {
            "figure": each.name,
            "predicted": each.predicted.mean,
            "real": each.real.mean,
            "error": each.error,
            "realLow": min(each.real.values, default=None),
            "realHigh": max(each.real.values, default=None),
            "lowerBound": each.predicted.is_lower_bound or each.real.is_lower_bound,
        }
        for each in compare(predicted, real)
    ]
    sides = {"predicted": list(map(Result.of, predicted)), "real": list(map(Result.of, real))}
    return Answer(sides, [comparison_table(predicted, real), *doubts], rows)


def seeded_for_upstream(
    scenario: ScenarioLike, overrides: Sequence[str], runs: int, warn: Callable[[str], None]
) -> dict[str, Scenario]:
    """Return the scenario under each seed, by the name of its real run. Raise if the real programs cannot play it."""
    first = load_scenario(scenario, overrides)
    refuse_unsupported(first)
    require()
    for warning in first.warnings:
        warn(warning)
    seeded = [first, *(load_scenario(scenario, with_seed(overrides, first.seed + n)) for n in range(1, runs))]
    return {f"real, seed {each.seed}": each for each in seeded}


def play_both_sides(
    named: dict[str, Scenario], state_dir: Path | None, bars: Bars | None = None
) -> tuple[list[PlainResult], list[PlainResult]]:
    """Return the predicted results and the real ones."""
    predicted, real = [], []
    with runner("virtual", None) as play:
        for each in named.values():
            with lines_labelled(f"predicted, seed {each.seed}"):
                predicted.append(play(each, lambda _: None))
    with runner("real", LiveOptions(state_dir=state_dir), backend="upstream") as play, bars or nullcontext():
        for name, each in named.items():
            if bars:
                bars.begin(name)
            with lines_labelled(name):
                real.append(play(each, partial(bars.show, name) if bars else lambda _: None))
            if bars:
                bars.end(name)
    return predicted, real


def doubts_about(real: Sequence[PlainResult]) -> list[str]:
    whys = ((result["seed"], why_not_counting(result)) for result in real)
    return [f"the real run with seed {seed} does not count, as {why}" for seed, why in whys if why]
