"""What a sweep's curves say, in plain words."""

from collections.abc import Iterator
from itertools import chain

from apiserver.model.objects import Obj
from emulator.measure.finding import Finding
from emulator.measure.headlines import has_lagged, runs_fewer_replicas
from emulator.measure.statistics.estimates import paired_difference
from emulator.measure.styles import number
from emulator.measure.wording import paragraph
from emulator.report.findings.workloads import with_the_rest
from emulator.report.sweep.curves import Chart, Curves, Key, Point, as_numbers, crossing, name_of, panels_of, shortened
from emulator.report.sweep.leads import Lead, SweepFinding
from emulator.report.sweep.notes import gathered
from emulator.report.sweep.units import with_interval, without_unit
from emulator.spec.result import Result
from schedulers.concurrency import models_where

MARK = "†"

_MAX_NAMED = 10


def of_sweep(drawn: list[tuple[Chart, Curves]], runs: list[Obj]) -> list[Finding]:
    """Return the findings in the order that the author gave the charts. Flat charts say least, and go last."""
    in_order = sorted(drawn, key=lambda each: len({p.mean for points in each[1].values() for p in points}) == 1)
    return [*(SweepFinding(of_chart(*each), leads=_extremes(*each)) for each in in_order), *_of_runs(runs)]


def _extremes(chart: Chart, curves: Curves) -> dict[str, Lead]:
    """Lead to the points with the highest and the lowest mean. A label ranks neither, as a mean may be only a bound."""
    points = [((*key, (chart.x, point.x)), point) for key, own in curves.items() for point in own]
    ends = (pick(points, key=lambda each: each[1].mean) for pick in (max, min))
    return {f"pods of {', '.join(value for _, value in key)} ({_shown(chart, p)})": p.lead for key, p in ends}


def of_chart(chart: Chart, curves: Curves) -> str:
    """Describe a chart: an opening line, and then a line for each curve or heat map."""
    everything = [(key, point) for key, points in curves.items() for point in points]
    low, high = (pick(everything, key=lambda each: each[1].mean) for pick in (min, max))
    subject, labels = subject_of(chart), list(dict.fromkeys(point.x for _, point in everything))
    numbers, panels = as_numbers(labels, chart.x), panels_of(chart, curves)
    lines: list[str] = []
    if low[1].mean == high[1].mean:
        lead = f"{subject} is {_shown(chart, high[1])} throughout{_count_past(chart, [p for _, p in everything])}."
    elif chart.surface and len(panels) <= _MAX_NAMED:
        axes = f"{across_of(chart)} and {shortened(chart.surface)}"
        lead = f"{subject} over {axes}{'' if chart.objective is None else ', with means past the objective in bold'}:"
        lines = [_named(key, _span(chart, [*chain(*rows.values())])) for key, rows in panels.items()]
    elif numbers and len(labels) > 1 and len(curves) <= _MAX_NAMED:
        first, last = (labels[numbers.index(pick(numbers))] for pick in (min, max))
        lead = f"{subject} against {across_of(chart)}, from {first} to {last}:"
        lines = [_named(key, _course(chart, points, first, last)) for key, points in curves.items()]
    elif len(labels) <= _MAX_NAMED and len(curves) <= _MAX_NAMED:
        is_open = any(min(points, key=lambda point: point.mean).is_lower_bound for points in curves.values())
        lead = f"{subject}, {'not ranked, as the lowest is only a lower bound' if is_open else 'lowest first'}:"
        lines = [_named(key, _listed(chart, points, not is_open)) for key, points in curves.items()]
    else:
        least, most = (f"{_shown(chart, p)} ({name_of((*key, (chart.x, p.x)))})" for key, p in (low, high))
        lead = f"{subject} runs from {least} to {most}{_count_past(chart, [p for _, p in everything])}."
    if len(lines) == 1:
        lead, lines = f"{lead} {lines[0]}", []
    if low[1].mean < high[1].mean and (gap := _gap(chart, low[1], high[1])):
        lines.append(f"Paired by seed, the highest mean less the lowest is {gap}.")
    return "\n".join([lead, *lines])


def _gap(chart: Chart, low: Point, high: Point) -> str:
    """Write the paired difference between two points, or return "" if the difference has no interval."""
    found = paired_difference(high.readings, low.readings)
    if found is None or found.half_width is None or low.is_lower_bound:
        return ""
    return with_interval(found, low.style) + ", which may be chance" * (found.mean <= found.half_width)


def _of_runs(runs: list[Obj]) -> Iterator[Finding]:
    """Yield what no curve shows: failures, lag, broken checks and the runs' own notes."""
    done = [(run_name(run), Result(run["result"], {})) for run in runs if run.get("result")]
    leads = {run_name(run): Lead(run.get("point", ""), seed=run["seed"]) for run in runs}

    def about(names: list[str], text: str, is_pinned: bool = True) -> Finding:
        return SweepFinding(text, is_pinned=is_pinned, leads={"the first" if names[1:] else "the run": leads[names[0]]})

    if failed := {run_name(run): " ".join(run.get("error", "").split()) for run in runs if not run.get("result")}:
        causes = with_the_rest([f"At {name}: {error}" for name, error in gathered(failed.items())])
        yield about(
            [*failed], paragraph(f"{len(failed)} of {len(runs)} runs failed, and are left out.", details=causes)
        )
    if lagged := [name for name, result in done if has_lagged(result)]:
        yield about(
            lagged, f"{len(lagged)} of {len(done)} runs lagged behind the clock, which adds to waits and conflicts."
        )
    if fewer := [name for name, result in done if runs_fewer_replicas(result)]:
        models = " or ".join(models_where(lambda traits: traits.one_turn))
        said = f"{len(fewer)} of {len(done)} runs had fewer replicas than were asked for"
        yield about(fewer, f"{said}: {models} runs one of a scheduler.")
    if gaps := [name for name, result in done if result.get("incomplete")]:
        yield about(gaps, f"{len(gaps)} of {len(done)} results are incomplete: part of the run was not recorded.")
    broken = [(name, f"A check failed, {text}.") for name, result in done for text in result.broken]
    notes = [(name, note) for name, result in done for note in result["notes"]]
    for place, (name, note) in enumerate(gathered(broken)):
        yield about([name], f"At {name}: {note}", is_pinned=place < _MAX_NAMED)
    yield from (about([name], f"At {name}: {note}", is_pinned=False) for name, note in gathered(notes))


def meaning_of_mark(chart: Chart) -> str:
    path, share = str(chart.mark), f"{chart.mark_share * 100:g}%"
    if path.endswith(".neverStarted"):
        return f"over {share} of jobs never started" if chart.mark_share else "some jobs never started"
    return f"{shortened(path)} above {f'{share} of jobs' if chart.mark_share else 0}"


def subject_of(chart: Chart) -> str:
    return f"{chart.title} ({without_unit(chart.y_label)})"


def across_of(chart: Chart) -> str:
    return without_unit(chart.x_label or shortened(chart.x)) or "run"


def run_name(run: Obj) -> str:
    return name_of((*((path, str(value)) for path, value in run["set"].items()), ("seed", str(run["seed"]))))


def _named(key: Key, text: str) -> str:
    return f"{name_of(key)}: {text}." if key else f"{text}."


def _shown(chart: Chart, point: Point) -> str:
    return point.estimate.bound + point.style(point.mean) + MARK * point.marked


def _listed(chart: Chart, points: list[Point], ranked: bool) -> str:
    in_order = sorted(points, key=lambda point: point.mean) if ranked else points
    said = ", ".join(f"{point.x} ({_shown(chart, point)})" for point in in_order) + _count_past(chart, points)
    # Whether a low figure is a good one is not known here, so the words name no winner.
    gap = ranked and len(points) > 2 and in_order[0].mean < in_order[1].mean and _gap(chart, *in_order[:2])
    return f"{said}. {in_order[1].x} is above {in_order[0].x} by {gap}" if gap else said


def _span(chart: Chart, points: list[Point]) -> str:
    low, high = (_shown(chart, pick(points, key=lambda point: point.mean)) for pick in (min, max))
    return (f"{low} throughout" if low == high else f"from {low} to {high}") + _count_past(chart, points)


def _count_past(chart: Chart, points: list[Point]) -> str:
    if chart.objective is None:
        return ""
    past = sum(point.mean > chart.objective for point in points)
    unsure = sum(point.is_lower_bound and point.mean <= chart.objective for point in points)
    perhaps = f", and perhaps at {unsure} with a lower bound" if unsure else ""
    return f"; past {points[0].style(chart.objective)} at {past or 'none'} of {len(points)} points{perhaps}"


def _course(chart: Chart, points: list[Point], first: str, last: str) -> str:
    """Describe a curve by its two ends, and by its peak if the peak is well above both."""
    start, end, peak = points[0], points[-1], max(points, key=lambda point: point.mean)

    def at(point: Point, expected: str = "") -> str:
        return _shown(chart, point) + ("" if point.x == expected else f" at {point.x}")

    if len({_shown(chart, point) for point in points}) == 1 and (start.x, end.x) == (first, last):
        said = f"{_shown(chart, start)} throughout"
    else:
        by_way = f", with a peak of {at(peak)}" if peak.mean > 1.1 * max(start.mean, end.mean) else ""
        said = f"from {at(start, first)} to {at(end, last)}{by_way}"
    return said if chart.objective is None else f"{said}. It {_against_objective(chart, points)}"


def _against_objective(chart: Chart, points: list[Point]) -> str:
    level, found = points[0].style(chart.objective), crossing(chart, points)
    if found is None and any(point.is_lower_bound for point in points):
        return f"is not known to stay within {level}"
    if found is None:
        return f"stays within {level}{MARK * any(point.marked for point in points)}"
    back = f", and is within it from {found.within_from} on" if found.within_from else ""
    if found.x is None:
        return f"is past {level} at {found.after}{back}"
    near = number(float(f"{found.x:.2g}")) + " s" * found.is_time
    return f"passes {level} at about {near} (between {found.before} and {found.after}){back}"
