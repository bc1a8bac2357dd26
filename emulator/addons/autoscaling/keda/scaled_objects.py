"""The controller of ScaledObjects. It scales a workload from zero and back, and keeps an HPA that does the rest."""

import math
from contextlib import suppress

from apiserver.client.clocks.clock import Timer
from apiserver.client.context import Context
from apiserver.model import requests
from apiserver.model.kinds import HPAS
from apiserver.model.objects import (
    EMPTY,
    Obj,
    condition_of,
    controller_of,
    key_of,
    object_key,
    parse_timestamp,
    with_metadata,
)
from apiserver.model.requests import Request
from apiserver.model.values.curve import Line
from emulator.addons.autoscaling.keda.children import hpa_of
from emulator.addons.autoscaling.keda.decisions import decide
from emulator.addons.autoscaling.keda.kinds import SCALED_OBJECTS
from emulator.addons.autoscaling.keda.pollers import SOURCE, Poller, Pollers
from emulator.addons.autoscaling.keda.readings import Metrics, Reading
from emulator.addons.autoscaling.keda.specs import parse_scaled_object
from emulator.addons.autoscaling.keda.triggers import Trigger
from emulator.addons.autoscaling.pods.hpa import SYNC_SECONDS, HpaController
from emulator.addons.autoscaling.pods.proposals import MetricError
from emulator.addons.autoscaling.pods.workloads import NoTargetError, Scale, Workloads
from emulator.controllers.base.caches import Caches
from emulator.controllers.base.conditions import holds


class ScaledObjects:
    """Keeps each ScaledObject's poller, and serves the external metrics of their HPAs."""

    def __init__(self, context: Context, caches: Caches, workloads: Workloads, hpas: HpaController) -> None:
        own = context.named(SOURCE)
        self._pollers = Pollers(
            own, workloads, SCALED_OBJECTS, lambda obj, last: _ObjectPoller(own, caches, workloads, hpas, obj, last)
        )
        self.changed = self._pollers.changed
        caches.watch(HPAS, self._hpa_changed)
        hpas.adapter = self._poller_of

    def _hpa_changed(self, old: Obj | None, new: Obj | None) -> None:
        if old and (poller := self._poller_of(old)):
            poller.hpa_changed(old, new)

    def _poller_of(self, hpa: Obj) -> "_ObjectPoller | None":
        if (owner := controller_of(hpa)) is None or owner["kind"] != "ScaledObject":
            return None
        poller = self._pollers.by_key.get(object_key(hpa["metadata"]["namespace"], owner["name"]))
        return poller if isinstance(poller, _ObjectPoller) else None


class _ObjectPoller(Poller):
    resource = SCALED_OBJECTS
    _original: int | None  # the target's replicas when KEDA first saw it
    _active_at: float | None  # when a poll last found a trigger active

    def __init__(
        self, context: Context, caches: Caches, workloads: Workloads, hpas: HpaController, obj: Obj, last: Poller | None
    ) -> None:
        self._spec = spec = parse_scaled_object(obj)
        super().__init__(context, caches, workloads, obj, spec.triggers, spec.polling)
        self._hpas, self._hpa_key = hpas, object_key(self._namespace, spec.hpa_name)
        self._metrics = Metrics(spec, self._sources)
        self._hpa_spec: Obj | None = None  # as the API server stored it
        self._is_held = False  # the target has been set to the paused replicas
        self._edges: dict[str, Timer] = {}  # by metric: wakes the HPA when a schedule opens or closes
        self._was_active = False  # at the last poll, and so at each one skipped since
        status = obj.get("status") or EMPTY
        self._original = count if isinstance(count := status.get("originalReplicaCount"), int) else None
        self._created = self._time_of(obj["metadata"]["creationTimestamp"]) or 0.0
        self._active_at = self._clock.now() if holds(obj, "Active") else self._time_of(status.get("lastActiveTime"))
        if isinstance(last, _ObjectPoller):
            self._original, self._active_at = last._original, last._last_active(self._clock.now())
            self._conditions = dict(last._conditions)
        hpas.wake(self._hpa_key)

    def input_changed(self) -> None:
        self._ticker.wake()
        self._hpas.wake(self._hpa_key)

    def hpa_changed(self, old: Obj, new: Obj | None) -> None:
        if not new or new["spec"] != self._hpa_spec:
            self._ticker.wake()
        elif condition_of(old, "ScalingActive") != condition_of(new, "ScalingActive"):
            self._ticker.wake(background=True)

    def serve(self, name: str, scale: Scale, now: float) -> tuple[Line, float]:
        """Answer the HPA with a metric, and the seconds after which it must ask again."""
        reading = self._metrics.query(name, scale, now)
        if timer := self._edges.pop(name, None):
            timer.cancel()
        if reading.ends < math.inf:
            early = max(self._clock.now(), reading.ends - 0.001)  # so that a sync at that very time sees the change
            self._edges[name] = self._clock.call_at(early, self._hpas.wake, self._hpa_key, background=True)
        lasts = SYNC_SECONDS if reading.is_fleeting else math.inf
        if reading.line is None:
            raise MetricError(f"unable to get metric {name}: {reading.error or 'the formula gives nil'}", lasts)
        return reading.line, lasts

    async def finalize(self) -> None:
        if self._spec.restores and self._original is not None:
            await self._delete_hpa(self._spec.hpa_name)
            with suppress(NoTargetError):
                scale = await self._workloads.scale(self._namespace, self._spec.target, self, lambda: None)
                await self._workloads.resize(scale, self._original)
            self._workloads.forget(self)
        await super().finalize()

    async def _poll(self, now: float) -> Obj:
        spec = self._spec
        self._show_pause(spec.is_paused or spec.pauses_scale_in or spec.pauses_scale_out)
        try:
            scale = await self._workloads.scale(self._namespace, spec.target, self, self._ticker.wake)
        except NoTargetError as error:
            self._conditions["Ready"] = False, "ScaledObjectCheckFailed", str(error)
            return {}
        self._original = scale.wanted if self._original is None else self._original
        status: Obj = {
            "scaleTargetKind": f"{spec.target['apiVersion']}.{spec.target['kind']}",
            "originalReplicaCount": self._original,
            "pausedReplicaCount": spec.paused_replicas,
        }
        if (former := (self.obj.get("status") or EMPTY).get("hpaName")) and former != spec.hpa_name:
            await self._delete_hpa(str(former))
        if spec.is_paused:
            await self._delete_hpa(spec.hpa_name)
            if spec.paused_replicas not in (None, scale.wanted) and not self._is_held:
                await self._workloads.resize(scale, spec.paused_replicas or 0)
            self._is_held = True
        elif refusal := await self._keep_hpa():
            self._conditions["Ready"] = False, "ScaledObjectCheckFailed", refusal
        else:
            status |= {"hpaName": spec.hpa_name, **await self._activate(scale, now)}
            self._show_hpa_health()
        return status

    async def _activate(self, scale: Scale, now: float) -> Obj:
        spec, metrics, cached = self._spec, self._metrics, dict(self._metrics.cached)
        polled = metrics.poll(scale, now)
        readings = [reading for _, reading in polled]
        if metrics.cached != cached:
            self._hpas.wake(self._hpa_key)
        activity = {trigger.metric: each.activates(trigger, now) for trigger, each in polled}
        self._active_at = self._last_active(now)
        cools_at = self._created + spec.initial_cooldown if self._active_at is None else self._active_at + spec.cooldown
        has_failed = any(each.error for each in readings)
        decision = decide(spec, scale.wanted, any(activity.values()) or not polled, has_failed, now >= cools_at)
        self._was_active, self._active_at = (True, now) if decision.counts_as_active else (False, self._active_at)
        self._show_activity(decision.reason, decision.error, readings)
        reason = "FallbackExists" if metrics.is_falling_back else "NoFallbackFound"
        self._conditions["Fallback"] = metrics.is_falling_back, reason, ""
        flips = (_next_flip(trigger, each, now, bool(metrics.cached)) for trigger, each in polled)
        self._wake_for(readings, min([cools_at if decision.reason == "ScalerCooldown" else math.inf, *flips]))
        if decision.replicas != scale.wanted:
            await self._resize(scale, decision.replicas, decision.reason == "ScalerActive")
        since = None if self._active_at is None else self._clock.timestamp(self._active_at - self._clock.now())
        return {
            "lastActiveTime": since,
            "externalMetricNames": [trigger.metric for trigger in spec.triggers if trigger.is_external] or None,
            "triggersActivity": {name: {"isActive": is_active} for name, is_active in activity.items()} or None,
            "health": metrics.health() or None,
        }

    def _last_active(self, now: float) -> float | None:
        if self._active_at is None or not self._was_active:
            return self._active_at
        return max(self._active_at, (math.ceil(now / self._spec.polling) - 1) * self._spec.polling)

    def _time_of(self, timestamp: object) -> float | None:
        with suppress(ValueError):
            return round(parse_timestamp(str(timestamp)) - self._clock.unix_time() + self._clock.now(), 3)
        return None

    async def _resize(self, scale: Scale, replicas: int, is_active: bool) -> None:
        if not (await self._workloads.resize(scale, replicas)).ok:
            return
        change = f"{self._spec.target['kind']} {key_of(scale.obj)} from {scale.wanted} to {replicas}"
        if is_active:
            self._event("Normal", "KEDAScaleTargetActivated", f"Scaled {change}")
        elif replicas < scale.wanted:
            self._event("Normal", "KEDAScaleTargetDeactivated", f"Deactivated {change}")

    async def _keep_hpa(self) -> str:
        """Create or update the HPA. Return the API server's refusal, or an empty string."""
        hpa = self._caches.raw(HPAS, self._hpa_key)
        if hpa and hpa["spec"] == self._hpa_spec:
            return ""
        body = hpa_of(self.obj, self._spec)
        if hpa:
            body = with_metadata(body, resourceVersion=hpa["metadata"]["resourceVersion"])
        update = Request("update", HPAS, self._namespace, self._spec.hpa_name, body)
        reply = await self._context.client.send(update if hpa else requests.create(HPAS, body))
        self._hpa_spec = reply.body["spec"] if reply.ok else None
        if reply.code == 409:
            self._ticker.wake()
        return "" if reply.ok or reply.code == 409 else str(reply.body["message"])

    async def _delete_hpa(self, name: str) -> None:
        if hpa := self._caches.raw(HPAS, object_key(self._namespace, name)):
            await self._context.client.send(requests.delete(HPAS, hpa))

    def _show_hpa_health(self) -> None:
        if found := condition_of(self._caches.raw(HPAS, self._hpa_key) or EMPTY, "ScalingActive"):
            reason = "HPAActive" if found["status"] == "True" else found.get("reason", "")
            self._conditions["HPAActive"] = reason in ("HPAActive", "ScalingDisabled"), reason, ""


def _next_flip(trigger: Trigger, reading: Reading, now: float, fills_cache: bool) -> float:
    """Return the first time at which a poll may find the trigger otherwise."""
    line = reading.line
    if reading.is_fleeting or (line and line.slope and fills_cache):
        return now
    if line is None or not line.slope:
        return math.inf
    is_rising, is_active = line.slope > 0, trigger.is_active_at(reading.at(now))
    crossing = (trigger.activation + (0.0 if is_rising else 0.001) - line.value) / line.slope
    return crossing if is_rising != is_active else math.inf
