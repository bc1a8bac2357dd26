"""Reads triggers, and applies a ScaledObject's fallback, cache and formula to what they give."""

import math
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from apiserver.client.clocks.clock import Clock
from apiserver.model.core.pod import Pod
from apiserver.model.objects import Obj
from apiserver.model.values.curve import Line
from apiserver.model.values.selectors import Selector
from emulator.addons.autoscaling.keda.specs import ScaledObject
from emulator.addons.autoscaling.keda.triggers import Trigger
from emulator.addons.autoscaling.pods.workloads import Scale, Workloads
from emulator.controllers.base.conditions import holds

PodsOf = Callable[[Selector], list[Pod]]  # returns the pods of the owner's namespace that match


class Reading(NamedTuple):
    """A metric as a line from time 0. Without a line and without an error, it is a formula's nil."""

    line: Line | None
    error: str = ""
    is_fallback: bool = False
    is_fleeting: bool = False  # the next reading may differ, though no line has changed
    ends: float = math.inf  # when a schedule next changes it
    uncapped: float | None = None  # the value that counts for activation, if a limit has changed the line

    @property
    def moves(self) -> bool:
        return self.is_fleeting or bool(self.line and self.line.slope)

    def at(self, now: float) -> float:
        """Return the value in whole thousandths, as KEDA passes it on."""
        return math.trunc(round(self.line.after(now) * 1000, 4)) / 1000 if self.line else 0.0

    def activates(self, trigger: Trigger, now: float) -> bool:
        value = self.at(now) if self.uncapped is None else self.uncapped
        return self.is_fallback or (self.line is not None and trigger.is_active_at(value))


class Sources:
    """Reads one object's triggers from the scenario's metrics, the clock and the pods."""

    def __init__(self, clock: Clock, workloads: Workloads, pods_of: PodsOf) -> None:
        self._clock, self._workloads, self.pods_of = clock, workloads, pods_of

    def read(self, trigger: Trigger, now: float) -> Reading:
        if trigger.window:
            (start, end, replicas), unix_now = trigger.window, self._clock.unix_time()
            opens, closes = start.next_after(unix_now), end.next_after(unix_now)
            ends = self._clock.now() + min(opens, closes) - unix_now
            return Reading(Line(replicas if closes <= opens else 0), ends=round(ends, 3))
        if trigger.pods is not None:
            return Reading(Line(sum(not pod.finished for pod in self.pods_of(trigger.pods))))
        name = next((name for name in trigger.sources if name in self._workloads.named), None)
        if name is None:
            return Reading(None, f"the scenario's `metrics` has none named {trigger.sources[0]}")
        line = self._workloads.read(name)
        if line and trigger.consumers and (partitions := self._workloads.partitions[name]):
            lag = Reading(line).at(now)
            return Reading(Line(trigger.lag_within(lag, partitions)), is_fleeting=bool(line.slope), uncapped=lag)
        return Reading(line, "" if line else f"the metric {name} has an outage")


class Metrics:
    """The metrics of one ScaledObject. Its polls and its HPA's queries both count towards a trigger's failures."""

    def __init__(self, spec: ScaledObject, sources: Sources) -> None:
        self._spec, self._sources = spec, sources
        self._triggers = {trigger.metric: trigger for trigger in spec.triggers if trigger.is_external}
        self._failures = Counter[str]()
        self.cached: dict[str, Reading] = {}
        # KEDA drops a fallback if the formula's target is not a whole number.
        self._fallback = None if spec.modifiers and spec.modifiers.composite.target % 1 else spec.fallback

    def poll(self, scale: Scale, now: float) -> list[tuple[Trigger, Reading]]:
        """Return the metrics that can activate the target."""
        readings = {name: self._read(trigger, scale, now) for name, trigger in self._triggers.items()}
        for name, reading in readings.items():
            if self._triggers[name].is_cached:
                self.cached[name] = Reading(reading.line and Line(reading.at(now)), reading.error, reading.is_fallback)
        if self._spec.modifiers:
            return [(self._spec.modifiers.composite, self._composite(readings, now, is_poll=True))]
        return [(self._triggers[name], reading) for name, reading in readings.items()]

    def query(self, name: str, scale: Scale, now: float) -> Reading:
        """Return the metric that the HPA asks for."""
        asked = [each for each in self._triggers if self._spec.modifiers or each == name]
        readings = {each: self.cached.get(each) or self._read(self._triggers[each], scale, now) for each in asked}
        if self._spec.modifiers:
            return self._composite(readings, now, is_poll=False)
        return readings.get(name) or Reading(None, f"no matching metrics found for {name}")

    @property
    def is_falling_back(self) -> bool:
        return bool(self._fallback and max(self._failures.values(), default=0) > self._fallback.threshold)

    def health(self) -> Obj:
        return {
            name: {"numberOfFailures": count, "status": "Failing" if count else "Happy"}
            for name, count in self._failures.items()
        }

    def _read(self, trigger: Trigger, scale: Scale, now: float) -> Reading:
        reading, fallback = self._sources.read(trigger, now), self._fallback
        if fallback is None:
            return reading
        failures = min(self._failures[trigger.metric], fallback.threshold) + 1 if reading.error else 0
        self._failures[trigger.metric] = failures
        if failures <= fallback.threshold:
            return reading._replace(is_fleeting=True) if failures else reading
        if fallback.behavior == "scalingModifiers":
            return Reading(None)
        aim = self._spec.modifiers.composite if self._spec.modifiers else trigger
        value = aim.target * fallback.replicas_for(scale.wanted)
        if aim.target_type == "Value":  # the HPA multiplies such a metric by the ready pods
            if not (ready := sum(holds(pod.raw, "Ready") for pod in self._sources.pods_of(scale.selector))):
                return Reading(None, "error performing fallback: no pod is ready")
            value /= ready
        return Reading(Line(Reading(Line(value)).at(now)), is_fallback=True)

    def _composite(self, readings: dict[str, Reading], now: float, is_poll: bool) -> Reading:
        assert self._spec.modifiers
        (formula, composite), parts = self._spec.modifiers, readings.values()
        result = Reading(
            None,
            next((each.error for each in parts if each.error), ""),
            is_fleeting=any(each.moves for each in parts),
            ends=min((each.ends for each in parts), default=math.inf),
        )
        stand_in = next((each.line for each in parts if each.is_fallback), None)
        if result.error and (is_poll or not stand_in):
            return result
        if stand_in:
            return result._replace(line=stand_in, error="")
        values = {self._triggers[name].name: each.line and each.at(now) for name, each in readings.items()}
        try:
            value = formula.evaluate(values)
        except ValueError as error:
            return result if is_poll else result._replace(error=f"the formula {error}")
        if value is None and self._spec.fallback:
            value = self._spec.fallback.replicas * composite.target
        return result if value is None else result._replace(line=Line(min(max(value, 0.0), 1e15)))
