"""KEDA scales a workload from zero and back to zero. An HPA that KEDA makes does the rest."""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import partial

from apiserver.client.context import Context
from apiserver.model import requests
from apiserver.model.kinds import HPAS
from apiserver.model.objects import EMPTY, Obj, controller_of, controller_reference, key_of, object_key
from apiserver.model.values.curve import Horizon, Line
from apiserver.model.values.quantity import format_quantity
from emulator.addons.autoscaling.api.kinds import SCALED_OBJECTS, ScaledObject, Trigger, parse_scaled_object
from emulator.addons.autoscaling.pods.hpa import HpaController
from emulator.addons.autoscaling.pods.workloads import NoTargetError, Scale, Workloads, set_status
from emulator.addons.autoscaling.ticker import Ticker
from emulator.controllers.base.caches import Caches

_PAUSED, _PAUSED_REPLICAS = "autoscaling.keda.sh/paused", "autoscaling.keda.sh/paused-replicas"
_RESOURCES = ("cpu", "memory")


@dataclass(eq=False)
class _Poller:
    spec: ScaledObject
    ticker: Ticker
    cools_at: float
    active: bool = False
    hpa: Obj | None = None  # the spec last written


class Keda:
    """Polls each ScaledObject's triggers, and keeps its HPA."""

    def __init__(self, context: Context, caches: Caches, workloads: Workloads, hpas: HpaController) -> None:
        self._context, self._caches, self._workloads = context.named("keda-operator"), caches, workloads
        self._objects, self._hpas = caches.watch(SCALED_OBJECTS), caches.watch(HPAS, self._hpa_changed)
        self._pollers: dict[str, _Poller] = {}
        hpas.adapter = self._metric_behind
        workloads.on_named.append(self._metric_changed)

    def changed(self, old: Obj | None, new: Obj | None) -> None:
        if (
            old
            and new
            and (old["spec"], old["metadata"].get("annotations")) == (new["spec"], new["metadata"].get("annotations"))
        ):
            return
        key, clock = key_of(new or old or EMPTY), self._context.clock
        self._workloads.forget(before := self._pollers.pop(key, None))
        if new:
            spec = parse_scaled_object(new)
            ticker = Ticker(clock, self._caches, spec.polling, partial(self._poll, key))
            wait = spec.cooldown if "lastActiveTime" in (new.get("status") or EMPTY) else spec.initial_cooldown
            self._pollers[key] = _Poller(
                spec, ticker, clock.now() + wait if not before or before.active else before.cools_at
            )
            clock.spawn(self._poll(key, clock.now()))

    def _hpa_changed(self, old: Obj | None, new: Obj | None) -> None:
        if old and not new and (poller := self._poller_of(old)):
            poller.ticker.wake()

    def _poller_of(self, hpa: Obj) -> _Poller | None:
        owner = controller_of(hpa)
        is_mine = owner and owner["kind"] == "ScaledObject"
        return self._pollers.get(object_key(hpa["metadata"]["namespace"], owner["name"])) if owner and is_mine else None

    def _metric_behind(self, hpa: Obj, name: str) -> str:
        for index, trigger in enumerate(poller.spec.triggers) if (poller := self._poller_of(hpa)) else ():
            if name.startswith(f"s{index}-"):
                return self._name_of(trigger)
        return name

    def _name_of(self, trigger: Trigger) -> str:
        return next((name for name in trigger.names if name in self._workloads.named), trigger.names[0])

    def _metric_changed(self, name: str) -> None:
        for poller in self._pollers.values():
            if any(name in trigger.names for trigger in poller.spec.triggers):
                poller.ticker.wake()

    async def _poll(self, key: str, now: float) -> None:
        await self._caches.synced.wait()
        await self._workloads.refresh()
        if not ((obj := self._objects.get(key)) and (poller := self._pollers.get(key))):
            return
        spec, annotations = poller.spec, obj["metadata"].get("annotations") or EMPTY
        try:
            scale = await self._workloads.scale(obj["metadata"]["namespace"], spec.target, poller, poller.ticker.wake)
        except NoTargetError as error:
            set_status(
                self._context, SCALED_OBJECTS, obj, {}, {"Ready": (False, "ScaledObjectCheckFailed", str(error))}
            )
            return
        held_at = annotations.get(_PAUSED_REPLICAS, "")
        paused = held_at.isdecimal() or annotations.get(_PAUSED) == "true"
        refusal = await self._keep_hpa(obj, poller, paused)
        conditions = {"Ready": (not refusal, "ScaledObjectCheckFailed" if refusal else "ScaledObjectReady", refusal)}
        conditions["Paused"] = paused, "ScaledObjectPaused" if paused else "ScaledObjectUnpaused", ""
        status = {"hpaName": spec.hpa_name}
        if paused and held_at.isdecimal() and int(held_at[:9]) != scale.wanted:
            await self._workloads.resize(scale, int(held_at[:9]))
        elif not paused:
            was_active = poller.active
            conditions |= await self._activate(obj, poller, scale, now)
            if poller.active or was_active:
                status["lastActiveTime"] = self._context.clock.timestamp(0 if poller.active else -spec.polling)
        set_status(self._context, SCALED_OBJECTS, obj, status, conditions)

    async def _activate(self, obj: Obj, poller: _Poller, scale: Scale, now: float) -> dict[str, tuple[bool, str, str]]:
        spec, horizon, conditions = poller.spec, Horizon(), {}
        if poller.active:  # it was active at every skipped poll too
            poller.cools_at = now - spec.polling + spec.cooldown
        external = [trigger for trigger in spec.triggers if trigger.type not in _RESOURCES]
        poller.active = not external
        for trigger in external:
            self._follow_schedule(trigger, poller, now)
            if (line := self._workloads.read(name := self._name_of(trigger))) is None:
                conditions["Ready"] = False, "TriggerError", f"the scenario's `metrics` has none named {name}"
                continue
            horizon.less(Line(trigger.activation), Line(line.after(now), line.slope))
            at_it = math.isclose(line.after(now), trigger.activation, abs_tol=1e-9)
            poller.active |= line.after(now) > trigger.activation and not at_it
            horizon.within(0.0 if at_it and line.slope else math.inf)
        desired = max(scale.wanted, spec.idle)
        if poller.active:
            desired, conditions["Active"] = max(scale.wanted, spec.least, 1), (True, "ScalerActive", "")
        elif scale.wanted > spec.idle and (not spec.least or spec.idle < spec.least) and now < poller.cools_at:
            conditions["Active"] = False, "ScalerCooldown", "Scaler cooling down because triggers are not active"
            horizon.within(poller.cools_at - now)
        else:
            conditions["Active"] = False, "ScalerNotActive", "Scaling is not performed because triggers are not active"
            if (not spec.least or spec.idle < spec.least) and "Ready" not in conditions:
                desired = spec.idle
        poller.ticker.wake(min(now + horizon.seconds, self._workloads.holds_until))
        if desired != scale.wanted and (await self._workloads.resize(scale, desired)).ok:
            reason, verb = ("Activated", "Scaled") if desired > scale.wanted else ("Deactivated", "Deactivated")
            message = f"{verb} {spec.target['kind']} {key_of(scale.obj)} from {scale.wanted} to {desired}"
            self._context.log("%s", message)
            self._context.emit_event(obj, "Normal", f"KEDAScaleTarget{reason}", message, "keda-operator")
        return conditions

    def _follow_schedule(self, trigger: Trigger, poller: _Poller, now: float) -> None:
        """Publish a cron trigger's metric. A schedule never ends, so its timer does not keep a run going."""
        if trigger.window:
            (start, end, replicas), unix_now = trigger.window, self._context.clock.unix_time()
            opens, closes = start.next_after(unix_now), end.next_after(unix_now)
            self._workloads.publish(trigger.names[0], Line(replicas if closes < opens else 0))
            poller.ticker.wake(now + min(opens, closes) - unix_now, background=True)

    async def _keep_hpa(self, obj: Obj, poller: _Poller, paused: bool) -> str:
        """Create, update or delete the ScaledObject's HPA. Return the API server's refusal, or an empty string."""
        spec, namespace, client = poller.spec, obj["metadata"]["namespace"], self._context.client
        hpa = self._hpas.get(object_key(namespace, spec.hpa_name))
        if paused:
            if hpa:
                await client.send(requests.delete(HPAS, hpa))
            return ""
        metrics = [_metric(index, trigger) for index, trigger in enumerate(spec.triggers)]
        wanted = {"scaleTargetRef": spec.target, "minReplicas": max(1, spec.least), "maxReplicas": spec.most}
        wanted |= {"metrics": metrics, "behavior": spec.behavior}
        if hpa and poller.hpa == wanted:
            return ""
        labels = {"scaledobject.keda.sh/name": obj["metadata"]["name"]}
        metadata = {
            "name": spec.hpa_name,
            "namespace": namespace,
            "labels": labels,
            "ownerReferences": [controller_reference(obj)],
        }
        body = {"metadata": metadata, "spec": wanted}
        reply = await client.send(requests.patch(HPAS, hpa, body) if hpa else requests.create(HPAS, body))
        poller.hpa = wanted if reply.ok else None
        return "" if reply.ok or reply.code == 409 else str(reply.body["message"])


def _metric(index: int, trigger: Trigger) -> Obj:
    key = {"Utilization": "averageUtilization", "AverageValue": "averageValue", "Value": "value"}[trigger.target_type]
    amount = (
        int(trigger.target)
        if key == "averageUtilization"
        else format_quantity(Fraction(round(trigger.target * 1000), 1000))
    )
    target = {"type": trigger.target_type, key: amount}
    if trigger.type in _RESOURCES:
        return {"type": "Resource", "resource": {"name": trigger.type, "target": target}}
    return {
        "type": "External",
        "external": {"metric": {"name": f"s{index}-{trigger.type}-{trigger.names[0]}"}, "target": target},
    }
