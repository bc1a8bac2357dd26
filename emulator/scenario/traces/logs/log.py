"""What the readers of all formats fill in: a log's jobs, the rows that it left out, and its warnings."""

import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from apiserver.model.core.gpus.values import WHOLE
from apiserver.model.core.pod import TIME_LIMIT, USER
from apiserver.model.objects import Obj
from apiserver.model.values.duration import format_duration
from apiserver.model.values.quantity import GPU, Resources
from emulator.spec.trace import CAUSES, TraceJob
from schedulers.engines.batch.jobs import ACCOUNT, EXCLUSIVE, LICENSES, NICE, NODES, QOS, QUEUE

MAX_TASKS = 1_000_000
ONE_CPU: Resources = {"cpu": 1000}
UNEVEN_GPUS = (
    "have GPUs that do not divide evenly among their nodes",
    "A job's pods are all alike, so each is rounded up",
)

Needs = tuple[tuple[str, ...], ...]  # a node must have all the labels of one of these
Remark = tuple[str, str]  # what some rows have, and what follows from it

_LINES_NAMED = 3


class Log:
    """One file of jobs, while it is read and afterwards."""

    def __init__(self, path: Path, workload: str) -> None:
        self.path = path
        self.jobs: list[TraceJob] = []
        self.origin: float | None = None  # the date of time 0 as Unix time, if the file gives dates
        self.steps = 0  # rows that are a part of another row's job
        self.left_out: dict[str, list[int]] = defaultdict(list)  # the lines, by a key of CAUSES
        self.place = "line"  # what the numbers that locate a row count
        self._workload, self._uses = workload, Counter[str]()
        self._remarks: dict[Remark, list[int]] = defaultdict(list)
        self._warnings: list[str] = []

    def leave_out(self, cause: str, line: int) -> None:
        self.left_out[cause].append(line)

    def remark(self, remark: Remark, line: int) -> None:
        self._remarks[remark].append(line)

    def warn(self, text: str) -> None:
        self._warnings.append(text)

    def warn_of_unread(self, names: Iterable[str], advice: str = "", kind: str = "columns") -> None:
        if listed := ", ".join(names):
            self.warn(f"these {kind} have no effect: {listed}{advice}")

    def warnings(self) -> list[str]:
        found = []
        if count := sum(map(len, self.left_out.values())):
            causes = (f"{len(lines):,} {CAUSES[cause]} {self._named(lines)}" for cause, lines in self.left_out.items())
            found.append(
                f"{count:,} of {count + len(self.jobs):,} rows cannot run and are left out: {'; '.join(causes)}"
            )
        if self.steps:
            found.append(f"{self.steps:,} rows are job steps, which run within their jobs and are left out")
        found += [f"{len(at):,} rows {have} {self._named(at)}. {so}" for (have, so), at in self._remarks.items()]
        return found + self._warnings

    def numbered(self, number: str) -> str:
        return self.named(f"{self._workload[:32]}-{number}")

    def named(self, given: str) -> str:
        """Return a valid name that no other job has, whatever the log calls the job."""
        name = stem = re.sub(r"[^a-z0-9]+", "-", given.lower())[:54].strip("-") or "job"
        while name in self._uses:
            self._uses[stem] += 1
            name = f"{stem}-{self._uses[stem]}"
        self._uses[name] = 1
        return name

    def _named(self, lines: list[int]) -> str:
        return f"({self.place} {', '.join(map(str, lines[:_LINES_NAMED]))}{', ...' * (len(lines) > _LINES_NAMED)})"


def part_of(total: float, resource: str, pods: int) -> int:
    """Return one pod's part of a job's total, rounded up. Whole GPUs stay whole."""
    unit = WHOLE if resource == GPU and not total % WHOLE else 1
    return math.ceil(total / unit / pods) * unit


@lru_cache(maxsize=8192)
def template(
    limit: float,
    user: str,
    queue: str,
    account: str = "",
    qos: str = "",
    *,
    nodes: int = 0,
    nice: str = "",
    exclusive: bool = False,
    licenses: str = "",
    needs: Needs = (),
) -> Obj:
    """Return what a job's pods tell the batch engines. Equal jobs share one template."""
    tags = {TIME_LIMIT: format_duration(limit) if 0 < limit < math.inf else "", USER: user, QUEUE: queue}
    tags |= {ACCOUNT: account, QOS: qos, NODES: str(nodes or ""), NICE: nice, EXCLUSIVE: "true" * exclusive}
    tags[LICENSES] = licenses
    # An accent may be saved as a separate character. NFC keeps the two spellings from counting as two users.
    pod: Obj = {"metadata": {"annotations": {k: unicodedata.normalize("NFC", v) for k, v in tags.items() if v}}}
    if needs:
        terms = [{"matchExpressions": [{"key": key, "operator": "Exists"} for key in labels]} for labels in needs]
        required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}
        pod["spec"] = {"affinity": {"nodeAffinity": required}}
    return pod
