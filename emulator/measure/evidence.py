"""What findings are made from: a run's figures, and summaries of its tables if it has kept them."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from emulator.measure.finding import MOST_NAMES, PodSelection
from emulator.saving.table_blocks import DamagedTableError, read_table
from emulator.spec.result import Result

NOTICEABLE_SECONDS = 0.1  # any pod may take this long to pass through the control plane

_NOTICEABLE_CELL = str(NOTICEABLE_SECONDS)
_MOST_NOTICES = 5000  # of one reason
_MOST_MESSAGES = 1000


class Notice(NamedTuple):
    """A row of notices.csv."""

    time: float
    kind: str
    name: str
    message: str


@dataclass(slots=True)
class Waiters:
    """The pods that waited noticeably for one cause."""

    seconds: "array[float]" = field(default_factory=lambda: array("d"))
    by_workload: Counter[str] = field(default_factory=Counter)
    never_started: int = 0


@dataclass(slots=True)
class PodSummary:
    """What one pass over pods.csv gathers. A pod without a workload goes by the name of its controller, or its own."""

    count: int = 0
    waiters: dict[str, Waiters] = field(default_factory=lambda: defaultdict(Waiters))
    nodes: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))  # by workload
    services: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))  # jobs, by `namespace/name`


class Evidence:
    """One run, as a finding sees it. Each table is read at most once, and a table that is missing has no rows.

    Rank a finding by the figures alone where you can: the command then leads with it, even in a run that saves nothing.
    """

    def __init__(self, result: Result) -> None:
        self.result = result

    @cached_property
    def jobs(self) -> int:
        return sum(workload["jobs"] for workload in self.result["workloads"].values())

    def waited(self, cause: str) -> float:
        """Return the pod-seconds of waiting for a cause. An earlier release saved only the mean."""
        result = self.result
        estimate = (result.get("meanPodWaitSeconds") or 0.0) * max(1, result["pods"]["created"])
        total = result["podSeconds"]["waiting"] if "podSeconds" in result else estimate
        return float(total * (result.get("bottleneck", {}).get(cause) or 0.0))

    def notes(self, *parts: str) -> list[str]:
        """Return the notes that hold one of these texts. A note that a finding repeats is not listed again."""
        return [note for note in self.result["notes"] if any(part in note for part in parts)]

    def rows(self, table: str, *columns: str) -> Iterator[Sequence[str]]:
        """Yield the cells of some columns. A column that an earlier release lacked is empty."""
        if f"{table}.csv" not in self.result.files:
            return
        with self.result.open(f"{table}.csv") as file:
            try:
                for block in read_table(file)[1]:
                    yield from block.pick(columns)
            except DamagedTableError as error:
                raise ValueError(f"{table}.csv:{error.line}: {error.cause}") from None

    @cached_property
    def pods(self) -> PodSummary:
        found, causes = PodSummary(), list(self.result.get("bottleneck", ()))
        columns = ("namespace", "workload", "job", "owner", "node", "started", *causes)
        for namespace, workload, job, owner, node, started, *waits in self.rows("pods", *columns):
            kind, _, name = owner.partition("/")
            if owner and kind != "Job":
                found.services[f"{namespace}/{name}"].add(f"{namespace}/{job}")
                if kind == "ReplicaSet":  # its Deployment's name lacks the hash
                    name = name.rpartition("-")[0] or name
                    found.services[f"{namespace}/{name}"].add(f"{namespace}/{job}")
            group = workload or name or job
            found.count += any(waits)  # prefill pods, and those that a dump had started, never waited
            if started:
                found.nodes[group][node] += 1
            if not any(waits) or max(waits) < _NOTICEABLE_CELL:  # as text, no noticeable wait sorts lower
                continue
            for cause, cell in zip(causes, waits, strict=True):
                if cell and (seconds := float(cell)) >= NOTICEABLE_SECONDS:
                    waiters = found.waiters[cause]
                    waiters.seconds.append(seconds)
                    waiters.by_workload[group] += 1
                    waiters.never_started += not started
        return found

    def notices(self, *reasons: str) -> list[Notice]:
        """Return the earliest notices with these reasons, in order of time."""
        return sorted(notice for reason in reasons for notice in self._notices.get(reason, ()))

    @cached_property
    def _notices(self) -> dict[str, list[Notice]]:
        found: dict[str, list[Notice]] = defaultdict(list)
        for reason, time, kind, name, message in self.rows("notices", "reason", "time", "kind", "name", "message"):
            if len(own := found[reason]) < _MOST_NOTICES:
                own.append(Notice(float(time), kind, name, message))
        return found

    @cached_property
    def refusals(self) -> Counter[str]:
        """How often schedulers gave each message for refusing a pod or a job."""
        found = Counter[str]()
        for message, _ in self.rows("attempts", "message", "outcome"):
            if message and (message in found or len(found) < _MOST_MESSAGES):
                found[message] += 1
        return found

    def jobs_without_pods(self, cause: str) -> list[str]:
        """Return the jobs that waited noticeably for a cause, for pods that were never created."""
        rows = self.rows("waits", "pod", "cause", "job", "seconds")
        found = (job for pod, own, job, took in rows if not pod and own == cause and float(took) >= NOTICEABLE_SECONDS)
        return list(dict.fromkeys(found))

    def pods_of_services(self, names: Iterable[str]) -> PodSelection:
        """Select the pods of Deployments and the like, each named `namespace/name`."""
        return PodSelection(jobs=some(sorted(job for name in names for job in self.pods.services.get(name, ()))))


def some(names: Iterable[str]) -> tuple[str, ...]:
    """Return as many different names as a selection holds."""
    return tuple(islice(dict.fromkeys(names), MOST_NAMES))
