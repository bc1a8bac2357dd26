"""The rows of the main table, in the terminal and in the report."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import groupby
from typing import Any, NamedTuple

from emulator.measure.declarations import figures_of
from emulator.measure.figure import ANY_NAME, Figure, Headline
from emulator.measure.meter import Meters
from emulator.measure.meters.lag import TOLERATED_MEAN_SECONDS
from emulator.measure.statistics.estimates import AT_LEAST
from emulator.measure.styles import UNKNOWN

LAGGED = "LAGGED"
WAITED_FOR = "pods waited most for"
REPLICAS_RUN = "replicas run"
KEY_TO_BOUNDS = (
    "≥ marks a lower bound: the run ended before some jobs had started or finished. "
    "A `cooldown` gives jobs more time to start, which helps only if their pods can fit."
)

CAUSE_NAMES = {
    "controller": "their controller",
    "quota": "quota",
    "schedulerQueue": "the scheduler",
    "noRoom": "room",
    "bindLimit": "the bind limit",
    "conflicts": "conflicts",
    "kubelet": "the kubelet",
}

Results = Collection[Mapping[str, Any]]


class Row(NamedTuple):
    """A row of the main table, for one result."""

    label: str
    steps: list[str]  # the figure's path in the result
    headline: Headline


def has_lagged(result: Mapping[str, Any]) -> bool:
    return bool(result["lag"]["mean"] > TOLERATED_MEAN_SECONDS)


def replicas_run(result: Mapping[str, Any]) -> str:
    """Return how many of the requested replicas ran, such as `1 of 4`."""
    return "{} of {}".format(*_replica_counts(result))


def runs_fewer_replicas(result: Mapping[str, Any]) -> bool:
    run, asked = _replica_counts(result)
    return run < asked


def _replica_counts(result: Mapping[str, Any]) -> tuple[int, int]:
    schedulers = [each for each in result["schedulers"].values() if "replicasAsked" in each]
    return sum(len(each["replicas"]) for each in schedulers), sum(each["replicasAsked"] for each in schedulers)


def headline_rows(results: Results, meters: Meters = ()) -> list[list[str]]:
    """Return the main table's rows. Each has a label, and a cell for each result."""
    columns = [headlines(result, meters, results) for result in results]
    labels = dict.fromkeys(label for column in columns for label in column)
    rows = [[label, *(column.get(label, UNKNOWN) for column in columns)] for label in labels]
    return [*rows, [REPLICAS_RUN, *map(replicas_run, results)]] if any(map(runs_fewer_replicas, results)) else rows


def count_rows(results: Results) -> list[list[str]]:
    """Return the rows that follow the main table's: the pod counts that it lacks, and how many `expect` lines held."""
    names = dict.fromkeys(name for result in results for name, count in result["pods"].items() if count)
    rows = [
        [f"pods {name}", *(f"{result['pods'].get(name, 0):,}" for result in results)]
        for name in names
        if name not in ("pending", "onDeadNodes")
    ]
    expected = [result.get("expect") or () for result in results]
    held = [f"{sum(line['held'] for line in lines)} of {len(lines)}" for lines in expected]
    return [*rows, ["expect lines held", *held]] if any(expected) else rows


def model_rows(results: Mapping[str, Mapping[str, Any]]) -> list[list[str]]:
    """Return a row of the results' models, or no row if they all have the same or are named after theirs."""
    models = [result["model"] or UNKNOWN for result in results.values()]
    return [["model", *models]] if len(set(models)) > 1 and models != list(results) else []


def key_to_bounds(rows: Iterable[Iterable[str]]) -> str:
    """Return the sentence that explains `≥`, or "" if no cell has that sign."""
    return KEY_TO_BOUNDS if any(AT_LEAST in cell for row in rows for cell in row) else ""


def largest_cause(result: Mapping[str, Any]) -> str | None:
    """Return the key of the largest share of `bottleneck`, or None if no pod has waited."""
    shares: dict[str, float] = {cause: share for cause, share in result.get("bottleneck", {}).items() if share}
    return max(shares, key=shares.__getitem__, default=None)


def headlines(result: Mapping[str, Any], meters: Meters = (), beside: Results = ()) -> dict[str, str]:
    """Return one result's cells of the main table, by label."""
    cause = largest_cause(result)
    rows = {WAITED_FOR: f"{CAUSE_NAMES[cause]} ({result['bottleneck'][cause]:.0%})"} if cause else {}
    rows |= {label: str(headline) for label, headline in headline_values(result, meters, beside).items()}
    if result["clock"] == "real":
        rows["kept up with the clock"] = f"no: {LAGGED}" if has_lagged(result) else "yes"
    return rows


def headline_values(result: Mapping[str, Any], meters: Meters = (), beside: Results = ()) -> dict[str, Headline]:
    """Return the numbers of the main table, by label. A figure whose label is taken gets its path added."""
    values: dict[str, Headline] = {}
    for label, steps, headline in rows_of(result, figures_of(result, meters), beside):
        values[f"{label} ({'.'.join(steps)})" if label in values else label] = headline
    return values


def rows_of(result: Mapping[str, Any], figures: Iterable[Figure], beside: Results = ()) -> Iterator[Row]:
    """Yield the rows of the figures that have a label. The rows of one name, such as a workload's, stay together.

    A label gets the name if there are several, here or in a result `beside` this one, so that their rows line up.
    """
    shown = [figure for figure in figures if figure.label and (figure.when is None or figure.when(result))]
    shown.sort(key=lambda figure: figure.position)
    for _, neighbours in groupby(shown, key=lambda figure: figure.path.partition(ANY_NAME)[0]):
        by_name: dict[str, list[Row]] = {}
        for figure in neighbours:
            found = list(figure.find(result))
            is_alone = len(found) == 1 and all(len(list(figure.find(other))) < 2 for other in beside)
            for steps, group in found:
                name = ", ".join(step for step, own in zip(steps, figure.steps, strict=True) if own == ANY_NAME)
                label = figure.label if is_alone or "{}" in figure.label else f"{figure.label} ({{}})"
                headline = Headline.of(group, steps[-1], figure.style)
                if headline.value or not figure.hides_zero:
                    by_name.setdefault(name, []).append(Row(label.replace("{}", name), steps, headline))
        yield from (row for rows in by_name.values() for row in rows)
