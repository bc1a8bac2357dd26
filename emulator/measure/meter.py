"""The base class of all meters, and the state that the recorder shares with them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, ClassVar, TypeVar, cast

from msgspec import Struct

from apiserver.model.change import Change
from apiserver.model.core.pod import Pod
from apiserver.model.objects import condition_of
from apiserver.model.samples import Sample
from apiserver.registry.commit.commits import Commit
from apiserver.registry.read.watch_cache import WatchCache
from emulator.measure.figure import LAST, Figure, FigureTable
from emulator.measure.finding import Finding
from emulator.measure.statistics.rounding import ratio, rounded
from emulator.spec.plan import Plan

if TYPE_CHECKING:
    from emulator.measure.evidence import Evidence

__all__ = ["M", "Meter", "Meters", "PodLife", "Shared", "ratio", "rounded", "was_removed_on_purpose"]

M = TypeVar("M", bound="Meter")


class PodLife(Struct, gc=False):
    """A pod's latest state, and the times at which the pod reached each stage."""

    pod: Pod
    measured: bool  # the pod's job is in the figures: not prefill, nor from before the run, the warm-up or the cooldown
    created: float
    bound: float | None = None
    started: float | None = None
    ended: float | None = None  # when the pod finished or, if it never did, was deleted
    deleted: float | None = None  # when its deletion began, if that was before it finished
    on_dead_node: bool = False  # the pod's node is off or gone, whatever the pod's status says
    predates_run: bool = False  # the pod had started or ended before time 0, as in a dump
    is_prefill: bool = False


class Shared:
    """What a meter may ask the recorder for: the pods, the stored objects and the other meters."""

    def __init__(self, plan: Plan, cache: WatchCache) -> None:
        self.lives: dict[str, PodLife] = {}  # by `namespace/name`, until the pod is deleted
        self.cache = cache  # may be ahead of the hooks, so read it only in `figures`, `files` and `notes`
        self.built: dict[type[Meter], Meter] = {}
        # Has the recorder call the hooks of one more meter from now on, for a meter that few runs need.
        self.follow: Callable[[Meter], None] = lambda _: None
        self.wake: Callable[[Meter], None] = lambda _: None  # see `Meter.wake`
        self._plan = plan

    def meter(self, kind: type[M]) -> M:
        """Return the run's one meter of this class, and build it on first use. Ask while your meter is built."""
        if kind not in self.built:
            self.built[kind] = kind(self._plan, self)
        return cast(M, self.built[kind])


class Meter:
    """Follows a run, and gives one part of the result. A subclass overrides the hooks that it needs."""

    shows: ClassVar[tuple[Figure, ...]] = ()  # covers every top-level field that `figures` returns
    tables: ClassVar[tuple[FigureTable, ...]] = ()
    position: ClassVar[int] = LAST  # orders the meters' fields in the result
    watches: ClassVar[tuple[str, ...]] = ()  # the resources that `changed` is called for
    samples: ClassVar[tuple[type, ...]] = ()  # the types that `sampled` is called for
    file_names: ClassVar[tuple[str, ...]] = ()  # of an add-on's meter: all that `files` may return
    only_writes_files: ClassVar[bool] = False  # a run that keeps no files leaves the meter out
    has_charted_files: ClassVar[bool] = False  # the dashboard draws the meter's files
    dormant: tuple[str, ...] = ()  # the hooks that few runs need, which are not called until `wake` is

    def __init__(self, plan: Plan, shared: Shared) -> None:
        self.plan, self._shared = plan, shared

    def wake(self) -> None:
        """Have the dormant hooks called from now on, after those of the other meters."""
        if self.dormant:
            self._shared.wake(self)
            self.dormant = ()

    def created(self, life: PodLife, now: float) -> None: ...

    def still_unbound(self, life: PodLife, now: float) -> None:
        """Called when a pod without a node changes, as when its scheduler says why the pod has no node."""

    def bound(self, life: PodLife, now: float) -> None: ...

    def started(self, life: PodLife, now: float) -> None: ...

    def altered(self, life: PodLife, now: float) -> None:
        """Called when a bound pod may have been resized, suspended or resumed."""

    def terminating(self, life: PodLife, now: float) -> None:
        """Called when the deletion of a pod begins, if the pod has not ended yet."""

    def node_died_or_returned(self, life: PodLife, now: float) -> None:
        """Called when `life.on_dead_node` has changed."""

    def ended(self, life: PodLife, now: float) -> None: ...

    def pod_changed(self, change: Change) -> None:
        """Called for every change of a pod, after the hooks above."""

    def committed(self, commit: Commit) -> None:
        """Called for each scheduler transaction, before the changes that it made."""

    def changed(self, change: Change) -> None: ...

    def sampled(self, sample: Sample) -> None: ...

    def figures(self, end: float) -> Mapping[str, object]:
        """Return top-level fields of the result, as they stand at `end`. The run may go on afterwards."""
        return {}

    def files(self, end: float) -> dict[str, bytes]:
        """Return the meter's files, gzipped, by file name."""
        return {}

    def charted_files(self, end: float) -> dict[str, bytes]:
        """Return those of the files that the dashboard draws, if `has_charted_files` is set."""
        return self.files(end)

    def notes(self, end: float) -> list[str]:
        """Return sentences that a reader of the figures should see."""
        return []

    @staticmethod
    def findings(evidence: "Evidence") -> Iterable[Finding]:
        """Say what the meter's figures mean, for the report. The result may be a saved one, and may lack them."""
        return ()

    def endless_loop(self) -> str | None:
        """Describe a loop that would keep the run from ever ending, if the meter has found one."""
        return None

    def queue_lengths(self, now: float) -> dict[str, float]:
        """Return the length of each queue of the scenario's `metrics` that the meter follows, for a checkpoint."""
        return {}


Meters = Sequence[type[Meter]]


def was_removed_on_purpose(pod: Pod) -> bool:
    """Return whether a terminating or ended pod was deleted by its owner or a user, as in a scale-down."""
    return (pod.terminating or not pod.finished) and not condition_of(pod.raw, "DisruptionTarget")
