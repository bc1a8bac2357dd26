"""Node-pressure eviction. Upstream runs a pass every 10 s; here a pass runs only if it would find something new."""

import math
from collections.abc import Callable

from apiserver.client.clocks.clock import Timer
from apiserver.model.core.fit import Rejection
from apiserver.model.core.node import Taint, tolerated
from apiserver.model.core.pod import Pod
from apiserver.model.core.rejections import EVICTED
from apiserver.model.values.curve import INSTANT, Horizon, Line, total
from kubelet.config import Threshold
from kubelet.eviction import pressure
from kubelet.eviction.conditions import DISK_PRESSURE, MEMORY_PRESSURE
from kubelet.kernel.machine import Machine
from kubelet.pods.host import Host
from kubelet.pods.spec import BEST_EFFORT, spec_of
from kubelet.pods.status import Ending
from kubelet.pods.worker import PodWorker

PASS_SECONDS = 10.0
CLEANUP_POLL_SECONDS = 1.0
CLEANUP_TIMEOUT_SECONDS = 30.0
HARD_GRACE_SECONDS = 1.0

_MEMORY_TAINT = Taint("node.kubernetes.io/memory-pressure", "", "NoSchedule")


class Evictor:
    """One node's eviction manager: it sets pressure conditions, evicts pods, and rejects new pods under pressure."""

    def __init__(self, host: Host, machine: Machine, on_condition: Callable[[str, bool], None]) -> None:
        self._host, self._machine, self._clock = host, machine, host.link.context.clock
        self._on_condition = on_condition
        self.conditions: dict[str, float] = {}  # the conditions that hold, and when each was last observed
        self._met_since: dict[Threshold, float] = {}  # as of the last pass
        self._victims: list[PodWorker] = []
        self._last_pass = -PASS_SECONDS
        self._timer: Timer | None = None
        # As of the machine's latest plan:
        self._pods: pressure.Pods = {}
        self._met: dict[Threshold, float] = {}  # the thresholds that are met, and the amount available
        self._over_storage_limit: dict[PodWorker, str] = {}

    def forget(self) -> None:
        """Forget the conditions and the thresholds' history, because the kubelet has restarted."""
        self.conditions, self._met_since, self._victims, self._last_pass = {}, {}, [], self._clock.now() - PASS_SECONDS

    def refusal(self, pod: Pod) -> Rejection | None:
        spec, held = spec_of(pod.shape), [each for each in (MEMORY_PRESSURE, DISK_PRESSURE) if each in self.conditions]
        if spec.critical or not held:
            return None
        if held == [MEMORY_PRESSURE] and (spec.qos != BEST_EFFORT or tolerated(_MEMORY_TAINT, pod.shape.tolerations)):
            return None
        return Rejection(EVICTED, f"The node had condition: [{' '.join(held)}]. ")

    def observe(self, horizon: Horizon) -> None:
        self._pods, self._met, self._over_storage_limit = self._machine.pods, {}, {}
        for threshold in self._host.config.thresholds:
            if (available := self._shortage(threshold, horizon)) is not None:
                self._met[threshold] = available
        for worker in filter(pressure.may_be_evicted, self._pods):
            if worker.behaviour.declares_use and (
                message := pressure.broken_storage_limit(worker, self._pods[worker], horizon)
            ):
                self._over_storage_limit[worker] = message
        self._schedule()

    def _shortage(self, threshold: Threshold, horizon: Horizon) -> float | None:
        """Return the amount that is available if the threshold is met, or else None."""
        resource, capacity = threshold.resource, self._machine.hardware.capacity.get(threshold.resource)
        if capacity is None:
            return None
        needed = threshold.margin.of(capacity) + (threshold in self._met_since) * threshold.minimum_reclaim.of(capacity)
        in_use = total(pressure.used_by_pod(worker, processes, resource) for worker, processes in self._pods.items())
        available = Line(self._machine.size(resource)) - in_use
        if horizon.less(available, Line(needed)) and self._threshold_applies(threshold, capacity, horizon):
            return available.value
        return None

    def _threshold_applies(self, threshold: Threshold, capacity: int, horizon: Horizon) -> bool:
        """Return whether the pods' use can count against the threshold.

        Pods within their requests meet a threshold only if allocatable leaves them room to cross it. They must also
        declare their use, since a request alone does not say how much a pod really takes.
        """
        config, resource = self._host.config, threshold.resource
        if pressure.any_above_request(self._pods, resource, horizon):
            return True
        is_stated = config.reserves or threshold.grace is not None
        is_within_reach = threshold.margin.of(capacity) > config.hard_margin(resource, capacity)
        return is_stated and is_within_reach and pressure.any_declares(self._pods, resource)

    def _schedule(self) -> None:
        if self._timer:
            self._timer.cancel()
        when = math.inf if self._host.link.stopped else self._next_pass()
        self._timer = self._clock.call_at(when, self._pass) if when < math.inf else None

    def _next_pass(self) -> float:
        now = self._clock.now()
        if self._victims:
            cleaned_up = all(victim.ended for victim in self._victims)
            return (
                self._next_tick(now, CLEANUP_POLL_SECONDS) if cleaned_up else self._last_pass + CLEANUP_TIMEOUT_SECONDS
            )
        if self._over_storage_limit or self._met.keys() != self._met_since.keys():
            return self._next_tick(now, PASS_SECONDS)
        still_met = [_condition(threshold) for threshold in self._met]
        due = [
            seen + self._host.config.transition_period
            for name, seen in self.conditions.items()
            if name not in still_met
        ]
        if any(map(pressure.may_be_evicted, self._pods)):
            due += [since + (threshold.grace or 0.0) for threshold, since in self._met_since.items()]
        return self._next_tick(max(now, min(due)), PASS_SECONDS) if due else math.inf

    def _next_tick(self, when: float, step: float) -> float:
        return self._last_pass + step * max(1, math.ceil((when - self._last_pass - INSTANT) / step))

    def _pass(self) -> None:
        if self._host.link.stopped:
            return
        self._machine.replan()
        now = self._clock.now()
        self._set_conditions(now)
        self._met_since = {threshold: self._met_since.get(threshold, now) for threshold in self._met}
        self._last_pass, self._victims = now, list(self._over_storage_limit)
        for worker, message in self._over_storage_limit.items():
            self._evict(worker, HARD_GRACE_SECONDS, Ending(EVICTED, message))
        past_grace = [each for each, since in self._met_since.items() if now + INSTANT >= since + (each.grace or 0.0)]
        if past_grace and not self._victims:
            self._reclaim(min(past_grace, key=lambda threshold: threshold.resource != "memory"))
        if self._timer:
            self._timer.cancel()
        self._machine.replan_soon()  # the new plan schedules the next pass

    def _set_conditions(self, now: float) -> None:
        before = list(self.conditions)
        for threshold in self._met_since:  # every skipped pass would have seen this threshold met
            self.conditions[_condition(threshold)] = max(self._last_pass, now - PASS_SECONDS)
        observed = dict.fromkeys(map(_condition, self._met), now)
        period = self._host.config.transition_period
        self.conditions = {name: seen for name, seen in self.conditions.items() if now + INSTANT < seen + period}
        self.conditions.update(observed)
        for name in (MEMORY_PRESSURE, DISK_PRESSURE):
            if (name in before) != (name in self.conditions):
                self._on_condition(name, name in self.conditions)

    def _reclaim(self, threshold: Threshold) -> None:
        host, resource = self._host, threshold.resource
        host.link.event(host.node.raw, "Warning", "EvictionThresholdMet", f"Attempting to reclaim {resource}")
        if victim := pressure.first_to_evict(self._pods, resource):
            margin = threshold.margin.of(self._machine.hardware.capacity[resource])
            message = pressure.shortage_message(resource, margin, self._met[threshold], self._pods[victim])
            grace = HARD_GRACE_SECONDS if threshold.grace is None else min(host.config.max_pod_grace, victim.spec.grace)
            self._victims = [victim]
            self._evict(victim, grace, Ending(EVICTED, message, disruption=message))

    def _evict(self, worker: PodWorker, grace: float, ending: Ending) -> None:
        self._host.link.event(worker.pod.raw, "Warning", EVICTED, ending.message)
        self._host.link.context.log("%s is evicting pod %s: %s", worker.pod.node, worker.pod.key, ending.message)
        worker.stop(grace, ending)


def _condition(threshold: Threshold) -> str:
    return MEMORY_PRESSURE if threshold.resource == "memory" else DISK_PRESSURE
