"""How large each of a Deployment's ReplicaSets should be next. These are upstream's rules, as pure functions."""

from typing import NamedTuple

from apiserver.model.objects import EMPTY, Obj
from emulator.controllers.base.reconciler import count_of
from emulator.controllers.workloads.templates import canonical_form, scaled

REVISION = "deployment.kubernetes.io/revision"
DESIRED_REPLICAS = "deployment.kubernetes.io/desired-replicas"
MAX_REPLICAS = "deployment.kubernetes.io/max-replicas"

Sizes = dict[str, int]  # by the ReplicaSet's name


class RolloutSpec(NamedTuple):
    """A Deployment's replicas and strategy, with percentages resolved."""

    replicas: int
    rolling: bool
    max_surge: int
    max_unavailable: int


class ReplicaSet(NamedTuple):
    """A parsed ReplicaSet of a Deployment."""

    name: str
    size: int  # spec.replicas
    pods: int  # status.replicas
    available: int
    revision: int
    desired_replicas: int | None  # the Deployment's replicas when this set was last scaled
    max_replicas: int | None  # those replicas plus maxSurge
    template: bytes
    raw: Obj


def parse_rollout_spec(deployment: Obj) -> RolloutSpec:
    replicas, strategy = deployment["spec"]["replicas"], deployment["spec"].get("strategy") or EMPTY
    if strategy.get("type") == "Recreate":
        return RolloutSpec(replicas, False, 0, 0)
    given = strategy.get("rollingUpdate") or EMPTY
    surge = scaled(given.get("maxSurge", "25%"), replicas, round_up=True)
    unavailable = scaled(given.get("maxUnavailable", "25%"), replicas, round_up=False)
    return RolloutSpec(replicas, True, surge, min(replicas, unavailable if surge or unavailable else 1))


def parse_replica_set(raw: Obj) -> ReplicaSet:
    annotations = raw["metadata"].get("annotations") or EMPTY
    revision, desired, most = (
        int(text) if (text := annotations.get(key, "")).isdecimal() else None
        for key in (REVISION, DESIRED_REPLICAS, MAX_REPLICAS)
    )
    counts = raw["spec"]["replicas"], count_of(raw, "replicas"), count_of(raw, "availableReplicas")
    return ReplicaSet(
        raw["metadata"]["name"], *counts, revision or 0, desired, most, canonical_form(raw["spec"]["template"]), raw
    )


def grown(target: RolloutSpec, size: int, old: list[ReplicaSet]) -> int:
    """Return the new ReplicaSet's next size."""
    if not target.rolling or size >= target.replicas:
        return target.replicas
    room = target.replicas + target.max_surge - size - sum(each.size for each in old)
    return min(target.replicas, size + max(0, room))


def rolled(target: RolloutSpec, new: ReplicaSet, old: list[ReplicaSet]) -> Sizes:
    """Return the sizes after one step of a rolling update. `old` is sorted oldest first."""
    if (size := grown(target, new.size, old)) != new.size:
        return {new.name: size}
    sizes = {each.name: each.size for each in old}
    least_available = target.replicas - target.max_unavailable
    allowed = sum(sizes.values()) + new.available - least_available
    if allowed <= 0:
        return {}
    for each in old:  # pods that are not available go first, as that costs nothing
        cut = max(0, min(allowed, each.size - each.available))
        sizes[each.name], allowed = each.size - cut, allowed - cut
    # A status may still count pods that an earlier step gave up.
    spare = sum(min(each.available, each.size) for each in (new, *old)) - least_available
    for each in old:
        cut = max(0, min(spare, sizes[each.name]))
        sizes[each.name], spare = sizes[each.name] - cut, spare - cut
    return sizes


def was_rescaled(target: RolloutSpec, sets: list[ReplicaSet]) -> bool:
    return any(each.size and each.desired_replicas not in (None, target.replicas) for each in sets)


def rescaled(target: RolloutSpec, new: ReplicaSet | None, old: list[ReplicaSet]) -> Sizes:
    """Return the sizes after a change of `replicas`, or while paused. In mid-rollout, each set keeps its share."""
    active = [each for each in (*old, new) if each and each.size]
    if len(active) <= 1:
        only = active[0] if active else new or (old[-1] if old else None)
        return {only.name: target.replicas} if only else {}
    if new and new.size == new.available == new.desired_replicas == target.replicas:
        return {each.name: 0 for each in old}
    if not target.rolling:
        return {}
    total, allowed = sum(each.size for each in active), target.replicas and target.replicas + target.max_surge
    left = allowed - total
    active.sort(key=lambda each: (-each.size, -each.revision if allowed > total else each.revision))
    sizes = {}
    for each in active:
        share = int(each.size * allowed / (each.max_replicas or total) + 0.5) - each.size
        step = 0 if not left else min(share, left) if allowed > total else max(share, left)
        sizes[each.name], left = each.size + step, left - step
    sizes[active[0].name] = max(0, sizes[active[0].name] + left)
    return sizes
