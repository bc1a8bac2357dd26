"""How large each of a Deployment's ReplicaSets should be next. These are upstream's rules, as pure functions."""

from typing import NamedTuple

from apiserver.model.objects import EMPTY, Obj
from emulator.controllers.base.reconciler import count_of
from emulator.controllers.workloads.templates import essence, scaled

REVISION = "deployment.kubernetes.io/revision"
DESIRED_REPLICAS = "deployment.kubernetes.io/desired-replicas"
MAX_REPLICAS = "deployment.kubernetes.io/max-replicas"

Sizes = dict[str, int]  # by the ReplicaSet's name


class Goal(NamedTuple):
    replicas: int
    rolling: bool
    max_surge: int
    max_unavailable: int


class ReplicaSet(NamedTuple):
    name: str
    size: int  # as its spec asks
    pods: int
    available: int
    revision: int
    sized_for: int | None  # the Deployment's replicas when it was last scaled
    sized_within: int | None  # and those with the surge
    template: bytes
    raw: Obj


def goal_of(deployment: Obj) -> Goal:
    replicas, strategy = deployment["spec"]["replicas"], deployment["spec"].get("strategy") or EMPTY
    if strategy.get("type") == "Recreate":
        return Goal(replicas, False, 0, 0)
    given = strategy.get("rollingUpdate") or EMPTY
    surge = scaled(given.get("maxSurge", "25%"), replicas, round_up=True)
    unavailable = scaled(given.get("maxUnavailable", "25%"), replicas, round_up=False)
    return Goal(replicas, True, surge, min(replicas, unavailable if surge or unavailable else 1))


def parse_replica_set(raw: Obj) -> ReplicaSet:
    annotations = raw["metadata"].get("annotations") or EMPTY
    revision, desired, most = (
        int(text) if (text := annotations.get(key, "")).isdecimal() else None
        for key in (REVISION, DESIRED_REPLICAS, MAX_REPLICAS)
    )
    counts = raw["spec"]["replicas"], count_of(raw, "replicas"), count_of(raw, "availableReplicas")
    return ReplicaSet(
        raw["metadata"]["name"], *counts, revision or 0, desired, most, essence(raw["spec"]["template"]), raw
    )


def grown(goal: Goal, size: int, old: list[ReplicaSet]) -> int:
    """The new ReplicaSet's next size."""
    if not goal.rolling or size >= goal.replicas:
        return goal.replicas
    room = goal.replicas + goal.max_surge - size - sum(each.size for each in old)
    return min(goal.replicas, size + max(0, room))


def rolled(goal: Goal, new: ReplicaSet, old: list[ReplicaSet]) -> Sizes:
    """One step of a rolling update. `old` is oldest first."""
    if (size := grown(goal, new.size, old)) != new.size:
        return {new.name: size}
    sizes = {each.name: each.size for each in old}
    least_available = goal.replicas - goal.max_unavailable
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


def was_rescaled(goal: Goal, sets: list[ReplicaSet]) -> bool:
    return any(each.size and each.sized_for not in (None, goal.replicas) for each in sets)


def rescaled(goal: Goal, new: ReplicaSet | None, old: list[ReplicaSet]) -> Sizes:
    """After a change of `replicas`, or while paused. In mid-rollout, each ReplicaSet keeps its share."""
    active = [each for each in (*old, new) if each and each.size]
    if len(active) <= 1:
        only = active[0] if active else new or (old[-1] if old else None)
        return {only.name: goal.replicas} if only else {}
    if new and new.size == new.available == new.sized_for == goal.replicas:
        return {each.name: 0 for each in old}
    if not goal.rolling:
        return {}
    total, allowed = sum(each.size for each in active), goal.replicas and goal.replicas + goal.max_surge
    left = allowed - total
    active.sort(key=lambda each: (-each.size, -each.revision if allowed > total else each.revision))
    sizes = {}
    for each in active:
        share = int(each.size * allowed / (each.sized_within or total) + 0.5) - each.size
        step = 0 if not left else min(share, left) if allowed > total else max(share, left)
        sizes[each.name], left = each.size + step, left - step
    sizes[active[0].name] = max(0, sizes[active[0].name] + left)
    return sizes
