"""Preemption inside a commit: pods of lower priority are removed in the same step that binds their preemptor."""

from collections.abc import Container

from apiserver.model.core.fit import misfit
from apiserver.model.core.pod import Pod
from apiserver.model.kinds import PODS
from apiserver.model.objects import conditions_with
from apiserver.model.transaction import Placement
from apiserver.registry.state.head import Head
from apiserver.registry.state.node_usage import NodeUsage


def victims_for(usage: NodeUsage, pod: Pod, placement: Placement, taken: Container[str]) -> list[Pod]:
    """Return the named victims that must still be preempted, in order, or none if the pod would not fit anyway."""
    node, load, chosen = usage.nodes.get(placement.node), usage.loads[placement.node], []
    if node is None:
        return []
    for key, uid in placement.victims:
        if not misfit(pod, node, load):
            break
        victim = usage.pods.get(key)
        if victim is None or victim.uid != uid or victim.finished or uid in taken or victim in chosen:
            continue
        if victim.node == node.name and victim.shape.priority < pod.shape.priority:
            load.remove(victim)
            chosen.append(victim)
    fits = not misfit(pod, node, load)
    for victim in chosen:
        load.add(victim)
    return chosen if fits else []


def preempt(head: Head, victim: Pod, by: str) -> None:
    """End a victim with no grace period, because its preemptor takes its room at once."""
    now, metadata = head.clock.timestamp(), victim.raw["metadata"]
    condition = {
        "type": "DisruptionTarget",
        "status": "True",
        "reason": "PreemptionByScheduler",
        "message": f"{by}: preempting to accommodate a higher priority pod",
        "lastTransitionTime": now,
    }
    status = {"phase": "Failed", "reason": "Preempted", "conditions": conditions_with(victim.raw, condition)}
    ended = {
        **victim.raw,
        "metadata": {**metadata, "deletionTimestamp": now, "deletionGracePeriodSeconds": 0},
        "status": victim.raw["status"] | status,
    }
    if metadata.get("finalizers"):
        head.put(PODS, victim.key, ended, by)
    else:
        head.remove(PODS, victim.key, ended)
