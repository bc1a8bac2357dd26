"""Named metrics as a run goes on: how long each queue is, and when demand outruns the pods that serve it."""

import math

from apiserver.model.core.pod import Pod
from apiserver.model.emulation.named_metrics import Metric, workload_of
from apiserver.model.values.curve import INSTANT, Curve, Horizon, Line


class Demand:
    """One named metric and the pods that serve it, as of `time`. Call `advance` before changing `ready`."""

    def __init__(self, metric: Metric, elapsed: float) -> None:
        self.metric, self.curve = metric, Curve(metric.times, metric.values).since(elapsed)
        self.time, self._length = 0.0, metric.initial
        self._outages = [(start - elapsed, end - elapsed) for start, end in metric.outages]
        self.ready: set[str] = set()
        self.is_served = bool(metric.served_by or metric.served_by_labels)

    def is_served_by(self, pod: Pod) -> bool:
        if labels := self.metric.served_by_labels:
            return labels.items() <= pod.labels.items()
        return workload_of(pod.raw) == self.metric.served_by

    def stretch(self) -> tuple[float, bool]:
        """Return for how long the pods stay ahead of the demand or behind it, and whether they are behind."""
        horizon = Horizon()
        short = horizon.less(self._capacity, self.curve.line(self.time, horizon))
        if self.metric.is_queue and self._length and not self.ready:
            short = True
        return horizon.seconds, short and self.is_served

    def advance(self, seconds: float) -> None:
        """Move time on, by no more than `stretch` returned, so that a queue only grows or only shrinks."""
        if self.metric.is_queue:
            growth = self.curve.line(self.time, Horizon()) - self._capacity
            self._length = max(0.0, round(self._length + growth.area(seconds), 9))
        self.time += seconds

    def reading(self) -> tuple[Line, float]:
        """Return the metric's value as a line, and the time until which the line holds."""
        horizon = Horizon()
        line = self.curve.line(self.time, horizon)
        if not self.metric.is_queue:
            return line, self.time + horizon.seconds
        grows = horizon.less(self._capacity, line)
        moves = grows or (self._length > 0 and horizon.less(line, self._capacity))
        return Line(self._length), self.time + (INSTANT if moves else horizon.seconds)

    def outage(self, now: float) -> tuple[bool, float]:
        """Return whether the metric cannot be read now, and when that may next change."""
        edges = (edge for outage in self._outages for edge in outage if edge > now)
        return any(start <= now < end for start, end in self._outages), min(edges, default=math.inf)

    @property
    def _capacity(self) -> Line:
        return Line(len(self.ready) * self.metric.per_pod)
