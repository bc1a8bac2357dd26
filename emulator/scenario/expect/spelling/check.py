"""Checks each `expect` line against the scenario that it is part of."""

from apiserver.model.input.fields import InputError
from apiserver.model.objects import Obj
from emulator.measure.meter import Meters
from emulator.scenario.expect.spelling import values
from emulator.scenario.expect.spelling.figures import blank_figures, check_result_path
from emulator.scenario.expect.spelling.objects import check_object_path
from emulator.scenario.expect.spelling.words import ScenarioWords
from emulator.spec.expectation import Aggregate, Literal, ObjectPath, ResultPath, Term


def check_spelling(words: ScenarioWords, meters: Meters) -> None:
    """Raise InputError for a line that names something that no run of the scenario can have."""
    if (scenario := words.scenario).expectations:
        blank = blank_figures(meters)
        for line in scenario.expectations:
            try:
                for term, other in ((line.left, line.right), (line.right, line.left)):
                    literal = other.value if isinstance(other, Literal) else None
                    is_ordered = line.operator not in ("==", "!=") and isinstance(term, ObjectPath)
                    _check_term(term, None if is_ordered else literal, blank, words)
            except ValueError as error:
                raise InputError(f"{line.place}: {error}") from None


def _check_term(term: Term, literal: object, blank: Obj, words: ScenarioWords) -> None:
    match term:
        case ResultPath(steps):
            check_result_path(steps, literal, blank, words)
        case ObjectPath():
            check_object_path(term, literal, words)
        case Aggregate():
            values.check_number(literal, f"{term.function}(…)")
            _check_conditions(term, words)


def _check_conditions(term: Aggregate, words: ScenarioWords) -> None:
    if term.function != "count" and term.column in values.TEXT_COLUMNS:
        raise ValueError(f"{term.function} needs a column of numbers, but {term.column} holds text")
    for column, sign, value in term.where:
        if value in (None, ""):
            continue
        if column not in values.TEXT_COLUMNS:
            values.check_number(value, column)
        elif sign in ("==", "!="):
            values.check_cell(term.table, column, f"{value:g}" if isinstance(value, float) else str(value), words)
