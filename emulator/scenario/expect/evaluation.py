"""Evaluates an `expect` line against a result."""

import operator
from collections.abc import Callable
from contextlib import suppress
from statistics import fmean
from typing import Any

from apiserver.model.input.fields import suggestion
from apiserver.model.objects import Obj
from apiserver.model.values.duration import parse_duration
from apiserver.model.values.quantity import parse_quantity
from emulator.scenario.expect.grammar import names_an_object
from emulator.spec.expectation import Aggregate, Expectation, Literal, ObjectPath, ResultPath, Term
from emulator.spec.result import Result

_OPERATORS: dict[str, Callable[[Any, Any], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_FUNCTIONS: dict[str, Callable[[list[float]], float]] = {"min": min, "max": max, "mean": fmean}


class _MissingError(Exception):
    """A term names something that is not there. The line then fails, whatever its operator."""


def evaluate(line: Expectation, result: Result) -> Obj:
    """Return the line's entry in the result: its text, whether it held, and the values that were found."""
    try:
        left, right = _value(line.left, result), _value(line.right, result)
        _refuse_unlike(left, right)
    except _MissingError as error:
        return {"line": line.text, "held": False, "found": str(error)}
    # `5m` is a time beside a figure, and a quantity beside an object's field.
    quantities = names_an_object(line)
    bounds = _is_lower_bound(line.left, result), _is_lower_bound(line.right, result)
    held = _holds(left, line.operator, right, quantities) and _is_certain(left, line.operator, right, *bounds)
    shown = [
        f"≥{_shown(value)}" if is_bound else _shown(value)
        for value, is_bound in zip((left, right), bounds, strict=True)
    ]
    return {"line": line.text, "held": held, "found": f"{shown[0]} {line.operator} {shown[1]}"}


def _is_lower_bound(term: Term, result: Result) -> bool:
    """Return whether the term is only a lower bound, as a statistic is while jobs still wait."""
    if not isinstance(term, ResultPath):
        return False
    return term.steps[-1] in _children(_figure(result, term.steps[:-1])).get("lowerBounds", ())


def _is_certain(left: Any, sign: str, right: Any, left_is_bound: bool, right_is_bound: bool) -> bool:
    """Return whether a comparison that holds would also hold for every value that its lower bounds allow."""
    if not (left_is_bound or right_is_bound) or None in (left, right):
        return True
    if left_is_bound and right_is_bound:
        return False
    if sign == "!=":
        return _holds(left, ">" if left_is_bound else "<", right)
    return sign in ((">", ">=") if left_is_bound else ("<", "<="))


def _refuse_unlike(left: Any, right: Any) -> None:
    """Fail a comparison of a group of figures with a single value, as `!=` would always hold."""
    for one, other in ((left, right), (right, left)):
        if isinstance(one, dict) and other is not None and not isinstance(other, dict):
            raise _MissingError(f"a group, not a single value. It has {', '.join(one) or 'nothing'}")


def _value(term: Term, result: Result) -> Any:
    match term:
        case Literal(value):
            return value
        case ResultPath(steps):
            return _figure(result, steps)
        case ObjectPath():
            return _field(term, result)
    return _aggregate(term, result)


def _figure(found: Any, steps: list[str]) -> Any:
    for step in steps:
        children = _children(found)
        if step not in children:
            raise _MissingError(f"no {step!r} in the result. {suggestion(step, children)}")
        found = children[step]
    return found


def _field(term: ObjectPath, result: Result) -> Any:
    """Return an object's field. An absent field is null, as is an absent object that is named without a field."""
    (kind, namespace, name), steps = term.target, term.steps
    by_name = {
        obj["metadata"]["name"]: obj
        for obj in result.objects()
        if (obj["apiVersion"], obj["kind"]) == (kind.api_version, kind.name)
        and obj["metadata"].get("namespace", "") == namespace
    }
    if term.goes_by_owner:
        owned = [(obj, owner) for obj in by_name.values() for owner in obj["metadata"].get("ownerReferences", ())]
        by_name = {prefix + o["name"]: obj for obj, o in owned for prefix in ("", f"{o['kind'].lower()}-")} | by_name
    for taken in range(len(steps) + 1):
        if found := by_name.get(".".join([name, *steps[:taken]])):
            value: Any = found
            for step in steps[taken:]:
                value = _children(value).get(step)
            return value
    if steps:
        raise _MissingError(f"no {kind.name} named {name!r}")
    return None


def _children(value: Any) -> dict[str, Any]:
    """Return a value's members by key. A list's entries go by their index, `name` or `type`."""
    if not isinstance(value, list):
        return value if isinstance(value, dict) else {}
    named = {entry.get("name") or entry.get("type"): entry for entry in value if isinstance(entry, dict)}
    return {key: entry for key, entry in named.items() if key} | {str(i): entry for i, entry in enumerate(value)}


def _aggregate(term: Aggregate, result: Result) -> float | None:
    rows = (
        row
        for row in result.table(term.table)
        if all(_holds(row[column] or None, sign, None if value == "" else value) for column, sign, value in term.where)
    )
    if term.function == "count":
        return sum(not term.column or row[term.column] != "" for row in rows)
    values = [number for row in rows if (number := as_number(row[term.column], False)) is not None]
    return round(_FUNCTIONS[term.function](values), 6) if values else None


def _holds(left: Any, sign: str, right: Any, quantities: bool = False) -> bool:
    numbers = as_number(left, quantities), as_number(right, quantities)
    if None not in numbers:
        return _OPERATORS[sign](*numbers)
    if sign in ("==", "!="):
        return _OPERATORS[sign](_word(left), _word(right))
    return isinstance(left, str) and isinstance(right, str) and _OPERATORS[sign](left, right)


def _word(value: Any) -> Any:
    """Spell a truth value as a condition's status does: "True" or "False"."""
    return str(value) if isinstance(value, bool) else value.title() if value in ("true", "false") else value


def as_number(value: Any, quantities: bool = False) -> float | None:
    """Return the value as a number, or None. `5m` is 300 seconds, or with `quantities` five thousandths."""
    if isinstance(value, bool) or not isinstance(value, int | float | str):
        return None
    if not isinstance(value, str):
        return float(value)
    if value.endswith("%") and (percent := as_number(value[:-1], quantities)) is not None:
        return percent / 100
    parsers: list[Callable[[str], Any]] = [parse_duration, parse_quantity]
    for parse in reversed(parsers) if quantities else parsers:
        with suppress(ValueError):
            return float(parse(value))
    return None


def _shown(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.10g}"
    return "null" if value is None else str(value)[:200]
