"""From a sweep's runs to curves of means over seeds."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from apiserver.model.duration import parse_duration
from apiserver.model.objects import Obj
from apiserver.model.quantity import parse_quantity
from emulator.measure.intervals import interval
from emulator.scenario.overrides import split_path

_MAX_DEFAULT_WORKLOADS = 3


@dataclass(frozen=True)
class Chart:
    title: str
    x: str  # a path that the sweep sets
    y: str  # a path in the result
    y_label: str
    by: Sequence[str] = ()  # a curve for each value of these; other paths that vary are added
    log_x: bool = False
    log_y: bool = False
    objective: float | None = None
    mark: str | None = None  # points at which this figure is above 0 get a cross
    surface: str | None = None  # a heat map over `x` and this path, in place of curves
    x_label: str | None = None


@dataclass(frozen=True)
class Point:
    x: str
    mean: float
    half_width: float | None
    marked: bool


Key = tuple[tuple[str, str], ...]  # the other paths, each with its value
Curves = dict[Key, list[Point]]


def _varied(runs: list[Obj]) -> list[str]:
    paths = dict.fromkeys(path for run in runs for path in run["set"])
    return [path for path in paths if len({str(run["set"].get(path)) for run in runs}) > 1]


def default_charts(runs: list[Obj]) -> Iterator[Chart]:
    if not runs:
        return
    paths = _varied(runs) or list(runs[0]["set"]) or [""]
    x = next((path for path in paths if as_numbers([run["set"].get(path) for run in runs])), paths[0])
    values = as_numbers([run["set"].get(x) for run in runs])
    log_x = bool(values and min(values) > 0 and max(values) / min(values) >= 50)
    for name in list(runs[0]["result"]["workloads"])[:_MAX_DEFAULT_WORKLOADS]:
        at = f"workloads[{name}]"
        yield Chart(
            f"Time to start of {name}", x, f"{at}.toStart.mean", "mean (s)", log_x=log_x, mark=f"{at}.neverStarted"
        )
    yield Chart("Conflict rate", x, "conflicts.rate", "conflicts per placement", log_x=log_x)
    yield Chart("Throughput", x, "throughput", "pods started per second", log_x=log_x)
    for name in list(runs[0]["result"]["schedulers"])[:_MAX_DEFAULT_WORKLOADS]:
        yield Chart(f"Busyness of {name}", x, f"schedulers[{name}].busyness", "share of the time", log_x=log_x)


def _figure_at(result: Any, path: str) -> float | None:
    for step in split_path(path):
        result = result.get(step) if isinstance(result, dict) else None
    return result if isinstance(result, int | float) else None


def as_numbers(values: list[Any]) -> list[float] | None:
    for parse in (parse_quantity, parse_duration) if not are_times(values) else (parse_duration,):
        with suppress(ValueError):
            return [float(parse(value)) for value in values]
    return None


def are_times(values: list[Any]) -> bool:
    return any(str(value).endswith(("s", "h", "d")) for value in values)


def curves_of(chart: Chart, runs: list[Obj]) -> Curves:
    """Runs are averaged only over seeds: every other path that varies splits the curves."""
    others = [path for path in dict.fromkeys([*chart.by, *_varied(runs)]) if path != chart.x]
    cells: dict[Key, dict[str, list[Obj]]] = {}
    for run in runs:
        key = tuple((path, str(run["set"][path])) for path in others if path in run["set"])
        cells.setdefault(key, {}).setdefault(str(run["set"].get(chart.x, "all")), []).append(run["result"])
    curves: Curves = {}
    for key, by_x in cells.items():
        for x, results in by_x.items():
            if values := [value for result in results if (value := _figure_at(result, chart.y)) is not None]:
                marked = any(_figure_at(result, chart.mark) for result in results) if chart.mark else False
                curves.setdefault(key, []).append(Point(x, *interval(values), marked))
    return curves


def name_of(key: Key) -> str:
    words = (
        value if value[:1].isalpha() and value not in ("True", "False") else f"{shortened(path)} {value}"
        for path, value in key
    )
    return ", ".join(words) or "mean"


def shortened(path: str) -> str:
    return path.removeprefix("concurrency.").removeprefix("schedulers.").removeprefix("workloads.")
