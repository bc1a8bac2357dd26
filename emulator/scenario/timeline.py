"""The `timeline:` section."""

from typing import NamedTuple

from apiserver.model.fields import Field, suggestion
from apiserver.model.kinds import KINDS, Kind, kind_called
from apiserver.model.requests import Request
from emulator.scenario.manifests import Manifest, read_manifests
from emulator.scenario.source import Source

_ACTIONS = ("apply", "delete", "patch")


class Step(NamedTuple):
    at: float
    place: str
    requests: list[Request]
    manifests: list[Manifest]


class Target(NamedTuple):
    kind: Kind
    namespace: str
    name: str


def read_timeline(section: Field, duration: float | None, source: Source) -> list[Step]:
    steps = []
    for entry in section.entries():
        entry.only("at", *_ACTIONS)
        if sum(entry[action].given for action in _ACTIONS) != 1:
            entry.fail(f"takes exactly one of {', '.join(_ACTIONS)}")
        at, manifests = entry["at"].duration(), read_manifests(entry["apply"], source)
        if duration is not None and at > duration:
            source.warn(entry["at"], "has no effect: the run ends before then")
        steps.append(Step(at, entry.place, [m.request for m in manifests] + _edits(entry), manifests))
    return sorted(steps, key=lambda step: step.at)


def parse_target(text: object) -> Target:
    """KIND/NAME, or KIND/NAMESPACE/NAME."""
    word, *rest = str(text).split("/")
    kind = kind_called(word)
    if len(rest) not in (1, 2) or not all(rest):
        raise ValueError(f"{text!r} is not KIND/NAME, such as job/train")
    if kind is None:
        raise ValueError(f"{word!r} is not a kind. {suggestion(word, [k.name.lower() for k in KINDS.values()])}")
    return Target(kind, rest[0] if len(rest) == 2 else "default" if kind.namespaced else "", rest[-1])


def _edits(entry: Field) -> list[Request]:
    if entry["delete"].given:
        kind, namespace, name = entry["delete"].read(parse_target)
        return [Request("delete", kind.resource, namespace, name)]
    if not entry["patch"].given:
        return []
    kind, namespace, name = entry["patch"].only("target", "with")["target"].read(parse_target)
    changes = {key: item.plain() for key, item in entry["patch"]["with"].required().items()}
    subresources = ["", "status"] if kind.has_status and "status" in changes else [""]
    return [Request("patch", kind.resource, namespace, name, changes, each) for each in subresources]
