"""Checks the names in a scenario, which become names of Kubernetes objects."""

import re

from apiserver.model.input.fields import Field

_NAME = re.compile(r"[a-z0-9]([-a-z0-9.]{0,61}[a-z0-9])?")


def is_name(text: str) -> bool:
    return _NAME.fullmatch(text) is not None


def read_name(field: Field, default: str | None = None) -> str:
    name = field.text(default)
    if not is_name(name):
        field.fail(f"{name!r} is not a name: use up to 63 lowercase letters, digits, - and .")
    return name


def refuse_repeats(entries: list[Field], names: list[str]) -> None:
    first: dict[str, int] = {}
    for index, name in enumerate(names):
        if first.setdefault(name, index) != index:
            entries[index].fail(f"the name {name!r} is used twice. Rename one of the entries")
