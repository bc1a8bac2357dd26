"""Decides what happens when a `--set` override and one of a sweep's axes set the same path."""

from collections.abc import Sequence
from typing import Any

from apiserver.model.input.fields import Field, InputError
from apiserver.model.objects import Obj
from emulator.experiments.sweep.grid import Axis, read_value
from emulator.runtime.loading import load_scenario
from emulator.scenario.loading import ScenarioLike
from emulator.spec.paths import split_path


def pinned(axis: Axis, override: str, scenario: ScenarioLike) -> Axis | None:
    """Return the axis with the one value that the override gives it, or None if the override is unrelated."""
    path, equals, text = override.partition("=")
    if path.strip() != axis.name or not equals:
        return None
    source = f"--set {override}"
    value = read_value(text, source)
    if axis.cases is None:
        return Axis(axis.name, [value])
    if isinstance(value.value, dict | list) or (value.text("") not in axis.cases and _is_key(override, scenario)):
        return None
    return Axis(axis.name, [Field(Field(value.value, source).choice(axis.cases), source)], axis.cases)


def over_axes(
    overrides: Sequence[str], axes: Sequence[Axis], varied: Sequence[str], document: Obj
) -> tuple[list[str], list[str]]:
    """Return the overrides that must be applied again because an axis would undo them, and a warning for each clash.

    An override is the base for an axis whose path lies below its own, and gives way to a `--vary` of its own path.
    """
    last, warnings = [], []
    for override in overrides:
        path, text = path_of(override), override.partition("=")[2]
        steps, source = _steps(path, document), f"--set {override}"
        if path in varied:
            continue
        for axis in (each for each in axes if each.cases or each.name != path):
            for other, value in _settings(axis):
                theirs = _steps(other, document)
                if theirs == steps and axis.name in varied and not axis.cases:
                    warnings.append(gives_way(override, axis))
                elif steps[: len(theirs)] == theirs:
                    last.append(override)
                    if _holds(value.plain(), steps[len(theirs) :]):
                        warnings.append(f"{source}: holds at every point, in place of what the axis {axis.name} sets")
                elif theirs[: len(steps)] == steps and _holds(read_value(text, source).plain(), theirs[len(steps) :]):
                    warnings.append(f"{source}: its {other} has no effect where the axis {axis.name} sets that")
    return [each for each in overrides if each in last], list(dict.fromkeys(warnings))


def path_of(override: str) -> str:
    return override.partition("=")[0].strip()


def gives_way(override: str, axis: Axis) -> str:
    return f"--set {override}: has no effect beside --vary {axis.name}"


def _is_key(override: str, scenario: ScenarioLike) -> bool:
    """Return whether the override sets a scenario key.

    An axis of cases may share its name with a key such as `duration`.
    """
    try:
        load_scenario(scenario, [override])
    except InputError as error:
        return not (str(error).startswith(f"--set {override}:") and "unknown key" in str(error))
    return True


def _settings(axis: Axis) -> list[tuple[str, Field]]:
    if axis.cases is None:
        return [(axis.name, each) for each in axis.given]
    return [setting for case in axis.given for setting in axis.cases[case.text()].items()]


def _steps(path: str, document: Any) -> list[str]:
    """Return the path's steps. A list entry is given by its name, even if the path gives its index."""
    steps = []
    for step in split_path(path.strip()):
        parent, document = document, _children(document).get(step)
        steps.append(str(document.get("name", step)) if type(parent) is list and type(document) is dict else step)
    return steps


def _holds(value: Any, steps: list[str]) -> bool:
    return not steps or (steps[0] in (children := _children(value)) and _holds(children[steps[0]], steps[1:]))


def _children(value: Any) -> Obj:
    if isinstance(value, list):
        named = {str(entry["name"]): entry for entry in value if isinstance(entry, dict) and "name" in entry}
        return {str(index): entry for index, entry in enumerate(value)} | named
    return value if isinstance(value, dict) else {}
