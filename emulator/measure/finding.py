"""A finding: something that happened in a run, the harm that it did, and the pods behind it."""

from msgspec import Struct

MOST_NAMES = 500  # of pods, jobs or nodes in one selection


class PodSelection(Struct, frozen=True, omit_defaults=True):
    """Some pods of a run, as plain data. A pod must meet every field that is set, and any one value of a field."""

    workloads: tuple[str, ...] = ()  # as in the column `workload` of pods.csv
    jobs: tuple[str, ...] = ()  # `namespace/name`
    names: tuple[str, ...] = ()  # `namespace/name`
    nodes: tuple[str, ...] = ()
    schedulers: tuple[str, ...] = ()
    reasons: tuple[str, ...] = ()  # as in the column `reason` of pods.csv
    causes: tuple[str, ...] = ()  # keys of `bottleneck`; the pod waited for one of them
    conflicted: bool = False  # the pod lost a conflict, so conflicts.csv names it
    never_started: bool = False
    start: float | None = None  # the pod had not finished or been deleted before this time
    end: float | None = None  # the pod was wanted or created by this time


class Finding(Struct, frozen=True, omit_defaults=True):
    """A few sentences about a run. The lines after the first form a list under it."""

    text: str
    pods: PodSelection | None = None  # None if the finding is about no pods; an empty selection is all pods
    harm: float = 0.0  # pod-seconds that were spent waiting, unavailable or on work that was lost
    run: str = ""  # the name of the run that has the pods, in a report
    # By cause: the part of `harm` that is waiting, which the general finding on that cause then no longer counts.
    explains: dict[str, float] = {}
    is_pinned: bool = False  # the report shows it however many findings are worse

    @property
    def lead(self) -> str:
        return self.text.partition("\n")[0]
