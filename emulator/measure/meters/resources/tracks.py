"""One container's counters, worked out from the use that its kubelet reports."""

import math
from collections import defaultdict
from typing import NamedTuple

from apiserver.model.emulation.scrapes import RESOLUTION, SHORTEST_WINDOW, last_scrape
from apiserver.model.use import CpuTrouble, Use
from apiserver.model.values.curve import Line

PSI_WINDOWS = (10, 60, 300)  # seconds
MAX_NOTES = 500  # log lines for one run of a container

_STEPS_IN_A_RAMP = 200
_IDLE = Use()


class Stall(NamedTuple):
    """One line of a cgroup's pressure (PSI) file."""

    total: float = 0.0  # seconds
    averages: tuple[float, ...] = (0.0,) * len(PSI_WINDOWS)  # the share of the time stalled, for each window

    def after(self, share: float, seconds: float) -> "Stall":
        if not (share or self.total):
            return self
        pairs = zip(self.averages, PSI_WINDOWS, strict=True)
        averages = tuple(share + (average - share) * math.exp(-seconds / window) for average, window in pairs)
        return Stall(self.total + share * seconds, averages)


class Counters(NamedTuple):
    """A cgroup's counters, in seconds and bytes."""

    cpu: float = 0.0
    periods: float = 0.0
    throttled_periods: float = 0.0
    throttled: float = 0.0
    memory_peak: float = 0.0
    cpu_some: Stall = Stall()
    cpu_full: Stall = Stall()
    memory: Stall = Stall()

    def after(self, use: Use, seconds: float) -> "Counters":
        trouble, memory = use.trouble, use.memory
        return Counters(
            self.cpu + area(use.cpu, use.lasts, seconds),
            self.periods + trouble.periods * seconds,
            self.throttled_periods + trouble.throttled_periods * seconds,
            self.throttled + trouble.throttled * seconds,
            max(self.memory_peak, memory.value, memory.after(min(seconds, use.lasts))),
            self.cpu_some.after(trouble.stalled, seconds),
            self.cpu_full.after(trouble.throttled, seconds),
            self.memory.after(use.memory_stalled, seconds),
        )

    def plus(self, later: "Counters") -> "Counters":
        """Return the counters over two runs of a container, without the pressure figures."""
        cpu, periods, throttled_periods, throttled = (a + b for a, b in zip(self[:4], later[:4], strict=True))
        return Counters(cpu, periods, throttled_periods, throttled, max(self.memory_peak, later.memory_peak))


def area(line: Line, lasts: float, seconds: float) -> float:
    sloped = min(seconds, lasts)
    return line.area(sloped) + line.after(sloped) * (seconds - sloped)


class BurstTimes:
    """How long bursts took. The mean is exact, and quantiles are to four digits."""

    def __init__(self, like: "BurstTimes | None" = None) -> None:
        self._counts: dict[float, float] = defaultdict(float, like._counts if like else {})
        self._sum: float = like._sum if like else 0.0
        self._fell_behind: bool = like._fell_behind if like else False

    def add(self, trouble: CpuTrouble, seconds: float) -> None:
        for took in trouble.burst_times if trouble.bursts * seconds else ():
            count, steps = trouble.bursts * seconds / len(trouble.burst_times), _STEPS_IN_A_RAMP if took.slope else 1
            self._fell_behind |= took.slope > 0
            self._sum += count * took.after(seconds / 2)
            for step in range(steps):
                self._counts[float(f"{took.after(seconds * (step + 0.5) / steps):.4g}")] += count / steps

    def mean_and_p99(self) -> tuple[float, float] | None:
        count, above = sum(self._counts.values()), 0.0
        if self._fell_behind and count < 1:  # no burst has ended
            return None
        for took in sorted(self._counts, reverse=True):
            above += self._counts[took]
            if above > 0.01 * count:
                return self._sum / count, took
        return None


class Track:
    """One container's use over time, across its restarts."""

    def __init__(self) -> None:
        self.use: Use | None = None  # None while the container does not run
        self.since = 0.0
        self.notes: list[tuple[float, str]] = []  # the log lines of the container's latest run
        self.previous_notes: list[tuple[float, str]] = []
        self._run, self._earlier_runs = Counters(), Counters()
        self._bursts: BurstTimes | None = None
        self._began = 0.0  # when the latest run began
        self._scraped: dict[float, tuple[float, float]] = {}  # by the time of each of the two scrapes before `since`

    def change(self, time: float, use: Use | None) -> None:
        if self.use:
            if (scrape := last_scrape(time)) not in self._scraped:
                self._scraped = {at: self._point(at) for at in (scrape - RESOLUTION, scrape)}
            self._run = self.run(time)
            if self.use.trouble.bursts:
                self._bursts = self._bursts or BurstTimes()
                self._bursts.add(self.use.trouble, self._seconds(time))
        elif use:  # a new run has a new cgroup
            self._run, self._earlier_runs = Counters(), self._earlier_runs.plus(self._run)
            self.notes, self.previous_notes = [], self.notes
            self._began, self._scraped = time, {}
        if use and len(self.notes) < MAX_NOTES:
            self.notes += [(time, text) for text in _log_lines(self.use or _IDLE, use)]
        self.use, self.since = use, time

    def current(self, now: float) -> Use:
        """Return the container's use as it stands at `now`."""
        use = self.use or _IDLE
        seconds = min(self._seconds(now), use.lasts)
        lines = (use.cpu, use.heap, use.cache, use.swap, use.disk, use.inodes)
        cpu, heap, cache, swap, disk, inodes = (Line(max(0.0, line.after(seconds))) for line in lines)
        return Use(cpu, heap, cache, swap, disk, inodes, use.trouble, use.memory_stalled)

    def metrics(self, scrape: float) -> tuple[float, float] | None:
        """Return the mean cores over the window before `scrape` and the working set, or None if the run is too new."""
        if (window := min(RESOLUTION, scrape - self._began)) < SHORTEST_WINDOW:
            return None
        cpu, working_set = self._point(scrape)
        return (cpu - self._point(scrape - RESOLUTION)[0]) / window, working_set

    def run(self, now: float) -> Counters:
        return self._run.after(self.use, self._seconds(now)) if self.use else self._run

    def all_runs(self, now: float) -> Counters:
        return self._earlier_runs.plus(self.run(now))

    def burst_times(self, now: float) -> tuple[float, float] | None:
        times = BurstTimes(self._bursts)
        times.add((self.use or _IDLE).trouble, self._seconds(now))
        return times.mean_and_p99()

    def _point(self, scrape: float) -> tuple[float, float]:
        """Return the CPU seconds and the working set that a scrape finds."""
        if scrape < self.since or not self.use:
            return self._scraped.get(scrape, (0.0, 0.0))
        use, seconds = self.use, scrape - self.since
        return self._run.cpu + area(use.cpu, use.lasts, seconds), use.working_set.after(min(seconds, use.lasts))

    def _seconds(self, now: float) -> float:
        return max(0.0, now - self.since)


def _troubles(use: Use) -> tuple[bool, ...]:
    cpu = use.trouble
    starved = cpu.stalled > 0 and not cpu.throttled
    return cpu.throttled > 0, starved, use.memory_stalled > 0, use.swap.after(1) > 0


def _log_lines(old: Use, new: Use) -> list[str]:
    cpu = new.trouble
    if (before := _troubles(old)) == (after := _troubles(new)):
        return []
    wording = (
        (f"throttled by cpu.max, {cpu.throttled:.1%} of the time", "no longer throttled"),
        (f"short of CPU on a busy node: it gets {new.cpu.value:.3g} cores", "no longer short of CPU"),
        ("above memory.high, and slowed", "below memory.high again"),
        ("swapping", "no longer swapping"),
    )
    return [
        begins if now else ends for (begins, ends), was, now in zip(wording, before, after, strict=True) if was != now
    ]
