"""The feed that autoscalers read: pods' use and named metrics as lines over time, each sent only when it changes."""

import math
from heapq import heappop, heappush

from apiserver.model.emulation.scrapes import RESOLUTION, SCRAPE_AGE, last_scrape
from apiserver.model.objects import Obj
from apiserver.model.requests import Request
from emulator.addons.autoscaling.meters.meter import AutoscalingMeter
from emulator.measure.meter import Meter, Shared
from emulator.measure.meters.resources.tracks import Track
from emulator.readouts.sources import Sources
from emulator.spec.plan import Plan

_Lines = dict[str, list[float]]  # by container: the cores at time 0 and their slope, then the bytes and their slope


def read_feed(sources: Sources, request: Request) -> Obj:
    return sources.recorder.meter(MetricFeed).read(sources, request)


class MetricFeed(Meter):
    """Remembers what the feed's one client was sent. After a lost reply their turns differ, and both start over."""

    def __init__(self, plan: Plan, shared: Shared) -> None:
        super().__init__(plan, shared)
        self._meter, self._turn = shared.meter(AutoscalingMeter), 0
        self._sent: dict[str, _Lines] = {}
        self._bends: list[int] = []  # a heap of the times at which some line ends
        self._settling: dict[str, None] = {}  # pods whose next scrape will give other lines

    def read(self, sources: Sources, request: Request) -> Obj:
        body = request.body if isinstance(request.body, dict) else {}
        now, meter = sources.clock.now(), self._meter
        if body.get("turn") not in (0, self._turn):
            return {"turn": 0}
        if not body["turn"]:
            self._sent = {}
        asked = dict.fromkeys(map(str, body.get("pods", ())))
        changed, meter.changed_pods, pods = meter.changed_pods or {}, {}, {}
        settling, self._settling = self._settling, {}
        for uid in asked | changed | settling:
            if uid in asked or uid in self._sent:
                lines = self._lines(sources, uid, now)
                if uid in asked or not _same(lines, self._sent[uid]):
                    pods[uid] = self._sent[uid] = lines
                if uid not in sources.usage.unfinished and not lines:
                    del self._sent[uid]
        while self._bends and self._bends[0] < now:
            heappop(self._bends)
        meter.advance(now)
        until, named = min([math.inf, *self._bends[:1]]), []
        for demand in meter.demands.values():
            (line, bends_at), (is_out, flips_at) = demand.reading(), demand.outage(now)
            metric, value = demand.metric, None if is_out else line.after(-now)
            named.append([metric.name, metric.labels, value, line.slope, metric.partitions])
            until = min(until, flips_at, math.inf if is_out else bends_at)
        self._turn += 1
        return {"turn": self._turn, "pods": pods, "named": named, "until": until if until < math.inf else None}

    def _lines(self, sources: Sources, uid: str, now: float) -> _Lines:
        """Return a pod's use as metrics-server reports it. A pod has metrics only if all its containers do."""
        usage, lines, scrape = sources.usage, {}, last_scrape(now)
        life = usage.unfinished.get(uid)
        for name, track in usage.tracks(uid).items() if life and sources.answers(life.pod.node) else ():
            if use := track.use:
                self._expect_bend(track.since + use.lasts)
                if track.since > scrape - RESOLUTION:
                    self._settling[uid] = None
                    self._expect_bend(scrape + RESOLUTION)
                lines[name] = _as_scraped(track, scrape)
        return lines if all(lines.values()) else {}

    def _expect_bend(self, time: float) -> None:
        if time < math.inf and (bend := math.ceil(time - 1e-5)) not in self._bends[:50]:
            heappush(self._bends, bend)


def _as_scraped(track: Track, scrape: float) -> list[float]:
    """Return a container's lines. Once a window lies wholly on one line, its mean is the value at its middle."""
    assert track.use
    if track.since > scrape - RESOLUTION:
        metrics = track.metrics(scrape)
        return [metrics[0], 0.0, metrics[1], 0.0] if metrics else []
    cpu, memory, delay = track.use.cpu, track.use.working_set, track.since + SCRAPE_AGE
    return [cpu.after(-delay - RESOLUTION / 2), cpu.slope, memory.after(-delay), memory.slope]


def _same(new: _Lines, old: _Lines) -> bool:
    return new.keys() == old.keys() and all(
        abs(a - b) <= 1e-7 * abs(a) for name, numbers in new.items() for a, b in zip(numbers, old[name], strict=True)
    )
