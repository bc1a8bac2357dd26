"""What follows from the meters' declarations: the result's fields, and the figures and tables that are shown.

Each function takes the add-ons' meters, and adds the built-in meters itself. The declarations of a meter from
outside schedlab are stored in the result, so showing a result never runs that meter's code.
"""

from collections.abc import Iterable, Mapping, Sequence
from sys import float_info
from typing import Any

from msgspec import Struct, ValidationError, convert, json
from msgspec.structs import replace

from apiserver.model.objects import Obj
from emulator.measure.built_in import BUILT_IN
from emulator.measure.evidence import Evidence
from emulator.measure.figure import Figure, FigureTable
from emulator.measure.finding import Finding
from emulator.measure.meter import Meters
from emulator.measure.styles import STYLES, number, seconds
from emulator.spec.result import Result

SHOWS = "shows"  # the result's field for the stored declarations

# The recorder and the runtime write these fields, before and after those of the meters.
_LEADING = (
    *map(Figure, ("format", "seed", "clock", "model")),
    Figure("simulatedSeconds", "emulated time", seconds, position=10),
    Figure("cooldownSeconds", "cooldown", seconds, position=100, hides_zero=True),
    Figure("wallSeconds", style=seconds),
    *map(Figure, ("endedBy", "incomplete")),
)
_TRAILING = (Figure("notes"), Figure("expect"))


class _StoredFigure(Struct, rename="camel", omit_defaults=True):
    path: str
    style: str
    label: str = ""
    hides_zero: bool = False


class _StoredTable(Struct):
    title: str
    caption: str
    header: list[str]
    rows: list[list[str]]

    def declared(self) -> FigureTable:
        return FigureTable(self.title, self.header, lambda _: self.rows, self.caption)


class _Stored(Struct):
    figures: list[_StoredFigure] = []
    tables: list[_StoredTable] = []
    findings: list[Finding] = []


def fields_of(meters: Meters) -> Sequence[str]:
    """Return the result's top-level fields, in order. Raise ValueError if two meters declare the same field."""
    in_order = sorted(dict.fromkeys((*BUILT_IN, *meters)), key=lambda meter: meter.position)
    owners = {SHOWS: "the recorder"}
    for owner, figures in (
        ("the recorder", _LEADING),
        *((f"{meter.__module__}.{meter.__name__}", meter.shows) for meter in in_order),
        ("the recorder", _TRAILING),
    ):
        for figure in figures:
            if (first := owners.setdefault(field := figure.path.partition(".")[0], owner)) != owner:
                raise ValueError(f"{first} and {owner} both declare the result's field {field!r}")
    return tuple(owners)[1:]


def figures_of(result: Mapping[str, Any], meters: Meters) -> list[Figure]:
    """Return all the figures that are declared for a result."""
    shipped = (figure for meter in (*BUILT_IN, *meters) if _is_shipped(meter) for figure in meter.shows)
    return [*_LEADING, *shipped, *stored_figures(result)]


def stored_figures(result: Mapping[str, Any]) -> list[Figure]:
    """Return the figures of the meters from outside schedlab."""
    return [
        Figure(each.path, each.label, STYLES.get(each.style, number), hides_zero=each.hides_zero)
        for each in _stored(result).figures
    ]


def tables_of(result: Mapping[str, Any], meters: Meters) -> list[FigureTable]:
    """Return all the tables that are declared for a result, in order."""
    shipped = (table for meter in (*BUILT_IN, *meters) if _is_shipped(meter) for table in meter.tables)
    return [*sorted(shipped, key=lambda table: table.position), *(each.declared() for each in _stored(result).tables)]


def findings_of(evidence: Evidence, meters: Meters) -> list[Finding]:
    """Return the findings that the meters give."""
    shipped = (each for meter in (*BUILT_IN, *meters) if _is_shipped(meter) for each in meter.findings(evidence))
    return [*shipped, *_stored(evidence.result).findings]


def declarations_to_store(result: Mapping[str, Any], meters: Meters) -> Obj:
    """Return the field `shows`, or nothing if no meter from outside schedlab declares anything."""
    outside = [meter for meter in meters if not _is_shipped(meter)]
    figures = [
        _StoredFigure(f.path, f.style.__name__, f.label if f.when is None or f.when(result) else "", f.hides_zero)
        for f in sorted((figure for meter in outside for figure in meter.shows), key=lambda figure: figure.position)
    ]
    tables = [
        _StoredTable(t.title, t.caption, list(t.header), [list(map(str, row)) for row in t.rows(result)])
        for t in sorted((table for meter in outside for table in meter.tables), key=lambda table: table.position)
    ]
    found = (each for meter in outside for each in meter.findings(Evidence(Result(result, {}))))
    findings = [replace(each, harm=min(float_info.max, float(each.harm))) for each in found]  # JSON has no infinity
    stored = json.decode(json.encode(_Stored(figures, tables, findings)))  # as a saved result gives it back
    return {SHOWS: stored} if figures or tables or findings else {}


def restore_means(result: Obj, at_duration: Obj, figures: Iterable[Figure]) -> None:
    """Put back the means over time as they were when `duration` ended. A cooldown only completes the jobs' figures."""
    for figure in (each for each in figures if each.is_mean_over_time):
        groups = {tuple(steps): group for steps, group in figure.find(result)}
        for steps, earlier in figure.find(at_duration):
            if group := groups.get(tuple(steps)):
                group[steps[-1]] = earlier[steps[-1]]


def _is_shipped(meter: type) -> bool:
    return meter.__module__.startswith("emulator.")


def _stored(result: Mapping[str, Any]) -> _Stored:
    try:
        return convert(result.get(SHOWS, {}), _Stored)
    except ValidationError as error:
        raise ValueError(f"`{SHOWS}`: {error}") from None
