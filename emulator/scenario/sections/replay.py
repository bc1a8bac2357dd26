"""Reads the key `replay`, which names a recording or a SimKube trace."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from apiserver.model.core.gpus.values import SHARE_RESOURCES
from apiserver.model.core.node import HOSTNAME_LABEL
from apiserver.model.input.fields import Field
from apiserver.model.kinds import NODES
from apiserver.model.objects import EMPTY, Obj
from apiserver.model.requests import Request
from apiserver.model.values.duration import format_duration
from apiserver.model.values.listing import first_few
from apiserver.model.values.quantity import GPU, is_extended
from emulator.scenario.replay.files import open_recording
from emulator.scenario.replay.script import Script
from emulator.scenario.replay.simkube import is_simkube, read_simkube
from emulator.scenario.source import Source
from emulator.spec.replay import Replay, Write
from emulator.spec.timeline import Step

_SHORTEST_SECONDS = 0.001  # a run must have a length, even if the recording ends with its first listing
_ROOMY_NODE = "simkube"
_ROOM = {"cpu": "1M", "memory": "1Pi", "ephemeral-storage": "1Pi", "pods": "1M"}


class ReplaySection(NamedTuple):
    """What a recording brings to a scenario."""

    listing: list[tuple[Field, Obj]]  # the objects at time 0, each with its place
    creations: list[Step]  # the later ones, for the checks that a timeline's objects get
    replay: Replay | None
    length: float | None

    @property
    def writes(self) -> list[Request]:
        return [act.request for act in self.replay.acts if isinstance(act, Write)] if self.replay else []


def read_replay(document: Field, source: Source) -> ReplaySection:
    """Read the file, and set the run's calendar to its start."""
    if not (named := document["replay"]).given:
        return ReplaySection([], [], None, None)
    path = source.path(named)
    trace = read_simkube(path, named) if is_simkube(path, named) else None
    recording = trace.recording if trace else open_recording(path, named)
    script = Script(recording, source.kinds)
    replay = script.finish(trace.runs_of_bare_pods() if trace else {})
    source.calendar, listing = recording.start, script.listing
    if trace:
        replay.runs.update(trace.runs)
        has_nodes = any(each.request.resource == NODES for each in script.creations)
        if not (has_nodes or document["nodes"].given or document["manifests"].given):
            source.warn(named, "a SimKube trace holds no nodes, so one node has room for all. Give `nodes` for others")
            listing = [(named, _roomy_node([each.request.body for each in script.creations]))]
    for text in _cautions(script, recording.unread):
        source.warn(named, text)
    # A namespace's own line may come after that of its first object, and a SimKube trace has none.
    present = {obj["metadata"]["name"] for _, obj in listing if obj["kind"] == "Namespace"}
    needed = {each.request.namespace: each.field for each in script.creations if each.request.namespace}
    listing += [(field, _namespace(name)) for name, field in needed.items() if name not in present]
    creations = Step(0.0, named.place, [each.request for each in script.creations], script.creations)
    return ReplaySection(listing, [creations], replay, max(script.end, _SHORTEST_SECONDS))


def _cautions(script: Script, unread: dict[str, str]) -> Iterator[str]:
    if not script.is_complete:
        yield f"the recording was cut short, and is replayed up to {format_duration(round(script.end, 3))}"
    if unread:
        yield f"the recorder could not read {', '.join(unread)}, so the replay lacks them"
    if script.gaps:
        field, gap = script.gaps[0]
        yield f"changes are missing or late at {len(script.gaps):,} GAP lines, first at {field.place} ({gap.resource})"
    if script.unserved:
        yield f"these kinds are not served, so their objects are left out: {', '.join(script.unserved)}"
    if scalers := sorted(map(str, script.scalers)):
        names = first_few(scalers)
        yield f"a recording holds no load, so these do not run, and their changes of replicas are replayed: {names}"


def _namespace(name: str) -> Obj:
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}


def _roomy_node(objects: list[Obj]) -> Obj:
    """Return a node with the labels that the objects' node selectors name, and plenty of all that they request."""
    labels, room = {HOSTNAME_LABEL: _ROOMY_NODE}, dict(_ROOM)
    for part in _mappings_in(objects):
        if isinstance(part.get("containers"), list):
            labels |= part.get("nodeSelector") or EMPTY
        for key in ("requests", "limits"):
            room |= dict.fromkeys(filter(is_extended, part[key]), "1M") if isinstance(part.get(key), dict) else {}
    if not SHARE_RESOURCES.isdisjoint(room):
        room[GPU] = "1M"
    metadata = {"name": _ROOMY_NODE, "labels": labels}
    return {"apiVersion": "v1", "kind": "Node", "metadata": metadata, "status": {"capacity": room, "allocatable": room}}


def _mappings_in(value: Any) -> Iterator[Obj]:
    if isinstance(value, dict):
        yield value
    for child in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _mappings_in(child)
