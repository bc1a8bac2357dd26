"""A ScaledObject and a ScaledJob, parsed. A parser raises InputError, so it also validates."""

from typing import NamedTuple

from apiserver.model.input.fields import Field
from apiserver.model.objects import EMPTY, Obj
from emulator.addons.autoscaling.keda.formula import Formula
from emulator.addons.autoscaling.keda.triggers import Trigger, parse_triggers, target_of

COMPOSITE = "composite-metric"
_MOST_REPLICAS, _MOST_SECONDS = 2**31 - 1, 10**8
_BEHAVIORS = ("static", "currentReplicas", "currentReplicasIfHigher", "currentReplicasIfLower", "scalingModifiers")


class Fallback(NamedTuple):
    """What stands in for a trigger's metric once it has failed more than `threshold` times in a row."""

    threshold: int
    replicas: int
    behavior: str

    def replicas_for(self, current: int) -> int:
        by_behavior = {
            "currentReplicas": current,
            "currentReplicasIfHigher": max(current, self.replicas),
            "currentReplicasIfLower": min(current, self.replicas),
        }
        return by_behavior.get(self.behavior, self.replicas)


class Modifiers(NamedTuple):
    """A formula over the triggers. `composite` has its target, and takes the triggers' place in the HPA."""

    formula: Formula
    composite: Trigger


class ScaledObject(NamedTuple):
    """The spec of a ScaledObject, with what its annotations say. Periods are in seconds."""

    target: Obj
    triggers: list[Trigger]
    polling: int
    cooldown: int
    initial_cooldown: int
    least: int
    most: int
    idle: int | None
    fallback: Fallback | None
    modifiers: Modifiers | None
    hpa_name: str
    behavior: Obj | None
    restores: bool
    is_paused: bool
    paused_replicas: int | None
    pauses_scale_in: bool
    pauses_scale_out: bool
    is_forced: bool


class JobStrategy(NamedTuple):
    """A ScaledJob's `scalingStrategy`."""

    name: str = "default"
    deduction: int = 0
    running_share: float = 0.0
    pending_conditions: tuple[str, ...] = ()
    calculation: str = "max"


class ScaledJob(NamedTuple):
    """The spec of a ScaledJob, with what its annotations say."""

    job: Obj
    triggers: list[Trigger]
    polling: int
    least: int
    most: int  # the Jobs that the triggers may add to `least`
    strategy: JobStrategy
    history: dict[str, int]  # how many Jobs are kept, by the condition with which they ended
    is_gradual: bool
    propagation: str
    is_paused: bool


def spec_of(raw: Obj) -> Field:
    return Field.of({"spec": raw.get("spec")}, "")["spec"].required()


def parse_scaled_object(raw: Obj) -> ScaledObject:
    spec = spec_of(raw)
    named, advanced, triggers = spec["scaleTargetRef"], spec["advanced"], parse_triggers(spec["triggers"])
    hpa, idle = advanced["horizontalPodAutoscalerConfig"], spec["idleReplicaCount"]
    most = spec["maxReplicaCount"].integer(100, least=1, most=_MOST_REPLICAS)
    least = spec["minReplicaCount"].integer(0, most=most)
    if idle.given and idle.integer() >= (max(1, least) if spec["minReplicaCount"].given else 0):
        idle.fail("must be less than minReplicaCount")
    modifiers, held = _modifiers(advanced["scalingModifiers"], triggers), _annotation(raw, "paused-replicas")
    return ScaledObject(
        target={
            "apiVersion": named["apiVersion"].text("apps/v1"),
            "kind": named["kind"].text("Deployment"),
            "name": named["name"].text(),
        },
        triggers=triggers,
        polling=spec["pollingInterval"].integer(30, least=1, most=_MOST_SECONDS),
        cooldown=spec["cooldownPeriod"].integer(300, most=_MOST_SECONDS),
        initial_cooldown=spec["initialCooldownPeriod"].integer(0, most=_MOST_SECONDS),
        least=least,
        most=most,
        idle=idle.integer() if idle.given else None,
        fallback=_fallback(spec["fallback"], triggers, modifiers),
        modifiers=modifiers,
        hpa_name=hpa["name"].text("") or f"keda-hpa-{raw['metadata'].get('name')}",
        behavior=hpa["behavior"].only("scaleUp", "scaleDown").plain(),
        restores=advanced["restoreToOriginalReplicaCount"].flag(),
        is_paused=held.given or _is_on(raw, "paused"),
        paused_replicas=held.integer(most=_MOST_REPLICAS) if held.given else None,
        pauses_scale_in=_is_on(raw, "paused-scale-in"),
        pauses_scale_out=_is_on(raw, "paused-scale-out"),
        is_forced=_is_on(raw, "force-activation"),
    )


def parse_scaled_job(raw: Obj) -> ScaledJob:
    spec = spec_of(raw)
    for entry in spec["triggers"].entries():
        if entry["metricType"].given:
            entry["metricType"].fail("cannot be set in a ScaledJob")
    least, bound = spec["minReplicaCount"].integer(0, most=_MOST_REPLICAS), spec["maxReplicaCount"]
    most = bound.integer(100, least=1, most=_MOST_REPLICAS)
    if bound.given:
        least, most = (most, most) if least > most else (least, most - least)
    rollout = spec["rolloutStrategy"] if spec["rolloutStrategy"].given else spec["rollout"]["strategy"]
    spec["jobTargetRef"]["template"]["spec"]["containers"].required()
    return ScaledJob(
        job=raw["spec"]["jobTargetRef"],
        triggers=[trigger for trigger in parse_triggers(spec["triggers"]) if trigger.is_external],
        polling=spec["pollingInterval"].integer(30, least=1, most=_MOST_SECONDS),
        least=least,
        most=most,
        strategy=_strategy(spec["scalingStrategy"]),
        history={
            "Complete": spec["successfulJobsHistoryLimit"].integer(100),
            "Failed": spec["failedJobsHistoryLimit"].integer(100),
        },
        is_gradual=rollout.choice(("gradual", "immediate"), "immediate") == "gradual",
        propagation=spec["rollout"]["propagationPolicy"].choice(("foreground", "background"), "background").title(),
        is_paused=_is_on(raw, "paused"),
    )


def _annotation(raw: Obj, name: str) -> Field:
    metadata = {"metadata": {"annotations": dict(raw["metadata"].get("annotations") or EMPTY)}}
    return Field.of(metadata, "")["metadata"]["annotations"][f"autoscaling.keda.sh/{name}"]


def _is_on(raw: Obj, name: str) -> bool:
    """KEDA takes any value that Go does not read as false for true."""
    return _annotation(raw, name).value not in (None, "0", "f", "F", "false", "False", "FALSE")


def _modifiers(field: Field, triggers: list[Trigger]) -> Modifiers | None:
    if not any(each.value for _, each in field.items()):
        return None
    names = [trigger.name for trigger in triggers if trigger.is_external and trigger.name]

    def compiled(text: object) -> Formula:
        (formula := Formula(str(text), names)).evaluate(dict.fromkeys(names, -1.0))  # KEDA's own trial values
        return formula

    target_type = field["metricType"].choice(("AverageValue", "Value"), "AverageValue")
    target, activation = target_of(field["target"]), field["activationTarget"].number(0.0)
    return Modifiers(
        field["formula"].read(compiled), Trigger(COMPOSITE, "", COMPOSITE, target_type, target, activation)
    )


def _fallback(field: Field, triggers: list[Trigger], modifiers: Modifiers | None) -> Fallback | None:
    if not field.given:
        return None
    behavior = field["behavior"].choice(_BEHAVIORS, "static")
    if not (modifiers or any(trigger.is_external for trigger in triggers)):
        field.fail("needs a trigger other than cpu and memory")
    if behavior == "scalingModifiers" and not modifiers:
        field["behavior"].fail("needs advanced.scalingModifiers.formula")
    return Fallback(field["failureThreshold"].integer(), field["replicas"].integer(most=_MOST_REPLICAS), behavior)


def _strategy(field: Field) -> JobStrategy:
    name, share = field["strategy"].choice(("default", "custom", "accurate", "eager"), "default"), 0.0
    if (stated := field["customScalingRunningJobPercentage"]).value not in (None, ""):
        share = stated.number()
    elif name == "custom":
        name = "default"
    return JobStrategy(
        name,
        field["customScalingQueueLengthDeduction"].integer(0, least=-_MOST_REPLICAS),
        share,
        tuple(each.text() for each in field["pendingPodConditions"].entries()),
        field["multipleScalersCalculation"].choice(("min", "avg", "sum", "max"), "max"),
    )
