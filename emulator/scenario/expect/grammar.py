"""The grammar of `expect` lines: `[MODEL:] [at TIME:] TERM OP TERM`."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from apiserver.model.input.fields import Field, suggestion
from apiserver.model.kinds import Kinds
from apiserver.model.values.duration import parse_duration
from apiserver.model.values.quantity import parse_quantity
from emulator.scenario.sections.timeline import parse_target
from emulator.spec.expectation import Aggregate, Expectation, Literal, ObjectPath, ResultPath, Term
from emulator.spec.paths import split_path
from emulator.spec.result import TABLES

_QUOTED = r"""(?:"[^"]*"|'[^']*')"""
_PLAIN = rf"""(?:{_QUOTED}|\[[^\]]*\]|[^\s=!<>()"'\[\]])+"""
_OPERATOR = r"==|!=|<=|>=|<|>"
_TERM = rf"\w+\((?:{_QUOTED}|[^()\"'])*\)|{_PLAIN}"
_LINE = re.compile(rf"(?:([\w-]+):\s*)?(?:at\s+([^\s:]+)\s*:\s*)?({_TERM})\s*({_OPERATOR})\s*({_TERM})")
_AGGREGATE = re.compile(r"(\w+)\(\s*(\w+)(?:\.(\w+))?(?:\s+where\s+(.*?))?\s*\)")
_CONDITION = re.compile(rf"(\w+)\s*({_OPERATOR}|=)\s*({_PLAIN})(?:\s+and\s+|\s*,\s*|$)")
_FUNCTIONS = ("count", "min", "max", "mean")
_WORDS = {"true": True, "false": False, "null": None}


class KnownNames(NamedTuple):
    """What a line may start with, and what its terms may start with."""

    models: Sequence[str]
    kinds: Kinds
    fields: Sequence[str]  # the result's top-level fields
    named_after_owner: Sequence[str]  # the resources whose objects also go by their owner's name


def read_expectations(section: Field, duration: float | None, known: KnownNames) -> list[Expectation]:
    expectations = []
    for entry in section.entries():
        try:
            expectations.append(expectation := _parse(_line_of(entry), entry.place, known))
        except ValueError as error:
            entry.fail(str(error))
        if duration is not None and (expectation.at or 0) > duration:
            entry.fail("is about a time after the run's end")
    return expectations


def names_an_object(line: Expectation) -> bool:
    return isinstance(line.left, ObjectPath) or isinstance(line.right, ObjectPath)


def reads_files(line: Expectation) -> bool:
    return any(isinstance(term, ObjectPath | Aggregate) for term in (line.left, line.right))


def _line_of(entry: Field) -> str:
    """Return the entry as one line. Without quotes, YAML reads `MODEL: a == 0` as a mapping."""
    if isinstance(entry.value, dict) and len(entry.value) == 1:
        ((prefix, rest),) = entry.items()
        return f"{prefix}: {rest.text()}"
    return entry.text().strip()


def _parse(text: str, place: str, known: KnownNames) -> Expectation:
    match = _LINE.fullmatch(text) if len(text) < 1000 else None
    if not match:
        raise ValueError(f"{text!r} is not of the form [MODEL:] [at TIME:] TERM OP TERM")
    model, at, left, operator, right = match.groups()
    if model and model not in known.models:
        raise ValueError(f"{model!r} is not a model. {suggestion(model, known.models)}")
    terms = _term(left, known), _term(right, known)
    if all(isinstance(term, Literal) for term in terms):
        raise ValueError(f"{left!r} is not in the result. {suggestion(left, known.fields)}")
    return Expectation(text, place, model, parse_duration(at) if at else None, terms[0], operator, terms[1])


def _term(text: str, known: KnownNames) -> Term:
    if match := _AGGREGATE.fullmatch(text):
        return _aggregate(*match.groups(default=""))
    if not text[0].isalpha():
        return Literal(_literal(text))
    resource, slash, rest = text.partition("/")
    group = resource + slash if slash and resource in known.kinds else ""  # a kind's full name has dots
    head = group + re.split(r"[.\[]", rest if group else text, maxsplit=1)[0]
    if "/" in head:
        target, steps = parse_target(head, known.kinds), split_path(text[len(head) :]) if text != head else []
        return ObjectPath(target, steps, target.kind.resource in known.named_after_owner)
    if head in known.fields:
        return ResultPath(split_path(text))
    if head != text:
        raise ValueError(f"{head!r} is not in the result. {suggestion(head, known.fields)}")
    return Literal(_literal(text))


def _literal(text: str) -> Any:
    """Parse a literal. Numbers with units stay text: whether `5m` is a time or a quantity depends on the other side."""
    if re.fullmatch(_QUOTED, text):
        return text[1:-1]
    if text in _WORDS:
        return _WORDS[text]
    if text == "[]":
        return []
    return float(parse_quantity(text)) if re.fullmatch(r"-?[0-9.]+(e-?[0-9]+)?", text) else text


def _aggregate(function: str, table: str, column: str, where: str) -> Aggregate:
    if function not in _FUNCTIONS:
        raise ValueError(f"{function!r} is not a function. {suggestion(function, _FUNCTIONS)}")
    if table not in TABLES:
        raise ValueError(f"{table!r} is not a table. {suggestion(table, TABLES)}")
    if not column and function != "count":
        raise ValueError(f"{function} needs a column, as in {function}({table}.{TABLES[table][-1]})")
    found = list(_CONDITION.finditer(where))
    if "".join(match[0] for match in found) != where:
        raise ValueError(f"{where!r} is not of the form COLUMN OP VALUE [and …]")
    conditions = [(m[1], "==" if m[2] == "=" else m[2], _literal(m[3])) for m in found]
    for name in filter(None, (column, *(condition[0] for condition in conditions))):
        if name not in TABLES[table]:
            raise ValueError(f"{table} has no column {name!r}. {suggestion(name, TABLES[table])}")
    return Aggregate(function, table, column, conditions)
