"""The rows of a run's tables that its report keeps. Cells stay text, and the page parses them."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import islice

from msgspec import Struct

from apiserver.model.input.fields import InputError
from emulator.measure.finding import PodSelection
from emulator.measure.meters.waiting.causes import CAUSES
from emulator.report.explorer.ranking import Cells, Ranking
from emulator.spec.result import Result
from emulator.stories.rows import ConflictRow, JobRow, NoticeRow, PodRow, Row, place_of, read_cells, read_rows

POD_COLUMNS = (
    *("namespace", "name", "job", "node", "workload", "phase", "reason", "wanted", "created", "started", "finished"),
    *("scheduler", "bound", "deleted", *CAUSES),
)
JOB_COLUMNS = ("namespace", "name", "pods", "workload", "outcome", "measured", "submitted", "started", "finished")
CONFLICT_COLUMNS = ("pod", "rival", "scheduler", "winner", "kind", "time", "node")

_RANKED_BY, _FIRST_CAUSE = POD_COLUMNS.index("scheduler"), POD_COLUMNS.index(CAUSES[0])


class Kept(Struct):
    """Some rows of a table, those most worth keeping first."""

    columns: tuple[str, ...]
    rows: list[Cells]
    total: int  # the rows of the whole table

    def first(self, count: int) -> "Kept":
        return Kept(self.columns, self.rows[:count], self.total)


def kept_conflicts(result: Result, most: int) -> Kept:
    """Keep the earliest conflicts, some between each pair of replicas, and a sample."""
    ranking = Ranking(most)
    with _parsing(result, ConflictRow):
        for row in read_cells(result, ConflictRow, CONFLICT_COLUMNS):
            pod, _, scheduler, winner, kind, time, _ = row
            ranking.add(row, pod + time, -float(time), (scheduler, winner, kind))
    return Kept(CONFLICT_COLUMNS, ranking.best(), ranking.count)


def kept_pods(
    result: Result, most: int, selections: Collection[PodSelection], conflicts: Kept
) -> tuple[Kept, dict[str, int]]:
    """Keep pods, with some of those that findings and conflicts name. Also return how many pods each node has had."""
    ranking, on_nodes, end = Ranking(most), defaultdict[str, int](int), result["simulatedSeconds"]
    names = {name for each in selections for name in each.names} | {name for row in conflicts.rows for name in row[:2]}
    jobs, nodes = {job for each in selections for job in each.jobs}, {n for each in selections for n in each.nodes}
    with _parsing(result, PodRow):
        for row in read_cells(result, PodRow, POD_COLUMNS):
            space, name, job, node, workload, phase, reason, wanted, created, started, ended = row[:_RANKED_BY]
            key = f"{space}/{name}"
            if wanted:
                waited, largest = _wait(row[_FIRST_CAUSE:])
            else:
                waited, largest = float(started or ended or end) - float(created), -1
            kind = workload, phase, reason, not started, largest, node in nodes and node
            ranking.add(row, key, waited, kind, key in names or (bool(jobs) and f"{space}/{job}" in jobs))
            on_nodes[node] += 1
    on_nodes.pop("", None)
    return Kept(POD_COLUMNS, ranking.best(), ranking.count), on_nodes


@lru_cache(64)  # the pods of a job often wait alike
def _wait(causes: Cells) -> tuple[float, int]:
    """Return the seconds that a pod waited, and the index of the largest cause."""
    seconds = [*map(float, causes)]
    return sum(seconds), seconds.index(max(seconds))


def kept_jobs(result: Result, most: int, wanted: Collection[str]) -> Kept:
    """Keep jobs, with those in `wanted`. A job that waits for quota is known from this table alone."""
    ranking, end = Ranking(most), result["simulatedSeconds"]
    with _parsing(result, JobRow):
        for row in read_cells(result, JobRow, JOB_COLUMNS):
            space, name, pods, workload, outcome, _, submitted, started, finished = row
            key, waited = f"{space}/{name}", float(started or finished or end) - float(submitted)
            ranking.add(row, key, waited, (workload, outcome, int(pods or 0) > 0), key in wanted)
    return Kept(JOB_COLUMNS, ranking.best(), ranking.count)


def node_notices(result: Result, most: int) -> list[NoticeRow]:
    """Return the first notices about nodes. Those that add nodes come in the order of the heat map's rows."""
    return list(islice(read_rows(result, NoticeRow, ("kind", "name"), lambda kind, _: kind == "Node"), most))


@contextmanager
def _parsing(result: Result, kind: type[Row]) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise InputError(f"{place_of(result, f'{kind.table}.csv')}: is not as schedlab saved it: {error}") from None
