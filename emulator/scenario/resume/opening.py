"""Compares a scenario with a stored cluster's checkpoints, and works out what is left to do."""

import asyncio
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from apiserver.client.client import Client
from apiserver.model.kinds import CHECKPOINTS, CLUSTER_SETTINGS
from apiserver.model.objects import Obj
from apiserver.model.requests import ObjectId, Request
from apiserver.model.values.duration import format_duration
from apiserver.model.values.listing import first_few
from emulator.checkpoints import CLOCK, Position, checkpoint_name, saving
from emulator.scenario.generation import draw_jobs
from emulator.scenario.resume.identities import object_digest, step_names, with_fixed_names
from emulator.scenario.resume.inference import infer
from emulator.spec.scenario import Scenario

_OBJECTS_PER_CHECKPOINT = 20_000  # a third of the size limit of an object
_NAMES_SHOWN = 5


class Opening(NamedTuple):
    """What is left of a scenario at this start.

    `scenario.setup` holds only the objects that were never created, followed by the checkpoints that record them.
    """

    scenario: Scenario
    position: Position
    note: str  # shown to the user after a restart


async def open_checkpoints(client: Client, scenario: Scenario) -> Opening:
    """Read the cluster's checkpoints, store those that are missing, and return what is left of the scenario."""
    steps = step_names(scenario.timeline)
    scenario = with_fixed_names(scenario, steps)
    listed = (await client.call(Request("list", CHECKPOINTS)))["items"]
    stored: dict[str, Obj] = {obj["metadata"]["name"]: obj.get("spec") or {} for obj in listed}
    unsaved: dict[str, Obj] = {}
    inferred = None if CLOCK in stored else await infer(client, scenario, steps)
    if inferred:
        unsaved = _setup_checkpoints(inferred.made) | inferred.stored
        stored |= unsaved
    is_restart, elapsed = CLOCK in stored, max((spec.get("time", 0.0) for spec in stored.values()), default=0.0)
    added = _new_entries(scenario, steps, stored, elapsed)
    unsaved |= added
    if not is_restart or inferred:  # the clock is saved last, as it marks the checkpoints as complete
        unsaved[CLOCK] = unsaved.pop(CLOCK, {"time": elapsed})
    # A stored cluster keeps its own calendar, whichever dump the scenario now names.
    calendar = stored[CLOCK].get("date") if is_restart else scenario.calendar
    if calendar is not None and not is_restart:
        unsaved[CLOCK]["date"] = calendar
    await asyncio.gather(*(client.send(saving(name, spec)) for name, spec in unsaved.items()))

    made = {digest for spec in stored.values() for digest in spec.get("objects", "").split()}
    setup = [each for each in scenario.setup if each.resource == CLUSTER_SETTINGS or object_digest(each) not in made]
    new_objects = [request for request in setup if request.resource != CLUSTER_SETTINGS]
    setup += [saving(name, spec) for name, spec in _setup_checkpoints(new_objects).items()]
    lines = [
        line if line.at is None else replace(line, at=line.at - elapsed)
        for line in scenario.expectations
        if line.at is None or line.at >= elapsed
    ]
    note = _note(elapsed, len(new_objects), len(added), inferred.missing if inferred else None) if is_restart else ""
    return Opening(
        replace(scenario, setup=setup, expectations=lines, calendar=calendar),
        Position(elapsed, stored | added, steps, is_restart),
        note,
    )


def _new_entries(scenario: Scenario, steps: list[str], stored: dict[str, Obj], elapsed: float) -> dict[str, Obj]:
    """Return checkpoints for the workloads and steps that the cluster has not seen.

    They keep their times if all of those times are still to come. Otherwise, and in a scenario that is new as a whole,
    their times count from this start.
    """
    times = {name: step.at for step, name in zip(scenario.timeline, steps, strict=True)}
    for workload in (each for each in scenario.workloads if not each.prefill):
        for job in islice(draw_jobs(workload, scenario.seed), 1):
            times[checkpoint_name("workload", workload.name)] = job.time
    new = {name: time for name, time in times.items() if name not in stored}
    keeps_times = len(new) < len(times) and all(time >= elapsed for time in new.values())
    return {name: {"origin": 0.0 if keeps_times else elapsed} for name in new}


def _setup_checkpoints(made: list[Request]) -> dict[str, Obj]:
    digests = list(map(object_digest, made))
    starts = range(0, len(digests), _OBJECTS_PER_CHECKPOINT)
    texts = [" ".join(digests[start : start + _OBJECTS_PER_CHECKPOINT]) for start in starts]
    return {checkpoint_name("setup", text): {"objects": text} for text in texts}


def _note(elapsed: float, new_objects: int, new_entries: int, missing: list[ObjectId] | None) -> str:
    parts = [f"note: The stored cluster goes on, {format_duration(round(elapsed))} into its scenario."]
    if missing is not None:
        parts.append("It had no record of its progress, so that was worked out from its objects and events.")
    if missing:
        names = [f"{resource.partition('.')[0]}/{name}" for resource, _, name in missing]
        parts.append(f"These count as deleted: {first_few(names, _NAMES_SHOWN)}.")
    if new_objects or new_entries:
        parts.append(f"New to it: {new_objects:,} of the objects, and {new_entries:,} of the workloads and steps.")
    return " ".join([*parts, "An empty store, such as a new --state-dir, starts afresh."])
