"""The HorizontalPodAutoscaler's controller."""

import asyncio
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Protocol

from apiserver.client.context import Context
from apiserver.model.core.pod import Pod
from apiserver.model.emulation.control_plane import RateLimit
from apiserver.model.kinds import HPAS
from apiserver.model.objects import Obj, condition_of, key_of
from apiserver.model.values.curve import Line
from emulator.addons.autoscaling.pods.proposals import Gauge, MetricError, MetricSpec, gauge_of, parse_metric
from emulator.addons.autoscaling.pods.stabilization import Stabilizer, Verdict
from emulator.addons.autoscaling.pods.workloads import NoTargetError, Scale, Workloads, set_status
from emulator.addons.autoscaling.ticker import Ticker
from emulator.controllers.base.caches import Caches

SYNC_SECONDS = 15.0
_RESYNC_SECONDS = 300.0
_SHOWN_DRIFT = 0.05  # a figure that changes no decision is written to the status once it has moved this much
_FURTHEST_PERIODS = 256
_SOURCE, _UNABLE = "horizontal-pod-autoscaler", "the HPA was unable to compute the replica count"


class MetricsServer(Protocol):
    """Serves an HPA's external metrics in place of the scenario, and wakes the HPA when they change."""

    def serve(self, name: str, scale: Scale, now: float) -> tuple[Line, float]:
        """Return the metric and the seconds for which it holds, or raise MetricError."""


@dataclass(eq=False)
class _Scaler:
    metrics: list[MetricSpec] = field(default_factory=list)
    due: float = 0.0
    stabilizer: Stabilizer | None = None
    skipped_proposal: int | None = None  # the recommendation that each skipped period would have made
    warned: list[str] = field(default_factory=list)


class HpaController:
    """Scales each HPA's target. It skips the periods in which an HPA would decide the same again."""

    def __init__(self, context: Context, caches: Caches, workloads: Workloads, limit: RateLimit | None) -> None:
        self._context, self._workloads, self._limit = context.named("horizontal-pod-autoscaler"), workloads, limit
        self._objects = caches.watch(HPAS)
        self._scalers: dict[str, _Scaler] = {}
        self._ticker = Ticker(context.clock, caches, SYNC_SECONDS, self._turn)
        self._in_turn = False
        self.adapter: Callable[[Obj], MetricsServer | None] = lambda hpa: None  # KEDA serves its own HPAs
        workloads.on_named.append(self._metric_changed)
        caches.pod_handlers.append(self._neighbour_changed)

    def _neighbour_changed(self, old: Pod | None, new: Pod | None) -> None:
        """Look again after any pod's change, as any pod may take CPU from a target's pods or drain a queue."""
        if self._scalers:
            self._ticker.wake(background=True)

    def changed(self, old: Obj | None, new: Obj | None) -> None:
        if old and new and old["spec"] == new["spec"]:
            return
        if new:
            scaler = self._scalers.setdefault(key_of(new), _Scaler())
            scaler.metrics = list(map(parse_metric, new["spec"]["metrics"]))
            self._wake(scaler)
        elif old:
            self._workloads.forget(self._scalers.pop(key_of(old), None))
            for scaler in self._scalers.values():  # the deleted HPA may have shared pods with them
                self._wake(scaler)

    def wake(self, key: str) -> None:
        if scaler := self._scalers.get(key):
            self._wake(scaler)

    def _wake(self, scaler: _Scaler) -> None:
        scaler.due = 0.0
        if not self._in_turn:
            self._ticker.wake()

    def _metric_changed(self, name: str) -> None:
        for scaler in self._scalers.values():
            if any(metric.name == name for metric in scaler.metrics):
                self._wake(scaler)

    async def _turn(self, now: float) -> None:
        self._in_turn = True
        await self._workloads.refresh()
        if due := [self._sync(key, scaler, now) for key, scaler in self._allowed_to_sync(now) if scaler.due <= now]:
            await (asyncio.gather(*due) if len(due) > 1 else due[0])
        self._in_turn = False
        if self._scalers:
            self._ticker.wake(min(self._workloads.holds_until, *(scaler.due for scaler in self._scalers.values())))
            self._ticker.wake(now + (SYNC_SECONDS if due else _RESYNC_SECONDS), background=True)

    def _allowed_to_sync(self, now: float) -> Iterable[tuple[str, _Scaler]]:
        """Every sync takes a token of the scale client. If a period has too few for all, the HPAs take turns."""
        if self._limit is None or len(self._scalers) <= self._limit.qps * SYNC_SECONDS:
            return self._scalers.items()
        scalers = list(self._scalers.items())
        first, last = (int(time * self._limit.qps) for time in (now - SYNC_SECONDS, now))
        return [scalers[turn % len(scalers)] for turn in range(first, last)]

    async def _sync(self, key: str, scaler: _Scaler, now: float) -> None:
        if not (hpa := self._objects.get(key)):
            return
        spec, workloads, wake = hpa["spec"], self._workloads, partial(self._wake, scaler)
        conditions = _conditions_of(hpa)
        if scaler.stabilizer and scaler.skipped_proposal is not None:
            scaler.stabilizer.last_made[scaler.skipped_proposal] = now - SYNC_SECONDS
        scaler.due, scaler.skipped_proposal = math.inf, None
        try:
            scale = await workloads.scale(hpa["metadata"]["namespace"], spec["scaleTargetRef"], scaler, wake)
        except NoTargetError as error:
            why = f"the HPA controller was unable to get the target's current scale: {error}"
            self._warn(hpa, scaler, [("FailedGetScale", str(error))])
            set_status(self._context, HPAS, hpa, {}, conditions | {"AbleToScale": (False, "FailedGetScale", why)})
            return
        conditions["AbleToScale"] = (
            True,
            "SucceededGetScale",
            "the HPA controller was able to get the target's current scale",
        )
        scaler.stabilizer, current = scaler.stabilizer or Stabilizer(now, scale.wanted), scale.wanted
        status: Obj = {"currentReplicas": current or None, "currentMetrics": None}
        desired, reason = min(max(current, spec["minReplicas"]), spec["maxReplicas"]), ""
        if not current:
            why = "scaling is disabled since the replica count of the target is zero"
            desired, conditions["ScalingActive"] = 0, (False, "ScalingDisabled", why)
        elif desired != current:
            reason = f"Current number of replicas {'above Spec.Max' if desired < current else 'below Spec.Min'}Replicas"
        else:
            desired, reason = await self._decide(hpa, scaler, scale, now, status, conditions)
        if desired != current:
            if (reply := await workloads.resize(scale, desired)).ok:
                why = f"the HPA controller was able to update the target scale to {desired}"
                conditions["AbleToScale"], status["lastScaleTime"] = (
                    (True, "SucceededRescale", why),
                    self._context.clock.timestamp(),
                )
                self._context.log("scaled the target of %s from %d to %d: %s", key, current, desired, reason)
                scaler.stabilizer.rescales.append((now, desired - current))
                self._context.emit_event(
                    hpa, "Normal", "SuccessfulRescale", f"New size: {desired}; reason: {reason}", _SOURCE
                )
            else:
                why = f"the HPA controller was unable to update the target scale: {reply.body['message']}"
                conditions["AbleToScale"] = False, "FailedUpdateScale", why
                self._warn(hpa, scaler, [("FailedRescale", why)])
        set_status(self._context, HPAS, hpa, status | {"desiredReplicas": desired}, conditions)

    async def _decide(
        self, hpa: Obj, scaler: _Scaler, scale: Scale, now: float, status: Obj, conditions: dict[str, Verdict]
    ) -> tuple[int, str]:
        """Return the desired replicas and the reason, and fill in the status and the conditions."""
        workloads, current = self._workloads, scale.wanted
        if not scale.selector:
            conditions["ScalingActive"] = False, "InvalidSelector", "the HPA target's scale is missing a selector"
            return current, ""
        selection = workloads.select(hpa["metadata"]["namespace"], scale.selector, scaler, partial(self._wake, scaler))
        if rivals := [each for each in selection.followers if isinstance(each, _Scaler) and each is not scaler]:
            for rival in rivals if conditions.get("ScalingActive", "  ")[1] != "AmbiguousSelector" else ():
                self._wake(rival)
            conditions["ScalingActive"] = False, "AmbiguousSelector", "its pods are controlled by multiple HPAs"
            return current, ""
        if workloads.is_stale and scaler.stabilizer and not conditions.get("ScalingActive"):
            await workloads.refresh()  # its pods are new to the feed
        gauges, failures, status["currentMetrics"] = [], [], []
        unix_now = self._context.clock.unix_time()
        for metric in scaler.metrics:
            named = partial(self._read, hpa, scaler, metric, scale, now)
            try:
                gauges.append(gauge := gauge_of(metric, scale, selection.pods.values(), workloads.use, named, unix_now))
                status["currentMetrics"].append(gauge.status(now))
            except MetricError as error:
                failures.append((f"FailedGet{metric.type}Metric", error.args[0]))
                status["currentMetrics"].append({"type": ""})
                scaler.due = min([scaler.due, *(now + wait for wait in error.args[1:])])
        self._warn(hpa, scaler, failures)
        scaler.due = min([scaler.due, *(_next_change(gauge, now) for gauge in gauges)])
        leader = max(gauges, key=lambda gauge: gauge.at(now)[0], default=None)
        if leader is None or (failures and leader.at(now)[0] < current):
            conditions["ScalingActive"] = False, failures[0][0], f"{_UNABLE}: {failures[0][1]}"
            return current, ""
        why = f"the HPA was able to successfully calculate a replica count from {leader.spec.description}"
        conditions["ScalingActive"], scaler.skipped_proposal = (True, "ValidMetricFound", why), leader.at(now)[0]
        assert scaler.stabilizer
        desired, conditions["AbleToScale"], conditions["ScalingLimited"] = scaler.stabilizer.stabilize(
            hpa["spec"], current, scaler.skipped_proposal, now
        )
        scaler.due = min(scaler.due, scaler.stabilizer.next_change)
        return desired, f"{leader.spec.description} above target" if desired > current else "All metrics below target"

    def _read(self, hpa: Obj, scaler: _Scaler, metric: MetricSpec, scale: Scale, now: float) -> Line | None:
        if (server := self.adapter(hpa)) is None:
            return self._workloads.read(metric.name, metric.selector)
        line, lasts = server.serve(metric.name, scale, now)
        scaler.due = min(scaler.due, now + lasts)
        return line

    def _warn(self, hpa: Obj, scaler: _Scaler, failures: list[tuple[str, str]]) -> None:
        for reason, message in failures:
            if message not in scaler.warned:
                self._context.emit_event(hpa, "Warning", reason, message, _SOURCE)
        scaler.warned = [message for _, message in failures]


def _conditions_of(hpa: Obj) -> dict[str, Verdict]:
    found = filter(None, (condition_of(hpa, type_) for type_ in ("AbleToScale", "ScalingActive", "ScalingLimited")))
    return {
        each["type"]: (each.get("status") == "True", each.get("reason", ""), each.get("message", "")) for each in found
    }


def _next_change(gauge: Gauge, now: float) -> float:
    """Return the first period with another proposal or a drifted figure. Metrics are linear, so bisection finds it."""
    if not gauge.total.slope:
        return now + gauge.lasts
    (proposal, shown), same, other = gauge.at(now), 0, _FURTHEST_PERIODS
    while other - same > 1:
        middle = (same + other) // 2
        later, figure = gauge.at(now + middle * SYNC_SECONDS)
        same, other = (
            (middle, other) if later == proposal and abs(figure - shown) <= _SHOWN_DRIFT * shown else (same, middle)
        )
    return now + min(gauge.lasts, other * SYNC_SECONDS)
