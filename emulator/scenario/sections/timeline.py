"""Reads the `timeline:` section."""

from collections.abc import Sequence
from functools import partial

from apiserver.model import requests
from apiserver.model.emulation.fault import OPTIONS, VERBS, Fault, read_fault
from apiserver.model.input.fields import Field, suggestion
from apiserver.model.kinds import CONFIG_MAPS, Kinds, kind_called
from apiserver.model.requests import Request
from emulator.scenario.objects.typed_objects import typed_manifest
from emulator.scenario.sections.drains import read_drain
from emulator.scenario.sections.manifests import read_manifests
from emulator.scenario.sections.swaps import Swap, read_swap, schedule
from emulator.scenario.source import Source
from emulator.spec.timeline import Step, Target
from schedulers.process.swaps import Swaps, selecting_config_map
from schedulers.settings import SchedulerSpec

_ACTIONS = ("apply", "delete", "patch", "configure", "drain", "replace", *VERBS)


def read_timeline(
    section: Field, duration: float | None, source: Source, schedulers: Sequence[SchedulerSpec] = ()
) -> list[Step]:
    steps: list[Step] = []
    swaps: list[Swap] = []
    configs: Swaps = {}
    for entry in section.entries():
        entry.only("at", *_ACTIONS, *OPTIONS, "config")
        if sum(entry[action].given for action in _ACTIONS) != 1:
            entry.fail(f"takes exactly one of {', '.join(_ACTIONS)}")
        at, manifests = entry["at"].duration(), read_manifests(entry["apply"], source)
        if duration is not None and at > duration:
            source.warn(entry["at"], "has no effect: the run ends before then")
        if entry["configure"].given:
            swaps.append(read_swap(entry, list(schedulers), configs, source))
        else:
            writes = [manifest.request for manifest in manifests] + _edits(entry, source)
            fault, drain = _fault(entry, duration), read_drain(entry)
            steps.append(Step(at, entry.place, writes, manifests, fault, entry.path, drain=drain))
    for at, scheduler, index in schedule(swaps):
        write = requests.create(CONFIG_MAPS, selecting_config_map(scheduler, index))
        steps.append(Step(at, section.place, [write], [], swaps=configs))
    return sorted(steps, key=lambda step: step.at)


def deletion(resource: str, namespace: str, name: str) -> Request:
    """Return a delete request as kubectl sends it. Without a policy, the API server would orphan a Job's pods."""
    return Request("delete", resource, namespace, name, {"propagationPolicy": "Background"})


def parse_target(text: object, kinds: Kinds) -> Target:
    """Parse KIND/NAME or KIND/NAMESPACE/NAME, or raise ValueError."""
    word, *rest = str(text).split("/")
    kind = kind_called(word, kinds)
    if len(rest) not in (1, 2) or not all(rest):
        raise ValueError(f"{text!r} is not KIND/NAME, such as job/train")
    if kind is None:
        raise ValueError(f"{word!r} is not a kind. {suggestion(word, [k.name.lower() for k in kinds.values()])}")
    return Target(kind, rest[0] if len(rest) == 2 else "default" if kind.namespaced else "", rest[-1])


def _fault(entry: Field, duration: float | None) -> Fault | None:
    if not any(entry[verb].given for verb in VERBS):
        for option in (*OPTIONS, "config"):
            if entry[option].given:
                entry[option].fail("does not go with apply, delete, patch, drain or replace. Remove it")
        return None
    fault = read_fault(entry, "at")
    if fault.times is None and duration is None:
        entry["every"].fail("would never end. Give `times`, or give the scenario a `duration`")
    return fault


def _edits(entry: Field, source: Source) -> list[Request]:
    parse = partial(parse_target, kinds=source.kinds)
    if entry["delete"].given:
        kind, namespace, name = entry["delete"].read(parse)
        return [deletion(kind.resource, namespace, name)]
    if not entry["patch"].given:
        return []
    kind, namespace, name = entry["patch"].only("target", "with")["target"].read(parse)
    entry["patch"]["with"].required().items()
    changes = typed_manifest(entry["patch"]["with"], kind.api_version, kind, source)
    subresources = ["", "status"] if kind.has_status and "status" in changes else [""]
    return [Request("patch", kind.resource, namespace, name, changes, each) for each in subresources]
