"""What a backfill pass knows of the future: when the running jobs end, and which nodes it has reserved."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from math import inf

import numpy as np

from schedulers.cell import Mask
from schedulers.engines.batch.jobs import Run
from schedulers.engines.slurm.select.room import Room

YEAR = 365 * 86400.0  # the time for which Slurm plans a job without a limit

_SOON = 1.0  # seconds from now, at which a job that is overdue or leaving is expected to end
_FIRST_WINDOW = 30.0

Nodes = int  # a bit for each row of the cell


def as_bits(mask: Mask) -> Nodes:
    return int.from_bytes(np.packbits(mask, bitorder="little").tobytes(), "little")


def as_mask(nodes: Nodes, size: int) -> Mask:
    packed = np.frombuffer(nodes.to_bytes(-(-size // 8), "little"), np.uint8)
    return np.unpackbits(packed, count=size, bitorder="little").view(bool)


def bits_of(rows: Iterable[int]) -> Nodes:
    return sum(1 << row for row in set(rows))


class NodeMap:
    """The whole nodes that are reserved, as a step function of time. Steps are at multiples of `resolution`."""

    def __init__(self, now: float, window: float, resolution: float) -> None:
        self._resolution = resolution
        self._times, self._reserved = [self._floor(now)], [0]
        self._horizon = self._floor(now + window)

    def unreserved(self, nodes: Nodes, start: float, end: float) -> Nodes:
        """Return those of the nodes that no reservation touches from `start` to `end`, both included."""
        for reserved in self._reserved[bisect_right(self._times, start) - 1 : bisect_right(self._times, end)]:
            nodes &= ~reserved
        return nodes

    def next_release(self, nodes: Nodes, start: float, end: float) -> float:
        """Return the first later start at which a job may find one of the nodes that it now lacks, or inf."""
        left = nodes
        for index in range(bisect_right(self._times, start) - 1, len(self._times) - 1):
            if nodes & ~self._reserved[index + 1] & ~(left := left & ~self._reserved[index]):
                return self._times[index + 1]
            if self._times[index] > end:
                break
        return inf

    def overlaps(self, nodes: Nodes, start: float, end: float) -> bool:
        first, last = bisect_right(self._times, self._floor(start)) - 1, bisect_left(self._times, self._floor(end))
        return any(nodes & reserved for reserved in self._reserved[first:last])

    def reserve(self, nodes: Nodes, start: float, end: float) -> None:
        start = self._floor(start)
        end = max(self._floor(end), start + self._resolution)
        for index in range(self._step_at(start), self._step_at(end) if end < self._horizon else len(self._times)):
            self._reserved[index] |= nodes

    def _step_at(self, time: float) -> int:
        index = bisect_left(self._times, time)
        if index == len(self._times) or self._times[index] != time:
            self._times.insert(index, time)
            self._reserved.insert(index, self._reserved[index - 1])
        return index

    def _floor(self, time: float) -> float:
        return time // self._resolution * self._resolution


class Endings:
    """The room after each running job has reached its time limit."""

    def __init__(self, room: Room, runs: Iterable[Run], now: float) -> None:
        ends = sorted(((_expected_end(run, now), run) for run in runs), key=lambda each: each[0])
        self._times, self._runs = [time for time, _ in ends], [run for _, run in ends]
        self._nodes = [bits_of(run.rows.values()) for run in self._runs]
        self._counts, self._rooms = [0], [room]  # the room after each of these numbers of runs has ended

    def room_at(self, time: float) -> Room:
        return self._room_after(bisect_right(self._times, time))

    def tests(self, nodes: Nodes) -> Iterator[tuple[float, Room]]:
        """Yield the times at which Slurm tests a job on these nodes, each with the room then.

        Slurm removes the jobs that end within a window together, and doubles the window after each test.
        """
        window, origin, times = _FIRST_WINDOW, 0.0, self._times
        there = [index for index, held in enumerate(self._nodes) if held & nodes]
        for index in there:
            origin, is_last = origin or (times[index] // window + 1) * window, index == there[-1]
            if is_last or times[index + 1] > origin + window:
                yield times[index], self._room_after(index + 1)
                window *= 2
                while not is_last and times[index + 1] > origin + window:
                    window *= 2

    def _room_after(self, count: int) -> Room:
        index = bisect_right(self._counts, count) - 1
        if (known := self._counts[index]) != count:
            self._counts.insert(index + 1, count)
            self._rooms.insert(index + 1, self._rooms[index].without(self._runs[known:count]))
            index += 1
        return self._rooms[index]


def _expected_end(run: Run, now: float) -> float:
    """Slurm moves a suspended job's end only when the job resumes."""
    end = run.started + run.suspended_for + min(run.job.limit, YEAR) - run.spent
    return now + _SOON if run.leaving or end <= now else end
