"""Reads a SimKube trace, and gives its events the shape of a recording's lines."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from msgspec import DecodeError, Meta, Struct, convert, field, msgpack

from apiserver.model.input.fields import Field
from apiserver.model.input.text_files import MAX_FILE_BYTES
from apiserver.model.objects import Obj, with_metadata
from apiserver.model.values.duration import MAX_SECONDS
from emulator.scenario.replay.files import Entry, Recording, check_identity, opened
from emulator.spec.recording import Added, Deleted, End, Modified
from emulator.spec.replay import Identity, Run, Runs, RunsKey, identity_of

VERSION = 2

_MAPS = (*range(0x80, 0x90), 0xDE, 0xDF)  # the first bytes with which msgpack begins a map
_LAST_EVENT_SECONDS = 10.0  # a trace does not say when it ended, and its last event needs time to take effect

_UnixTime = Annotated[int, Meta(ge=0, le=MAX_SECONDS)]


class _Event(Struct):
    ts: _UnixTime
    applied_objs: list[Obj] = []
    deleted_objs: list[Obj] = []


class _Lifecycle(Struct, rename="pascal"):
    finished: tuple[_UnixTime, _UnixTime] | None = None
    running: _UnixTime | None = None


class _Trace(Struct):
    events: Annotated[list[_Event], Meta(min_length=1)]
    # By the owner's GVK and name, and then by a hash of the pod's spec. The text "Empty" stands for no data.
    pod_lifecycles: dict[tuple[str, str], dict[int, list[_Lifecycle | str]]] = field(default_factory=dict)


class SimKubeTrace(NamedTuple):
    """A trace's events, and the run times of each owner's pods."""

    recording: Recording
    runs: dict[RunsKey, Runs]

    def runs_of_bare_pods(self) -> dict[str, Run]:
        """Return the runs by the UIDs that the pods have in `recording`."""
        return {
            _uid(owner, life): run
            for (owner, _), runs in self.runs.items()
            if owner.kind == "Pod"
            for life, run in enumerate(runs.in_order)
        }


def is_simkube(path: Path, named_by: Field | None) -> bool:
    with opened(path, named_by) as file:
        return any(byte in _MAPS for byte in file.read(1))


def read_simkube(path: Path, named_by: Field | None) -> SimKubeTrace:
    """Raises InputError."""
    place = Field(None, str(path))
    with opened(path, named_by) as file:
        data = file.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        place.fail(f"larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
    try:
        raw: dict[Any, Any] = msgpack.decode(data)
        if "events" in raw and raw.get("version") != VERSION:
            place.fail(f"is a SimKube trace of version {raw.get('version')}, and schedlab reads version {VERSION}")
        trace = convert(raw, _Trace)
    except (DecodeError, TypeError, ValueError, RecursionError) as error:
        place.fail(f"is not a whole SimKube trace: {error}")
    start = min(event.ts for event in trace.events)
    runs, last = {}, max(event.ts for event in trace.events)
    for (gvk, name), by_spec in trace.pod_lifecycles.items():
        namespace, _, name = name.rpartition("/")
        lives = [life for each in by_spec.values() for life in each if isinstance(life, _Lifecycle)]
        runs[Identity(gvk.rpartition(".")[2], namespace, name), ""] = _runs(name, lives)
        last = max([last, *(life.finished[1] for life in lives if life.finished)])
    entries = [*_entries(trace, start, place), Entry(place, End(t=last - start + _LAST_EVENT_SECONDS))]
    return SimKubeTrace(Recording(start, {}, lambda: entries), runs)


def _runs(owner: str, lives: list[_Lifecycle]) -> Runs:
    """A trace has no exit codes and no names of pods. A pod that was still running is left to its own command."""
    lives = sorted(lives, key=lambda life: life.finished[0] if life.finished else life.running or 0)
    runs = [Run(owner, max(0, life.finished[1] - life.finished[0]) if life.finished else None) for life in lives]
    return Runs(runs, [run for run in runs if run.seconds is not None])


def _entries(trace: _Trace, start: int, place: Field) -> Iterator[Entry]:
    """A trace's objects have no UIDs, so each gets one from its name and from how often that name was deleted."""
    existing: set[Identity] = set()
    deletions: dict[Identity, int] = {}
    for index, event in sorted(enumerate(trace.events), key=lambda each: each[1].ts):
        for key in ("applied_objs", "deleted_objs"):
            for number, obj in enumerate(getattr(event, key)):
                where = Field(None, place.source, path=f"events.{index}.{key}.{number}")
                check_identity(obj, where, "name")
                identity = Identity(*map(str, identity_of(obj)))
                obj = with_metadata(obj, uid=_uid(identity, deletions.get(identity, 0)))
                if key == "deleted_objs":
                    existing.discard(identity)
                    deletions[identity] = deletions.get(identity, 0) + 1
                    yield Entry(where, Deleted(t=event.ts - start, object=obj))
                else:
                    yield Entry(where, (Modified if identity in existing else Added)(t=event.ts - start, object=obj))
                    existing.add(identity)


def _uid(identity: Identity, life: int) -> str:
    return f"{identity}/{life}"
