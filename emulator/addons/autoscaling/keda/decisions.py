"""What KEDA decides at one poll: a ScaledObject's replicas, and how many Jobs a ScaledJob adds."""

import math
from typing import NamedTuple

from emulator.addons.autoscaling.keda.specs import JobStrategy, ScaledJob, ScaledObject


class Decision(NamedTuple):
    """The outcome of a ScaledObject's poll. Between the bounds of the HPA, KEDA leaves the replicas as they are."""

    replicas: int
    reason: str  # of the condition Active
    counts_as_active: bool = False  # the cooldown starts again
    error: str = ""  # the reason of the condition Ready, if a trigger's failure shows there


def decide(spec: ScaledObject, current: int, is_active: bool, has_failed: bool, has_cooled: bool) -> Decision:
    if is_active or spec.is_forced:
        if not current or (spec.idle is not None and current < spec.least):
            if spec.pauses_scale_out:
                return Decision(current, "ScalerActive")
            return Decision(max(1, spec.least), "ScalerActive", True)
        return Decision(current, "ScalerActive", not has_failed, "PartialTriggerError" if has_failed else "")
    if has_failed and (spec.fallback is None or spec.fallback.replicas):
        return Decision(current, "ScalerNotActive", error="" if spec.fallback else "TriggerError")
    if (spec.idle is not None and current > spec.idle) or (current and not spec.least):
        if spec.pauses_scale_in:
            return Decision(current, "ScalerNotActive")
        return Decision(spec.idle or 0, "ScalerNotActive") if has_cooled else Decision(current, "ScalerCooldown")
    return Decision(max(current, spec.least) if spec.idle is None else current, "ScalerNotActive")


def jobs_to_add(spec: ScaledJob, active: list[tuple[float, float]], running: int, pending: int) -> int:
    """`active` has the value and the target of each active trigger. `running` counts the pending Jobs too."""
    if running < spec.least:
        return spec.least - running
    length, wanted = _combined([(value, min(value / target, spec.most)) for value, target in active], spec.strategy)
    room = _room(spec.strategy, math.ceil(min(wanted, spec.most)), running - spec.least, pending, spec.most)
    limit = spec.most if spec.strategy.name == "eager" else math.ceil(length)
    return max(0, min(room, limit)) if active or spec.least else 0


def _combined(asks: list[tuple[float, float]], strategy: JobStrategy) -> tuple[float, float]:
    """Make one queue length and one number of Jobs from those of the active triggers."""
    if strategy.calculation in ("min", "max") or not asks:
        return (min if strategy.calculation == "min" else max)(asks, key=lambda ask: ask[0], default=(0.0, 0.0))
    parts = len(asks) if strategy.calculation == "avg" else 1
    return sum(length for length, _ in asks) / parts, sum(jobs for _, jobs in asks) / parts


def _room(strategy: JobStrategy, wanted: int, running: int, pending: int, most: int) -> int:
    match strategy.name:
        case "custom":
            return min(wanted - strategy.deduction - int(running * strategy.running_share), most)
        case "accurate":
            return most - running if wanted + running - pending > most else wanted - pending
        case "eager":
            return min(most - running - pending, wanted)
    return wanted - running
