"""What the Python API returns: values that show themselves in a notebook as the commands print them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

from emulator.spec import result as spec

if TYPE_CHECKING:
    from pandas import DataFrame

    from emulator.display.blocks import Block


class Shown:
    """A value that IPython displays as sentences and tables."""

    def _blocks(self) -> Iterable["Block"]:
        raise NotImplementedError

    def to_text(self) -> str:
        from emulator.display.blocks import as_text

        return as_text(self._blocks())

    def _repr_html_(self) -> str:
        from emulator.display.blocks import as_html

        return as_html(self._blocks())

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(self.to_text())


class Result(Shown, spec.Result):
    """The figures of a run, with its tables, objects and events."""

    @classmethod
    def of(cls, result: spec.Result) -> Self:
        return cls(result, result.files)

    def _blocks(self) -> Iterable["Block"]:
        from emulator.addons.built_in import BUILT_IN
        from emulator.display import tables
        from emulator.report.earlier import with_bounds_marked
        from emulator.report.findings.ranking import opening_line

        result = spec.Result(with_bounds_marked(self), self.files)
        return [*filter(None, [opening_line(result, BUILT_IN.meters)]), *tables.of_one(result), *remarks({"": result})]


class Comparison(Shown, dict[str, Result]):
    """Results by the name of their scenario, model or engine."""

    def frame(self, name: str | None = None) -> "DataFrame":
        """Return a row of figures for each run, or else all the runs' tables of this name. `run` tells them apart."""
        from emulator.experiments.sweep.figures import figures_of
        from emulator.spec.frames import frame_of, frame_of_records, stacked

        if name is None:
            return frame_of_records([{"run": run, **figures_of(result)} for run, result in self.items()], ["run"])
        return stacked(frame_of(["run"], ([run] for run in self)), [result.frame(name) for result in self.values()])

    def _blocks(self) -> Iterable["Block"]:
        from emulator.display.tables import side_by_side

        return [side_by_side(self), *remarks({f"{name}: ": result for name, result in self.items()})]


class Answer(Shown, spec.Figures):
    """What a command prints with `-o json`. Its keys also read as attributes, and `print` gives the usual text."""

    def __init__(self, fields: Mapping[str, Any], blocks: Iterable["Block"], rows: Sequence[Mapping[str, Any]]) -> None:
        super().__init__(fields)
        self._shown, self._rows = list(blocks), rows

    def frame(self) -> "DataFrame":
        """Return the answer's table, which has a row for each node, step or figure."""
        from emulator.spec.frames import frame_of_records

        text = ("node", "refusedBy", "reason", "message", "cause")
        return frame_of_records(self._rows, text if self._rows else ("reason", "message"))

    def __str__(self) -> str:
        return self.to_text()

    def _blocks(self) -> Iterable["Block"]:
        return self._shown


def remarks(results: Mapping[str, spec.Result]) -> list[str]:
    """Return the runs' notes, each kind once, and what was broken in them. The keys are prefixes."""
    from emulator.display.tables import notes_of
    from emulator.report.sweep.notes import gathered

    notes = gathered([(prefix, note) for prefix, result in results.items() for note in notes_of(result)])
    broken = [f"broken: {prefix}{text}" for prefix, result in results.items() for text in result.broken]
    return [*(f"note: {prefix}{note}" for prefix, note in notes), *broken]
