"""`engine: external`: a scheduler that the user runs. Nothing is started for it, and its Bindings are measured."""

from collections.abc import Sequence

from apiserver.model.core.shape import DEFAULT_SCHEDULER
from apiserver.model.input.fields import Field, InputError
from emulator.scenario.names import read_name
from emulator.scenario.source import Source
from emulator.spec.scenario import Outsider
from schedulers.concurrency import models_where
from schedulers.settings import Concurrency, SchedulerSpec

EXTERNAL = "external"


def is_external(entry: Field) -> bool:
    return entry["engine"].text("") == EXTERNAL


def read_external(entry: Field, concurrency: Concurrency, source: Source) -> SchedulerSpec:
    if not concurrency.traits.allows_external:
        entry["engine"].fail(
            f"an external scheduler cannot run under {concurrency.model}. "
            f"Set concurrency.model to {' or '.join(models_where(lambda traits: traits.allows_external))}"
        )
    for key, field in entry.items():
        if key not in ("name", "engine") and field.given:
            source.warn(field, "has no effect on an external scheduler")
    name = read_name(entry["name"], DEFAULT_SCHEDULER)
    return SchedulerSpec(name, EXTERNAL, concurrency=concurrency, scheduler_names=(name,))


def read_outsiders(section: Field) -> list[Outsider]:
    entries = filter(is_external, section.entries())
    return [Outsider(read_name(entry["name"], DEFAULT_SCHEDULER), entry["engine"].place) for entry in entries]


def refuse_virtual_time(outsiders: Sequence[Outsider]) -> None:
    if outsiders:
        raise InputError(
            f"{outsiders[0].place}: an external scheduler needs the real clock. Use `schedlab up`, or --clock real"
        )
