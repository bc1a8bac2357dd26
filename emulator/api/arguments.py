"""Turns what a Python caller passes into the plain data and the text that the commands take."""

import os
import sys
import warnings
from collections.abc import Iterable, Mapping, Sequence, Set
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from apiserver.model.input.fields import InputError
from emulator.measure.meter import Meter
from emulator.scenario.add_on import AddOn
from emulator.scenario.installed import AddOns
from emulator.scenario.loading import ScenarioLike
from schedulers.given_code import local_names, reference_to

Overrides = Mapping[str, Any] | Sequence[str]
Code = str | type  # a built-in's name, a reference or a class
Folder = str | os.PathLike[str]

_PACKAGE = f"{Path(__file__).parents[1]}{os.sep}"


class InputWarning(UserWarning):
    """Input that can be run, but may not be what was meant. The commands print these as warnings."""


def warn(*texts: str) -> None:
    """Issue the warnings at the line that called the API."""
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        level, frame = level + 1, frame.f_back
    for text in texts:
        warnings.warn(text, InputWarning, stacklevel=level)


def plain(value: Any, place: str) -> Any:
    """Return the value as YAML would have given it. A class or an add-on becomes a reference to it."""
    try:
        return _plain(value, place)
    except RecursionError:
        raise InputError(f"{place}: holds itself, or is nested too deeply") from None


def plain_scenario(scenario: object) -> ScenarioLike:
    if isinstance(scenario, Mapping):
        return {key: plain(value, f"scenario: {key}") for key, value in scenario.items()}
    if isinstance(scenario, str | os.PathLike):
        return scenario
    raise InputError(f"scenario: expected a path, a built-in's name or a mapping, not {type(scenario).__name__}")


def assignments(overrides: Overrides | None, seed: object = None) -> list[str]:
    """Return the overrides and the seed as `--set` takes them."""
    if isinstance(overrides, Mapping):
        from emulator.experiments.sweep.grid import assignment

        texts = [assignment(path, plain_at(path, value, "overrides")) for path, value in overrides.items()]
    else:
        texts = listed(overrides, "overrides")
        if not all(isinstance(text, str) for text in texts):
            raise InputError("overrides: expected a mapping from paths to values, or texts such as 'seed=7'")
    return texts if seed is None else [*texts, f"seed={plain(seed, 'seed')}"]


def plain_at(path: object, value: Any, argument: str) -> Any:
    """Return the plain value for a path of the scenario."""
    if not isinstance(path, str) or "=" in path:
        raise InputError(f"{argument}: {path!r} is not a path, such as 'schedulers.batch.replicas'")
    return plain(value, f"{argument}: {path}")


def listed(given: object, place: str) -> list[Any]:
    """Return the plain values of an argument that takes one value or several."""
    value = plain(given, place)
    return value if isinstance(value, list) else [] if value is None else [value]


def names_in(given: object, place: str) -> list[str]:
    return [str(each) for each in listed(given, place)]


def refuse_local_code(data: object, who: str) -> None:
    """Raise InputError if the data refers to code that other processes cannot import."""
    if names := local_names(data):
        raise InputError(
            f"{names[0]} is defined in a notebook, a script or a function, so {who} cannot import it. "
            "Move it to the top level of a module, and import it from there"
        )


def _plain(value: Any, place: str) -> Any:
    if isinstance(value, np.timedelta64 | np.datetime64):
        value = value.astype(f"{value.dtype.char}8[us]").item()
    elif isinstance(value, np.floating):
        return float(str(value))  # `item` would turn a float32's 0.1 into 0.10000000149
    elif isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, Enum):
        return _plain(value.value, place)
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        return {key: _plain(item, f"{place}.{key}") for key, item in value.items()}
    if isinstance(value, type | AddOn):
        return _reference(value)
    if isinstance(value, np.ndarray) and not value.ndim:
        return _plain(value[()], place)
    if isinstance(value, Set) and not hasattr(value, "mapping"):  # a dict's keys do have an order
        raise InputError(f"{place}: a set has no order, so the run would not repeat. Give a list")
    if isinstance(value, Iterable) and not isinstance(value, bytes | bytearray):
        items = np.asarray(value) if isinstance(getattr(value, "dtype", None), np.dtype) else value
        return [_entry(item, f"{place}.{index}", place) for index, item in enumerate(items)]
    return _scalar(value, place)


def _entry(item: Any, place: str, place_of_list: str) -> Any:
    """Return a list's entry. Where kube-scheduler or Volcano wants `{name: X}`, a class may stand alone."""
    is_named = place_of_list.endswith((".enabled", ".disabled")) or (
        place_of_list.endswith(".plugins") and "tiers" in place_of_list.replace(" ", ".").split(".")
    )
    return {"name": _reference(item)} if is_named and isinstance(item, type) else _plain(item, place)


def _scalar(value: Any, place: str) -> Any:
    if isinstance(value, timedelta):
        return f"{value.total_seconds():f}".rstrip("0").rstrip(".") + "s"
    if isinstance(value, datetime):
        return (value.astimezone(UTC) if value.tzinfo else value).replace(tzinfo=None).isoformat() + "Z"
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, Decimal | Fraction):
        return float(value)
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if any(base.__module__.startswith("schedulers.") or base is Meter for base in type(value).__mro__):
        raise InputError(f"{place}: give the class {type(value).__name__}, and not an instance. A run makes its own")
    raise InputError(f"{place}: expected text, a number, a list, a mapping or a class, not {type(value).__name__}")


def _reference(code: type | AddOn) -> str:
    if isinstance(code, AddOn) or issubclass(code, Meter):
        AddOns.with_own.cache_clear()  # a module that was reloaded has new code under its old references
    return reference_to(code, code.__name__ if isinstance(code, type) else code.name)
