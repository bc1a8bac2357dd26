"""A scenario as it is saved beside its result, with defaults and absolute paths, so that it replays from any folder."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from apiserver.model.emulation.timings import Latency, ThinkTime
from apiserver.model.input.yaml_scalars import Numeral
from apiserver.model.objects import Obj, merge_patch
from apiserver.model.values.duration import format_duration
from emulator.scenario.installed import AddOns
from emulator.scenario.sections.outsiders import EXTERNAL
from emulator.scenario.source import Source
from schedulers.settings import Concurrency, SchedulerSpec

KEYS_THAT_NAME_FILES = ("trace", "manifests", "apply", "config", "replay")
_CODE = re.compile(r"([^\0]{1,200}\.py):(\w+)")  # a reference to a plugin, in an inline configuration


def resolved_document(
    document: Obj,
    source: Source,
    seed: int,
    latency: Latency,
    concurrency: Concurrency,
    schedulers: list[SchedulerSpec],
    add_ons: AddOns,
) -> Obj:
    """Return the document to save."""
    offers = concurrency.offers
    defaults = {
        "seed": seed,
        "concurrency": {
            "model": concurrency.model,
            "conflicts": concurrency.conflicts,
            "commit": concurrency.commit,
            "offers": {"allocator": offers.allocator}
            | _durations({"interval": offers.interval, "timeout": offers.timeout}),
        },
    }
    entries = [
        {"name": spec.name, "replicas": spec.replicas}
        | entry
        | {"engine": spec.engine, "thinkTime": _times(spec.think_time)}
        if spec.engine != EXTERNAL
        else {"name": spec.name} | entry
        for spec, entry in zip(schedulers, document["schedulers"] or (), strict=True)
    ]
    merged = merge_patch(defaults, document)
    merged["concurrency"] = (merged.get("concurrency") or {}) | {"model": concurrency.source}
    resolved: Obj = _absolute(merged | {"latency": _times(latency), "schedulers": entries}, source, False)
    resolved |= {key: _absolute(resolved[key], source, True) for key in add_ons.keys_that_name_files if key in resolved}
    return resolved | ({"addOns": list(add_ons.references)} if add_ons.references else {})


def named_paths(document: Obj, add_ons: AddOns) -> Iterator[Path]:
    """Yield the files and folders that a resolved document names."""
    for key, value in document.items():
        yield from _paths_in(value, key in (*KEYS_THAT_NAME_FILES, *add_ons.keys_that_name_files))


def _paths_in(value: Any, names_files: bool) -> Iterator[Path]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _paths_in(item, key in KEYS_THAT_NAME_FILES)
    elif isinstance(value, list):
        for item in value:
            yield from _paths_in(item, names_files)
    elif names_files and isinstance(value, str) and value.startswith("/") and os.path.exists(value):  # noqa: PTH110
        yield Path(value)


def _times(times: Latency | ThinkTime) -> Obj:
    return {key: each.written(format_duration) for key, each in vars(times).items()}


def _durations(seconds: dict[str, float]) -> dict[str, str]:
    return {key: format_duration(value) for key, value in seconds.items()}


def _absolute(value: Any, source: Source, names_files: bool) -> Any:
    """Return `value` with its paths made absolute. `names_files` says whether its key is one that takes paths."""
    if isinstance(value, dict):
        return {key: _absolute(item, source, key in KEYS_THAT_NAME_FILES) for key, item in value.items()}
    if isinstance(value, list):
        return [_absolute(item, source, names_files) for item in value]
    if isinstance(value, Numeral):
        return value.written if value.read_as_text else value.number
    # Path.exists raises for an inline configuration that is too long to be a file's name.
    if names_files and isinstance(value, str) and os.path.exists(source.folder / value):  # noqa: PTH110
        return str((source.folder / value).resolve())
    if isinstance(value, str) and (code := _CODE.fullmatch(value)) and (source.folder / code[1]).is_file():
        return f"{(source.folder / code[1]).resolve()}:{code[2]}"
    return value
