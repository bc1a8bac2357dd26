"""Identifies a scenario's objects and steps across restarts, even if the file has been edited."""

from collections import Counter
from dataclasses import astuple, replace
from itertools import count

from msgspec import json, structs

from apiserver.model.objects import with_metadata
from apiserver.model.requests import ObjectId, Request, object_id
from apiserver.model.values.randomness import generated_name, stable_hash
from emulator.checkpoints import checkpoint_name
from emulator.spec.scenario import Scenario
from emulator.spec.timeline import Step


def object_digest(request: Request) -> str:
    return f"{stable_hash('/'.join(object_id(request))):016x}"


def step_names(timeline: list[Step]) -> list[str]:
    """Return each step's checkpoint name, which depends on its time and action and not on its place in the list."""
    seen: Counter[bytes] = Counter()
    names = []
    for step in timeline:
        writes = [(*object_id(request), request.verb, request.subresource, request.body) for request in step.requests]
        action = astuple(step.fault) if step.fault else step.drain
        content = json.encode((step.at, writes, action), order="deterministic")
        seen[content] += 1
        names.append(checkpoint_name("step", f"{seen[content]}/{content.decode()}"))
    return names


def with_fixed_names(scenario: Scenario, steps: list[str]) -> Scenario:
    """Replace each `generateName` by a fixed name, so that a creation that is sent again creates no second object."""
    drawn: dict[tuple[str, ...], count[int]] = {}
    taken: set[ObjectId] = set()

    def named(request: Request, owner: str) -> Request:
        resource, namespace, name = object_id(request)
        if name:
            return request
        prefix = request.body["metadata"]["generateName"]
        numbers = drawn.setdefault((owner, resource, namespace, prefix), count())
        while not name or (resource, namespace, name) in taken:
            name = generated_name(prefix, stable_hash(f"{owner}/{prefix}/{next(numbers)}"))
        taken.add((resource, namespace, name))
        return structs.replace(request, body=with_metadata(request.body, name=name))

    setup = [named(request, "") for request in scenario.setup]
    timeline = [
        step._replace(requests=[named(request, name) for request in step.requests])
        for step, name in zip(scenario.timeline, steps, strict=True)
    ]
    return replace(scenario, setup=setup, timeline=timeline)
