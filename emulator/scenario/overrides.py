"""Applies `--set PATH=VALUE` to a scenario's document."""

from dataclasses import replace

from apiserver.model.input.fields import Field, InputError, suggestion
from apiserver.model.input.yaml_text import parse_documents
from emulator.spec.paths import split_path


def apply_override(document: Field, assignment: str) -> Field:
    source = f"--set {assignment}"
    path, equals, text = assignment.partition("=")
    try:
        steps = split_path(path.strip())
    except ValueError as error:
        raise InputError(f"{source}: {error}") from None
    if not equals:
        raise InputError(f"{source}: expected PATH=VALUE, such as seed=7")
    values = parse_documents(text, source)
    return _with(document, steps, Field.of(values[0].as_written() if values else None, source))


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
