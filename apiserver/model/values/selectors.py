"""Label selectors, in their object form and their text form."""

import re
from typing import NamedTuple

from apiserver.model.objects import Labels, Obj
from apiserver.model.values.names import key_fault, label_value_fault

_INTEGER = re.compile(r"[+-]?[0-9]+")
_WORD = r"[A-Za-z0-9][-A-Za-z0-9_./]*"
_REQUIREMENT = re.compile(
    rf"\s*(?:!\s*(?P<absent>{_WORD})|(?P<key>{_WORD})"
    rf"(?:\s*(?P<sign>==|!=|=|>|<)\s*(?P<value>{_WORD})?"
    rf"|\s+(?P<word>in|notin)\s*\((?P<values>[^()]*)\))?)\s*(?:,(?=.)|$)"
)
_SIGNS = {"In": "=", "Gt": ">", "Lt": "<"}
_OPERATORS = {"=": "In", "==": "In", "in": "In", "!=": "NotIn", "notin": "NotIn", ">": "Gt", "<": "Lt"}


class Requirement(NamedTuple):
    """One condition on a label, such as `tier In (a, b)`. A selector requires all of its conditions."""

    key: str
    operator: str
    values: tuple[str, ...] = ()

    def matches(self, labels: Labels) -> bool:
        value = labels.get(self.key)
        match self.operator:
            case "In":
                return value in self.values
            case "NotIn":
                return value not in self.values
            case "Exists":
                return value is not None
            case "DoesNotExist":
                return value is None
        if value is None or not _INTEGER.fullmatch(value):
            return False
        bound = int(self.values[0])
        return int(value) > bound if self.operator == "Gt" else int(value) < bound


Selector = tuple[Requirement, ...]

NOTHING: Selector = (Requirement("", "In"),)


def matches(selector: Selector, labels: Labels) -> bool:
    return all(requirement.matches(labels) for requirement in selector)


def equalities(labels: Labels | None) -> Selector:
    return tuple(Requirement(key, "In", (value,)) for key, value in sorted((labels or {}).items()))


def expressions(raw: list[Obj] | None) -> Selector:
    return tuple(_checked(item["key"], item["operator"], tuple(item.get("values") or ())) for item in raw or ())


def label_selector(raw: Obj | None) -> Selector:
    """Parse a LabelSelector. An absent selector matches nothing, and an empty one matches everything."""
    if raw is None:
        return NOTHING
    return equalities(raw.get("matchLabels")) + expressions(raw.get("matchExpressions"))


def parse_selector(text: str) -> Selector:
    """Parse a selector in the form of `kubectl -l`: `app=web,tier in (a,b),!canary`."""
    text, position, found = text.strip(), 0, []
    while position < len(text):
        match = _REQUIREMENT.match(text, position)
        if not match:
            raise ValueError(f"unable to parse requirement: {text[position:]!r}")
        position = match.end()
        if match["absent"]:
            found.append(Requirement(match["absent"], "DoesNotExist"))
        elif match["sign"]:
            found.append(_checked(match["key"], _OPERATORS[match["sign"]], (match["value"] or "",)))
        elif match["word"]:
            values = tuple(value.strip() for value in match["values"].split(","))
            found.append(_checked(match["key"], _OPERATORS[match["word"]], values))
        else:
            found.append(Requirement(match["key"], "Exists"))
    for key, _, values in found:
        for word, fault in ((key, key_fault(key)), *((value, label_value_fault(value)) for value in values)):
            if fault:
                raise ValueError(f"unable to parse requirement: invalid label key or value {word!r}: {fault}")
    return tuple(found)


def format_selector(selector: Selector) -> str:
    """Return the selector as the text that `parse_selector` reads."""
    return ",".join(map(_format_requirement, sorted(selector)))


def _format_requirement(requirement: Requirement) -> str:
    key, operator, values = requirement
    if operator in ("Exists", "DoesNotExist"):
        return key if operator == "Exists" else f"!{key}"
    if operator in ("Gt", "Lt") or (operator == "In" and len(values) == 1):
        return f"{key}{_SIGNS[operator]}{values[0]}"
    return f"{key} {operator.lower()} ({','.join(sorted(values))})"


def _checked(key: str, operator: str, values: tuple[str, ...]) -> Requirement:
    if operator in ("Gt", "Lt"):
        if len(values) != 1 or not _INTEGER.fullmatch(values[0]):
            raise ValueError(f"operator {operator} on {key!r} takes one integer")
    elif operator not in ("In", "NotIn", "Exists", "DoesNotExist"):
        raise ValueError(f"{operator!r} is not a valid selector operator")
    return Requirement(key, operator, values)
