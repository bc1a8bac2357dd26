"""Plans what a sweep is to run and to draw, from the scenario's `sweep:` section and the command line."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from apiserver.model.input.fields import Field, InputError
from emulator.experiments.cautions import Variant, gather_warnings
from emulator.experiments.sweep.figures import check_figure
from emulator.experiments.sweep.grid import Axis, Point, assignment, parse_vary, points_of, read_axis, read_value
from emulator.experiments.sweep.pins import gives_way, over_axes, path_of, pinned
from emulator.report.sweep.curves import Chart, drawn_figures
from emulator.report.sweep.grid import label
from emulator.runtime.loading import load_scenario
from emulator.scenario.loading import ScenarioLike, sweep_section
from emulator.spec.scenario import Scenario

MAX_RUNS = 100_000

_CHART_KEYS = (
    *("title", "x", "y", "xLabel", "yLabel", "logX", "logY"),
    *("objective", "mark", "markShare", "surface", "only", "baseline"),
)


@dataclass(frozen=True)
class Study:
    """A planned sweep: its scenario, grid, seeds, charts and figures."""

    title: str
    scenario: ScenarioLike
    overrides: list[str]  # applied at every point
    axes: list[Axis]
    points: list[Point]
    seeds: Sequence[int]
    charts: list[Chart]
    figures: list[str]  # the table's columns, as paths in a result; empty means the usual columns
    warnings: list[str]
    description: str = ""  # the scenario's
    # Where each override from the scenario's own section is written.
    places: dict[str, str] = field(default_factory=dict)
    last: list[str] = field(default_factory=list)  # the overrides that are applied again after the axes' values
    compares: bool = False  # the table has a column for each point, as `compare --seeds` prints it

    def load(self, point: Point, seed: int | None = None) -> Scenario:
        more = [] if seed is None else [f"seed={seed}"]
        try:
            return load_scenario(self.scenario, [*self.overrides, *point.overrides, *self.last, *more])
        except InputError as error:
            raise InputError(self.as_given(str(error), point)) from None

    def as_given(self, message: str, point: Point) -> str:
        """Make the message name where a value was really given. The scenario's reader takes all values for `--set`."""
        for override in point.overrides:
            path, _, value = override.partition("=")
            message = message.replace(f"--set {override}:", f"--vary {path}={label(read_value(value, path).plain())}:")
        for override, place in self.places.items():
            message = message.replace(f"--set {override}:", f"{place}:")
        return message


def plan_study(
    scenario: ScenarioLike,
    vary: Sequence[str | Axis] = (),
    seeds: int | None = None,
    overrides: Sequence[str] = (),
    figures: Sequence[str] = (),
    own_section: bool = True,
) -> Study:
    """Return the study. Every point is loaded, so that bad input is refused before anything runs."""
    section = sweep_section(scenario) if own_section else Field(None, "")
    section.only("title", "seeds", "set", "vary", "grids", "charts", "figures")
    own = [read_axis(name, given) for name, given in section["vary"].items()]
    varied = [parse_vary(each) if isinstance(each, str) else each for each in vary]
    axes, overrides, idle = _laid_over(scenario, own, varied, overrides)
    count = section["seeds"].integer(1, least=1) if seeds is None else Field(seeds, "--seeds").integer(least=1)
    if not axes and count == 1 and seeds is None:
        raise InputError("there is nothing to sweep. Give --vary PATH=A,B or --seeds N")
    grids = _read_grids(section["grids"], [axis.name for axis in own], axes)
    if (runs := count * sum(math.prod(len(axis.values) for axis in grid) for grid in grids)) > MAX_RUNS:
        raise InputError(f"the sweep has {runs:,} runs, which is past the limit of {MAX_RUNS:,}")
    charts = [_read_chart(entry, own) for entry in section["charts"].entries()]
    named = [Field(path, "--figure") for path in figures] or section["figures"].entries()
    places = {assignment(path, value): value.place for path, value in section["set"].items()}
    study = Study(
        title=section["title"].text("Sweep" if isinstance(scenario, Mapping) else Path(scenario).stem),
        scenario=scenario,
        overrides=[*places, *overrides],
        axes=axes,
        points=points_of(*grids),
        seeds=range(count),
        charts=charts,
        figures=[check_figure(each) for each in named] or drawn_figures(charts),
        warnings=[],
        places=places,
    )
    first = study.load(study.points[0])
    last, clashes = over_axes(overrides, axes, [axis.name for axis in varied], first.document)
    study = replace(study, last=last, seeds=range(first.seed, first.seed + count))
    variants = []
    for point in study.points:
        loaded = first if point is study.points[0] and not last else study.load(point)
        variants.append(Variant(str(point), loaded.concurrency.model, point.overrides, loaded.warnings))
    warnings = [study.as_given(warning, study.points[index]) for index, warning in gather_warnings(variants)]
    description = first.document.get("description") or ""
    return replace(study, warnings=[*idle, *clashes, *warnings], description=description)


def _laid_over(
    scenario: ScenarioLike, own: list[Axis], varied: list[Axis], overrides: Sequence[str]
) -> tuple[list[Axis], list[str], list[str]]:
    """Return the axes, the overrides that are left for the scenario, and a warning for each that a `--vary` undoes.

    `--vary` replaces the values of the axis of its name, and `--set` pins that axis to one value.
    """
    axes, left = {axis.name: axis for axis in own}, []
    for text in overrides:
        pin = next(filter(None, (pinned(axis, text, scenario) for axis in own)), None)
        if pin:
            axes[pin.name] = pin
        if not (pin and pin.cases):
            left.append(text)
    idle = [gives_way(text, axis) for text in overrides for axis in varied if path_of(text) == axis.name]
    for index, axis in enumerate(varied):
        source = f"--vary {axis.name}"
        if any(axis.name == earlier.name for earlier in varied[:index]):
            raise InputError(f"{source}: is given twice. Put all its values in one --vary")
        if axis.name in axes and not axis.cases and (cases := axes[axis.name].cases):
            names = (Field(given.value, source).choice(cases) for given in axis.given)
            axis = Axis(axis.name, [Field(name, source) for name in names], cases)
        axes[axis.name] = axis
    return list(axes.values()), left, idle


def _read_grids(section: Field, own: list[str], axes: list[Axis]) -> list[list[Axis]]:
    """Return the axes of each grid. An axis that no grid names, such as one from `--vary`, is in all of them."""
    grids: list[set[str]] = []
    for entry in section.entries():
        if (names := {name.choice(own) for name in entry.entries()}) in grids:
            entry.fail("has the same axes as an earlier grid")
        grids.append(names)
    named = set[str]().union(*grids)
    return [[axis for axis in axes if axis.name in grid or axis.name not in named] for grid in grids] or [axes]


def _read_values(field: Field, axes: list[Axis]) -> dict[str, str]:
    """Read a mapping that gives one value of each of some axes."""
    values = {axis.name: list(map(str, axis.values)) for axis in axes}
    return {
        name: Field(str(given.plain()), given.source, given.line).choice(values[name])
        for name, given in field.only(*values).items()
    }


def _read_chart(entry: Field, own: list[Axis]) -> Chart:
    entry.only(*_CHART_KEYS)
    share, axes = entry["markShare"], [axis.name for axis in own]
    if entry["baseline"].given and entry["logY"].flag():
        entry["logY"].fail("cannot show a difference from a `baseline`, which may be negative")
    if share.given and not entry["mark"].text("").endswith((".neverStarted", ".abandoned", ".scheduled")):
        share.fail("needs a `mark` that counts a workload's jobs, such as workloads.batch.neverStarted")
    if not 0 <= share.number(0.0) < 1:
        share.fail("must be at least 0 and below 1")
    return Chart(
        title=entry["title"].text(),
        x=entry["x"].choice(axes),
        y=check_figure(entry["y"]),
        y_label=entry["yLabel"].text(entry["y"].text()),
        x_label=entry["xLabel"].text("") or None,
        log_x=entry["logX"].flag(),
        log_y=entry["logY"].flag(),
        objective=entry["objective"].number() if entry["objective"].given else None,
        mark=check_figure(entry["mark"]) if entry["mark"].given else None,
        mark_share=share.number(0.0),
        surface=entry["surface"].choice(axes) if entry["surface"].given else None,
        only=_read_values(entry["only"], own),
        baseline=_read_values(entry["baseline"], own),
    )
