"""Finds the pods that people and drains removed, among all those that emulated controllers own.

No field says who deleted a pod. An eviction leaves a condition. A plain deletion was not the owner's own if the owner
still wanted the pod, and so replaced it.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import inf

from apiserver.model.objects import EMPTY, Obj, condition_of
from apiserver.model.values.selectors import Selector, label_selector, matches
from emulator.scenario.replay.lineage import Lineage
from emulator.scenario.replay.nodes import Cordon
from emulator.scenario.replay.pods import BY_EVICTION, RecordedPod
from emulator.spec.replay import Act, Drain, Identity, Removal, identity_of

_SKEW = 1.0  # seconds by which the watch of one kind may run behind that of another
_REVISIONS = ("controller-revision-hash", "pod-template-generation")


def wanted_pods(obj: Obj) -> int | None:
    """Return how many pods an owner wants at once, or None if its spec does not say."""
    spec = obj.get("spec") or EMPTY
    if obj["kind"] in ("ReplicaSet", "ReplicationController", "StatefulSet"):
        return int(spec.get("replicas", 1))
    if (obj["apiVersion"], obj["kind"]) == ("batch/v1", "Job"):
        return int(min(spec.get("parallelism", 1), inf if spec.get("completions") is None else spec["completions"]))
    return None


class Removals:
    """Follows the owners and the budgets, and then judges each deletion of a pod."""

    def __init__(self, lineage: Lineage) -> None:
        self._lineage = lineage
        self._wanted: dict[Identity, list[tuple[float, float]]] = defaultdict(list)  # each time, with the new number
        self._out_of_retries: set[Identity] = set()
        self._budgets: dict[str, dict[str, Selector]] = defaultdict(dict)  # by namespace and name

    def note(self, obj: Obj, now: float, is_gone: bool) -> None:
        """Take in an object that is not a pod."""
        identity, spec = identity_of(obj), obj.get("spec") or EMPTY
        is_over = is_gone or "deletionTimestamp" in obj["metadata"] or spec.get("suspend")
        wanted = 0 if is_over else inf if (count := wanted_pods(obj)) is None else count
        if not (history := self._wanted[identity]) or history[-1][1] != wanted:
            history.append((now, wanted))
        if identity.kind == "Job" and (condition_of(obj, "Failed") or EMPTY).get("reason") == "BackoffLimitExceeded":
            self._out_of_retries.add(identity)
        if identity.kind == "PodDisruptionBudget" and "selector" in spec:
            self._budgets[identity.namespace][identity.name] = label_selector(spec["selector"])

    def acts(self, pods: Sequence[RecordedPod], cordons: dict[str, list[Cordon]]) -> Iterator[Act]:
        by_owner: dict[Identity, list[RecordedPod]] = defaultdict(list)
        by_node: dict[str, list[RecordedPod]] = defaultdict(list)
        for pod in pods:
            if pod.owner and pod.is_made_anew:
                by_owner[pod.owner].append(pod)
                by_node[pod.node].append(pod)
        drained: dict[tuple[str, int], list[tuple[float, RecordedPod]]] = defaultdict(list)
        for owner, siblings in by_owner.items():
            for at, pod in self._removed_by_others(owner, siblings):
                spans = enumerate(cordons.get(pod.node, ()))
                index = next((i for i, each in spans if each.since - _SKEW <= at < (each.until or inf)), None)
                if index is None:
                    yield self._removal(at, pod)
                elif owner.kind == "DaemonSet":  # no drain repeats this, and it matters only while the node stays
                    if not (cordon := cordons[pod.node][index]).is_karpenters:
                        yield self._removal(at, pod, cordon.pool)
                else:
                    drained[pod.node, index].append((at, pod))
        for (node, index), removed in drained.items():
            if not (cordon := cordons[node][index]).is_karpenters:
                yield self._drain(cordon, removed, by_node[node])

    def _removed_by_others(self, owner: Identity, pods: list[RecordedPod]) -> Iterator[tuple[float, RecordedPod]]:
        creations = sorted(pod.created or 0.0 for pod in pods)
        ends = sorted(pod.ended for pod in pods if pod.ended is not None)
        last_made = {_role(pod): pod.created for pod in pods if pod.created is not None}
        first_loss = min((pod.ended or 0.0 for pod in pods if pod.has_failed or pod.was_interrupted), default=None)
        for pod in pods:
            if (at := pod.removed) is None or not (pod.removed_in and pod.was_interrupted):
                continue
            if pod.disruption not in ("", BY_EVICTION):  # preemption, a taint or the loss of the node
                continue
            active = bisect_right(creations, at) - bisect_left(ends, at)
            had_effect = last_made.get(_role(pod), -inf) >= at or (owner in self._out_of_retries and at == first_loss)
            if pod.disruption or (had_effect and active <= self._fewest_wanted(owner, at)):
                yield at, pod

    def _fewest_wanted(self, owner: Identity, at: float) -> float:
        history = self._wanted[owner]
        first, last = (bisect_right(history, (time, inf)) for time in (at, at + _SKEW))
        return min((wanted for _, wanted in history[max(0, first - 1) : last]), default=inf)

    def _removal(self, at: float, pod: RecordedPod, pool: str = "") -> Removal:
        workload, evicts = self._lineage.workload_of(pod.identity), bool(pod.disruption)
        return Removal(
            at=at,
            place=pod.removed_in,
            pool=pool,
            workload=workload,
            pod=pod.identity.name,
            node=pod.node,
            evicts=evicts,
            grace=pod.grace,
        )

    def _drain(self, cordon: Cordon, removed: list[tuple[float, RecordedPod]], on_node: list[RecordedPod]) -> Drain:
        """A workload whose pods stayed on the node, although no budget held them, was not meant."""
        at, first = min(removed, key=lambda each: each[0])
        stayed = (
            pod
            for pod in on_node
            if (pod.created or 0.0) <= at
            and (pod.ended is None or pod.ended > (cordon.until or inf))
            and not any(matches(each, pod.labels) for each in self._budgets[pod.identity.namespace].values())
        )
        spared = {self._lineage.workload_of(pod.identity) for pod in stayed}
        spared -= {self._lineage.workload_of(pod.identity) for _, pod in removed}
        return Drain(
            at=max(at, cordon.since),
            place=first.removed_in,
            pool=cordon.pool,
            node=first.node,
            until=cordon.until,
            evicts=any(pod.disruption for _, pod in removed),
            spared=frozenset(spared),
        )


def _role(pod: RecordedPod) -> tuple[str | None, ...]:
    """Return what a pod shares with the pod that replaces it, and not with the one that a rollout puts in its place."""
    kind = pod.owner.kind if pod.owner else ""
    place = pod.identity.name if kind == "StatefulSet" else pod.node if kind == "DaemonSet" else ""
    return place, *map(pod.labels.get, _REVISIONS)
