"""Applies `--set PATH=VALUE` to a scenario's document."""

import os
import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

from apiserver.model.input.fields import Field, InputError, suggestion
from apiserver.model.input.yaml_text import parse_documents
from emulator.spec.paths import split_path

_FILE_NAME = re.compile(r"[^\s=:{<]+")  # an inline configuration has one of these characters
_CODE = re.compile(r"[^\0\n]{1,200}\.py:\w+")


class ScenarioOverride(str):
    """An override that the scenario's own file gives, so that its paths are relative to that file."""


def apply_override(document: Field, assignment: str, folder: Path, file_keys: Collection[str]) -> Field:
    """Return the document with the value set. `file_keys` take paths, and `folder` is the scenario's."""
    source = f"--set {assignment}"
    path, equals, text = assignment.partition("=")
    try:
        steps = split_path(path.strip())
    except ValueError as error:
        raise InputError(f"{source}: {error}") from None
    if not equals:
        raise InputError(f"{source}: expected PATH=VALUE, such as seed=7")
    values = parse_documents(text, source)
    value = values[0].as_written() if values else None
    if not isinstance(assignment, ScenarioOverride) and folder.resolve() != Path.cwd():
        key = next((step for step in reversed(steps) if not step.isdecimal()), "")
        value = _from_working_folder(value, key in file_keys, file_keys)
    return _with(document, steps, Field.of(value, source))


def _from_working_folder(value: Any, names_files: bool, file_keys: Collection[str]) -> Any:
    """Return the value with its paths made absolute. `names_files` says whether its key is one that takes paths."""
    if isinstance(value, dict):
        if "kind" in value and "metadata" in value:  # a Kubernetes object names no files
            return value
        return {key: _from_working_folder(item, key in file_keys, file_keys) for key, item in value.items()}
    if isinstance(value, list):
        return [_from_working_folder(item, names_files, file_keys) for item in value]
    if not isinstance(value, str) or value.startswith("/"):
        return value
    is_file = names_files and (os.path.exists(value) or (_FILE_NAME.fullmatch(value) and "." in value))  # noqa: PTH110
    return str(Path.cwd() / value) if is_file or _CODE.fullmatch(value) else value


def _with(parent: Field, steps: list[str], value: Field) -> Field:
    """Return a copy of `parent` with the value set. A YAML alias may share the original with another place."""
    if not steps:
        return value
    step, rest = steps[0], steps[1:]
    if isinstance(parent.value, list):
        index = _entry_index(parent, step, value.source)
        entries = list(parent.value)
        entries[index] = _with(entries[index], rest, value)
        return Field(entries, parent.source, parent.line)
    children = parent.value if isinstance(parent.value, dict) else {}
    changed = {step: _with(children.get(step) or Field(None, value.source), rest, value)}
    return replace(parent, value=children | changed, for_kubectl=parent.for_kubectl and parent.for_kubectl | changed)


def _entry_index(parent: Field, step: str, source: str) -> int:
    names = [entry["name"].text("") if isinstance(entry.value, dict) else "" for entry in parent.value]
    if step in names:
        return names.index(step)
    if step.isdecimal() and int(step) < len(names):
        return int(step)
    raise InputError(f"{source}: no entry is named {step!r}. {suggestion(step, [n for n in names if n])}")
