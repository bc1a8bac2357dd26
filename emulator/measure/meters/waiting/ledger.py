"""Each pod's own waits, for waits.csv and for the causes in pods.csv. Only a run that keeps its files has them."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from apiserver.model.core.pod import Pod
from emulator.measure.meters.waiting.causes import BIND_LIMIT, CAUSES, UNCOUNTED, WaitingPods
from emulator.measure.output.spool import spooled_table
from emulator.measure.statistics.rounding import to_microsecond

Span = tuple[str, float, float, float]  # the cause, the start, the end, and the seconds between them that it caused
Row = tuple[Any, ...]

_COLUMNS = {cause: column for column, cause in enumerate((*CAUSES, UNCOUNTED))}
_ROUNDING_ERROR = 1e-9  # seconds
_NO_ACCOUNT = (None,) * (len(_COLUMNS) + 2)


class _Account(Struct, gc=False):
    job: str
    key: str
    replaces: str
    spans: list[Span]  # those that have ended
    since: float
    waiting: WaitingPods | None = None
    throttled: float = 0.0  # the reading of `waiting.limit` at `since`


class _Waited(Struct, gc=False):
    """Some spans, and the cells that they give in pods.csv and in waits.csv."""

    spans: list[Span]
    totals: Row
    waits: list[Row]


class Ledger:
    """Follows each pod from one cause to the next, and writes the pod's waits once it has stopped waiting."""

    def __init__(self, warmup: float) -> None:
        self._warmup = warmup
        self._open: dict[str, _Account] = {}  # by UID
        self._settled: dict[str, Row] = {}  # by UID: the cells of pods.csv, until the pod ends
        self._rows = spooled_table("waits")
        self._last = _Waited([], _totals([]), [])  # the pods of a job often wait alike

    def open(self, pod: Pod, earlier: list[Span], replaces: str, now: float) -> None:
        """Begin with a new pod. `earlier` has its waits from before it existed."""
        self._open[pod.uid] = _Account(pod.job, pod.key, replaces, earlier, now)

    def move(self, uid: str, waiting: WaitingPods, now: float) -> None:
        if (account := self._open[uid]).waiting is not waiting:
            if now > account.since:
                self._end_span(account, now)
            account.waiting, account.since = waiting, now
            account.throttled = waiting.limit.at(now) if waiting.limit else 0.0

    def settle(self, uid: str, now: float) -> None:
        """Note that the pod has started, or never will."""
        account = self._open.pop(uid)
        if now > account.since:
            self._end_span(account, now)
        if (spans := account.spans) != (last := self._last).spans:
            last = self._last = _Waited(spans, _totals(spans), list(self._waits(1, spans)))
        self._settled[uid] = _cells(account, last.totals)
        who = account.job, account.key, uid, 1
        self._rows.extend([who + wait for wait in last.waits])

    def never_created(self, job: str, pods: int, spans: list[Span]) -> None:
        self._rows.extend(self._as_rows(job, "", "", pods, spans))

    def take_cells(self, uid: str) -> Row:
        """Return an ended pod's cells of pods.csv, and forget the pod."""
        return self._settled.pop(uid, _NO_ACCOUNT)

    def cells_so_far(self, uid: str, end: float) -> Row:
        if account := self._open.get(uid):
            account = self._until(account, end)
            return _cells(account, _totals(account.spans))
        return self._settled.get(uid, _NO_ACCOUNT)

    def contents(self, end: float, uncreated: Iterable[tuple[str, int, list[Span]]]) -> bytes:
        """Return waits.csv. `uncreated` has the job, the number and the waits of the pods that are still wanted."""
        rows = [row for job, pods, spans in uncreated for row in self._as_rows(job, "", "", pods, spans)]
        for uid, account in self._open.items():
            rows += self._as_rows(account.job, account.key, uid, 1, self._until(account, end).spans)
        return self._rows.contents(rows)

    def _until(self, account: _Account, end: float) -> _Account:
        account = replace(account, spans=account.spans.copy())
        if end > account.since:
            self._end_span(account, end)
        return account

    def _end_span(self, account: _Account, now: float) -> None:
        """End the open span. A rate limit comes and goes within a wait for the scheduler, so they share a span."""
        waiting, since = account.waiting, account.since
        assert waiting
        if not waiting.limit:
            account.spans.append((waiting.cause, since, now, now - since))
            return
        marks = [(since, account.throttled), (now, waiting.limit.at(now))]
        if since < self._warmup < now:
            marks.insert(1, (self._warmup, waiting.limit.in_warmup))
        for (start, before), (end, after) in pairwise(marks):
            parts = ((waiting.cause, end - start - (after - before)), (BIND_LIMIT, after - before))
            account.spans += ((cause, start, end, seconds) for cause, seconds in parts if seconds > _ROUNDING_ERROR)

    def _as_rows(self, job: str, key: str, uid: str, pods: int, spans: list[Span]) -> list[Row]:
        return [(job, key, uid, pods, *wait) for wait in self._waits(pods, spans)]

    def _waits(self, pods: int, spans: list[Span]) -> Iterator[Row]:
        """Yield the cause, start, end and seconds of each span, in two parts if the warm-up ends within it."""
        warmup = self._warmup
        for cause, start, end, seconds in spans:
            if start < warmup < end:
                yield cause, to_microsecond(start), warmup, to_microsecond(pods * (warmup - start))
                start, seconds = warmup, end - warmup
            yield cause, to_microsecond(start), to_microsecond(end), to_microsecond(pods * seconds)


def _totals(spans: list[Span]) -> Row:
    """Return the seconds of each cause, and those that are `uncounted`."""
    totals: list[float | None] = [0] * len(_COLUMNS)
    for cause, _, _, seconds in spans:
        column = _COLUMNS[cause]
        totals[column] = to_microsecond((totals[column] or 0) + seconds)
    return tuple(totals)


def _cells(account: _Account, totals: Row) -> Row:
    """Return the cells of pods.csv from `wanted` to `replaces`."""
    return to_microsecond(account.spans[0][1] if account.spans else account.since), *totals, account.replaces
