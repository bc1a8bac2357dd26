"""A fault as a user states it, in a timeline, on the command line or in a Fault object."""

from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import NamedTuple

from apiserver.model.input.fields import Field, InputError, suggestion
from apiserver.model.objects import Obj

RESTART_SECONDS = 1.0  # how long a killed process stays down, unless `for` says otherwise
MIN_EVERY_SECONDS = 0.1

_MACHINE_KINDS = ("kubelet", "node", "zone")
NODE_KINDS = (*_MACHINE_KINDS, "gpu")
_NAMED_KINDS = ("scheduler", *NODE_KINDS)
_CLIENT_KINDS = ("scheduler", "allocator", "controllers", "apiserver")
_KINDS = (*_CLIENT_KINDS, *_MACHINE_KINDS, "etcd")

VERBS = {  # each with the kinds of target that it takes
    "kill": (*_KINDS, "gpu"),
    "pause": _KINDS,
    "partition": _KINDS,
    "delay": _KINDS,
    "dropWatches": ("apiserver",),
    "compact": ("apiserver", "etcd"),
    "loseReplies": _CLIENT_KINDS,
    "shrink": ("node", "zone"),
}
OPTIONS = ("for", "every", "times", "count", "by", "only", "to")

_INSTANT = ("dropWatches", "compact")
_OPTION_OF = {"by": "delay", "only": "delay", "to": "shrink"}


class Target(NamedTuple):
    """What a fault hits, such as `etcd` or `node/random`."""

    kind: str
    name: str = ""

    def __str__(self) -> str:
        return f"{self.kind}/{self.name}" if self.name else self.kind

    @property
    def is_random(self) -> bool:
        return self.name == "random" or "*" in self.name

    @property
    def device(self) -> int:
        """The index of a GPU target on its node."""
        return int(self.name.rpartition("/")[2])

    def matches(self, name: str) -> bool:
        return self.name == "random" or fnmatchcase(name, self.name)


@dataclass(frozen=True)
class Fault:
    """A fault, parsed: what is done to which target, for how long and how often."""

    verb: str
    target: Target
    length: float | None = None  # in seconds; None lasts until the fault is called off
    every: float | None = None
    times: int | None = 1  # None repeats until the fault is called off
    count: int = 1  # how many random targets are hit at once
    delay: float = 0.0
    only: str = ""  # the direction that is delayed: requests or watches
    share: float = 1.0  # the share of its capacity that a shrunk node keeps
    amounts: tuple[tuple[str, int], ...] = ()  # a shrunk node's new capacity, if given in place of a share


def read_fault(spec: Field, *other_keys: str) -> Fault:
    """Parse a fault, whose mapping may also have `other_keys`. Raises InputError."""
    spec.only(*other_keys, *VERBS, *OPTIONS)
    verbs = [verb for verb in VERBS if spec[verb].given]
    if len(verbs) != 1:
        spec.fail(f"takes exactly one of {', '.join(VERBS)}")
    verb = verbs[0]
    target = spec[verb].read(lambda text: _parse_target(str(text), verb))
    for option, owner in _OPTION_OF.items():
        if spec[option].given and verb != owner:
            spec[option].fail(f"goes with {owner}, not with {verb}")
    if spec["count"].given and not target.is_random:
        spec["count"].fail(f"goes with a random target, such as node/random, not with {target}")
    if spec["only"].given and target.kind not in _CLIENT_KINDS:
        spec["only"].fail(f"is not supported for {target}")
    every, times = _read_repeats(spec)
    share, amounts = _read_size(spec["to"]) if verb == "shrink" else (1.0, ())
    return Fault(
        verb=verb,
        target=target,
        length=_read_length(spec["for"], verb, target),
        every=every,
        times=times,
        count=spec["count"].integer(1, least=1),
        delay=_positive(spec["by"], 1.0) if verb == "delay" else 0.0,
        only=spec["only"].choice(("requests", "watches")) if spec["only"].given else "",
        share=share,
        amounts=amounts,
    )


def check_fault(obj: Obj, old: Obj | None) -> None:
    """Validate a Fault object. Raises ValueError, whose message begins with the field."""
    if old and old.get("spec") != obj.get("spec"):
        raise ValueError("spec: field is immutable. Delete the Fault, and create another")
    try:
        read_fault(Field(Field.of(obj.get("spec") or {}, "").value, "", path="spec"))
    except InputError as error:
        raise ValueError(str(error).removeprefix(": ")) from None


def _parse_target(text: str, verb: str) -> Target:
    kind, _, name = text.partition("/")
    if kind not in VERBS["kill"]:
        raise ValueError(f"{kind!r} is not a kind of target. {suggestion(kind, VERBS['kill'])}")
    if kind not in VERBS[verb]:
        raise ValueError(f"takes {' or '.join(VERBS[verb])}, not {kind}")
    if kind == "gpu" and not (Target(kind, name).is_random or name.partition("/")[2].isdecimal()):
        raise ValueError("which GPU? Write gpu/NODE/INDEX, gpu/NODE/*, or gpu/random")
    if kind in _NAMED_KINDS and not name:
        raise ValueError(f"which {kind}? Write {kind}/NAME, or {kind}/random")
    if kind not in _NAMED_KINDS and name:
        raise ValueError(f"there is one {kind}, so it takes no name")
    return Target(kind, name)


def _read_length(field: Field, verb: str, target: Target) -> float | None:
    if verb in _INSTANT:
        return field.fail(f"{verb} is over at once. To repeat it, use `every`") if field.given else 0.0
    if field.given:
        return field.duration() if verb == "kill" else _positive(field, None)
    if verb == "kill" and target.kind not in ("node", "zone", "gpu"):
        return RESTART_SECONDS
    if verb in ("pause", "partition") and target.kind in ("apiserver", "etcd"):
        field.fail(f"is required: with {target} out of reach, nothing could call the fault off")
    return None


def _read_repeats(spec: Field) -> tuple[float | None, int | None]:
    if not spec["every"].given:
        return spec["times"].fail("goes with `every`") if spec["times"].given else (None, 1)
    if (every := spec["every"].duration()) < MIN_EVERY_SECONDS:
        spec["every"].fail(f"must be at least {MIN_EVERY_SECONDS * 1000:g}ms")
    return every, spec["times"].integer(least=1) if spec["times"].given else None


def _read_size(field: Field) -> tuple[float, tuple[tuple[str, int], ...]]:
    if isinstance(field.value, dict) and field.value:
        return 1.0, tuple((resource, amount.amount(resource)) for resource, amount in field.items())
    return field.read(_parse_share, 0.5), ()


def _parse_share(value: object) -> float:
    text = str(value)
    if text.endswith("%") and text[:-1].replace(".", "", 1).isdecimal() and float(text[:-1]) < 100:
        return float(text[:-1]) / 100
    raise ValueError(f"{value!r} is neither a share under 100%, such as 50%, nor a capacity, such as {{cpu: 4}}")


def _positive(field: Field, default: float | None) -> float:
    return field.duration(default) or field.fail("must be more than 0")
