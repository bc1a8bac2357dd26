"""What a meter is, and what it is told about each pod."""

from typing import ClassVar

from msgspec import Struct

from apiserver.model.change import Change
from apiserver.model.core.pod import PREFILL, Pod
from apiserver.model.objects import Obj, condition_of
from apiserver.model.samples import Sample
from apiserver.registry.commit.commits import Commit
from emulator.spec.plan import Plan


class PodLife(Struct, gc=False):
    pod: Pod  # as last seen
    measured: bool  # its job is in the figures: neither prefill, nor submitted in the warm-up or the cooldown
    created: float
    bound: float | None = None
    started: float | None = None
    ended: float | None = None  # when it finished or, failing that, was deleted
    on_dead_node: bool = False  # its node is off or gone, whatever its status says

    @property
    def is_prefill(self) -> bool:
        return not self.measured and PREFILL in self.pod.labels


class Meter:
    """Follows the run, and gives one part of the result. It overrides the hooks that it needs."""

    watches: ClassVar[tuple[str, ...]] = ()  # the resources that `changed` is called for
    samples: ClassVar[tuple[type, ...]] = ()  # the types that `sampled` is called for

    def __init__(self, plan: Plan) -> None:
        self.plan = plan

    def created(self, life: PodLife, now: float) -> None: ...

    def still_unbound(self, life: PodLife, now: float) -> None:
        """A pod without a node has changed, as when its scheduler says why it has none."""

    def bound(self, life: PodLife, now: float) -> None: ...

    def started(self, life: PodLife, now: float) -> None: ...

    def altered(self, life: PodLife, now: float) -> None:
        """A bound pod may have been resized, suspended or resumed."""

    def terminating(self, life: PodLife, now: float) -> None:
        """Its deletion has begun, and it has yet to end."""

    def node_died_or_returned(self, life: PodLife, now: float) -> None:
        """`life.on_dead_node` has changed."""

    def ended(self, life: PodLife, now: float) -> None: ...

    def committed(self, commit: Commit) -> None:
        """Called before the changes that the commit made."""

    def changed(self, change: Change) -> None: ...

    def sampled(self, sample: Sample) -> None: ...

    def figures(self, end: float) -> Obj:
        """Top-level fields of the result, as they stand at `end`. The run may go on afterwards."""
        return {}

    def files(self, end: float) -> dict[str, bytes]:
        """Gzipped, by name."""
        return {}

    def notes(self, end: float) -> list[str]:
        """What a reader of the figures should be told."""
        return []


def was_removed_on_purpose(pod: Pod) -> bool:
    """Of a pod that is terminating or has ended: whether its owner or a user deleted it, as in a scale-down."""
    return (pod.terminating or not pod.finished) and not condition_of(pod.raw, "DisruptionTarget")


def rounded(value: float | None) -> float | None:
    return None if value is None else round(value, 6)


def ratio(part: float, whole: float) -> float | None:
    return round(part / whole, 6) if whole > 0 else None
