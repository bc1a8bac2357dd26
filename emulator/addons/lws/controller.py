"""The LeaderWorkerSet controller."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import repeat
from operator import attrgetter

from apiserver.client.context import Context
from apiserver.model import requests
from apiserver.model.apis.gangs import VOLCANO_ANNOTATION
from apiserver.model.apis.volcano_kinds import VOLCANO_GROUPS
from apiserver.model.core.pod import Pod
from apiserver.model.errors import ApiError
from apiserver.model.kinds import CONTROLLER_REVISIONS, PODS, STATEFUL_SETS
from apiserver.model.objects import EMPTY, Labels, Obj, controller_of, key_of, merge_patch
from apiserver.model.requests import Request
from emulator.addons.base.fields import annotations_of, labels_of, status_as
from emulator.addons.base.labelled_pods import LabelledPods
from emulator.addons.base.operator import Conditions, Operator
from emulator.addons.base.pod_groups import ensure_group
from emulator.addons.base.templates import restarts_of
from emulator.addons.lws import api, objects, revisions
from emulator.addons.lws.api import Revised, SetSpec, SetStatus
from emulator.addons.lws.groups import Groups, group_index
from emulator.addons.lws.rollout import GroupState, Step, next_step
from emulator.controllers.base.caches import Caches
from emulator.controllers.base.children import Children
from emulator.controllers.base.conditions import holds
from emulator.controllers.base.reconciler import count_of, is_deleted

_RECREATING = ("RecreateGroupOnPodRestart", "RecreateGroupAfterStart")
_CONDITIONS = {
    "Available": ("AllGroupsReady", "All replicas are ready"),
    "UpdateInProgress": ("GroupsUpdating", "Rolling Upgrade is in progress"),
    "Progressing": ("GroupsProgressing", "Replicas are progressing"),
}


class LeaderWorkerSetController(Operator):
    """Keeps one StatefulSet of leaders for each LeaderWorkerSet, and one of workers for each leader."""

    resource, source = api.LEADER_WORKER_SETS, "leaderworkerset"

    def __init__(self, context: Context, caches: Caches, makes_pod_groups: bool) -> None:
        super().__init__(context, caches)
        self._makes_pod_groups = makes_pod_groups
        self._groups: dict[str, Groups] = {}  # by key, for the sets that have pods
        self._revisions = Children(caches, CONTROLLER_REVISIONS, api.KIND.name, lambda key: None)
        self._sets = caches.watch(STATEFUL_SETS, self._part_changed)
        caches.watch(VOLCANO_GROUPS, self._part_changed)
        self._departed: dict[str, list[Pod]] = defaultdict(list)  # by key: pods that are gone since the last sync
        self._restarted: set[str] = set()  # the UIDs of the pods with a container that has restarted
        LabelledPods(caches, api.NAME, self._pod_changed)

    async def sync(self, obj: Obj) -> None:
        departed, leaders = self._departed.pop(key_of(obj), []), self._sets.get(key_of(obj))
        if is_deleted(obj) or (leaders and is_deleted(leaders)):
            return
        spec = api.spec_of(obj)
        if leaders and not self._revisions.is_child(leaders, obj):
            self.event(obj, "FailedCreate", f"The StatefulSet {key_of(obj)} belongs to something else", "Warning")
            return
        known = revisions.by_key(self._revisions.of(obj))
        revision = await self._record_revision(obj, spec, leaders, known)
        groups = self._groups.get(key_of(obj)) or Groups()
        heads = groups.take_changed((obj["metadata"]["uid"], obj["spec"], annotations_of(obj), revision))
        states = groups.states
        states |= {index: self._state_of(pod, revision) for index, pod in heads.items()}
        groups.outdated |= {index for index, pod in heads.items() if pod.labels.get(api.REVISION) != revision}
        members = {index: list(groups.members[index].values()) for index in heads}
        try:
            await self._roll(obj, spec, leaders, revision, states)
            if spec.shares_subdomain:
                await self.ensure_service(obj, obj["metadata"]["name"], {api.NAME: obj["metadata"]["name"]})
            gone = _by_group(departed)
            for index, leader in heads.items():
                revised = known.get(leader.labels.get(api.REVISION, ""), spec)
                if not (leader.terminating or await self._restart(obj, spec, leader, members[index], gone[index])):
                    await self._complete_group(obj, spec, revised, leader, members[index])
                if leader.node and self._domain_of(obj, leader) is None:  # its node may get the label later
                    groups.changed.add(index)
        except ApiError:
            groups.changed.update(heads)
            raise
        await self._report(obj, spec, states, groups.outdated)
        if all(map(all, states.values())) and len(states) == spec.replicas:
            stale = (each for each in self._revisions.of(obj) if revisions.key_of_revision(each) != revision)
            await self.delete(obj, CONTROLLER_REVISIONS, *stale)

    async def _record_revision(self, lws: Obj, spec: SetSpec, leaders: Obj | None, known: dict[str, Revised]) -> str:
        """Return the key of the newest revision, and store the revision if it is missing, as it may be in a dump."""
        key = revisions.key_of_revision(leaders) if leaders else ""
        is_observed = status_as(lws, SetStatus).observed_generation == lws["metadata"]["generation"]
        if not key or not (is_observed or key not in known or revisions.is_same(known[key], spec)):
            key = revisions.key_for(spec, known)
        if key not in known:
            await self.create(lws, CONTROLLER_REVISIONS, revisions.revision_of(lws, spec, key, self._revisions.of(lws)))
            known[key] = spec
        return key

    def _state_of(self, leader: Pod, revision: str) -> GroupState:
        key, workers = leader.labels.get(api.REVISION, ""), self._workers_of(leader)
        is_ready = holds(leader.raw, "Ready") and not leader.terminating
        if leader.annotations.get(api.SIZE) == "1":
            return GroupState(is_ready, key == revision)
        if workers is None:
            return GroupState()
        return GroupState(is_ready and _is_complete(workers), key == revision)

    async def _roll(
        self, lws: Obj, spec: SetSpec, old: Obj | None, revision: str, states: dict[int, GroupState]
    ) -> None:
        """Create the leaders' StatefulSet, or move it to its next step."""
        if old is None:
            first = Step(spec.rollout_strategy.rolling_update_configuration.partition, spec.replicas)
            await self.create(lws, STATEFUL_SETS, objects.leaders_of(lws, spec, revision, first))
            self.event(lws, "GroupsProgressing", f"Created leader statefulset {lws['metadata']['name']}")
            return
        partition = old["spec"]["updateStrategy"].get("rollingUpdate", EMPTY).get("partition", 0)
        last, is_revised = Step(partition, old["spec"]["replicas"]), revisions.key_of_revision(old) != revision
        was_scaled = annotations_of(old).get(api.REPLICAS) != str(spec.replicas)
        groups = list(map(states.get, range(last.replicas), repeat(GroupState())))
        step = next_step(spec, last, groups, is_revised, was_scaled)
        if is_revised or was_scaled or step != last:
            wanted = objects.leaders_of(lws, spec, revision, step)
            changed = ("replicas", "updateStrategy", *(("template",) if is_revised else ()))
            tags = {field: wanted["metadata"][field] for field in ("labels", "annotations")}
            new = merge_patch(old, {"metadata": tags}) | {"spec": old["spec"] | {k: wanted["spec"][k] for k in changed}}
            await self.change(
                lws, Request("update", STATEFUL_SETS, old["metadata"]["namespace"], old["metadata"]["name"], new)
            )
        if step.partition < last.partition and not is_revised:
            self.event(lws, "GroupsUpdating", f"Updating replicas {step.partition} to {last.partition - 1} (inclusive)")

    async def _restart(self, lws: Obj, spec: SetSpec, leader: Pod, members: list[Pod], gone: list[Pod]) -> bool:
        """Delete the leader, and so its group, if one of the pods has restarted or been deleted. Return whether so."""
        policy, workers = spec.group.restart_policy, self._workers_of(leader)
        broken = (*gone, *(pod for pod in members if pod.terminating or pod.uid in self._restarted))
        if not broken or policy not in _RECREATING:
            return False
        is_starting = len(members) + len(gone) < spec.group.size or any(pod.phase == "Pending" for pod in members)
        if is_starting and (policy == "RecreateGroupAfterStart" or api.RECREATE_AFTER_START in annotations_of(lws)):
            return False
        uid = workers["metadata"]["uid"] if workers else None
        if pod := next((pod for pod in broken if pod is leader or (pod.owner and pod.owner["uid"] == uid)), None):
            await self.change(lws, requests.delete(PODS, leader.raw, propagation="Foreground"))
            group = leader.labels[api.GROUP_INDEX]
            message = f"Worker pod {pod.name} failed, deleted leader pod {leader.name} to recreate group {group}"
            self.event(lws, "RecreateGroup", message)
        return pod is not None

    async def _complete_group(self, lws: Obj, spec: SetSpec, revised: Revised, leader: Pod, members: list[Pod]) -> None:
        """Create what a leader owns: its Service, its PodGroup and its workers."""
        if not revised.shares_subdomain:
            selector = {key: leader.labels[key] for key in (api.NAME, api.GROUP_INDEX)}
            await self.ensure_service(lws, leader.name, selector, leader.raw)
        if self._makes_pod_groups and VOLCANO_ANNOTATION in leader.annotations and api.REVISION in leader.labels:
            await ensure_group(self, lws, VOLCANO_GROUPS, objects.pod_group_of(lws, spec, revised, leader))
        # The workers of an earlier leader of this name must be gone, as their names are needed.
        if revised.group.size == 1 or leader.key in self._sets or len(members) > 1:
            return
        if spec.startup_policy == "LeaderReady" and not holds(leader.raw, "Ready"):
            return
        if (domain := self._domain_of(lws, leader)) is not None:
            await self.create(lws, STATEFUL_SETS, objects.workers_of(lws, revised, leader, domain))
            self.event(lws, "GroupsProgressing", f"Created worker statefulset for leader pod {leader.name}")

    def _domain_of(self, lws: Obj, leader: Pod) -> Labels | None:
        """Return the node selector that keeps the workers with their leader, or None while it is not known."""
        if not (key := annotations_of(lws).get(api.EXCLUSIVE_TOPOLOGY)):
            return {}
        node = self.caches.nodes.get(leader.node)
        return {key: node.labels[key]} if node and key in node.labels else None

    async def _report(self, lws: Obj, spec: SetSpec, states: dict[int, GroupState], outdated: set[int]) -> None:
        partition = spec.rollout_strategy.rolling_update_configuration.partition
        ready = [index for index, each in states.items() if each.is_ready]
        holding: tuple[str, ...] = ("Progressing",)
        if any(partition <= index < spec.replicas for index in outdated):
            holding = ("UpdateInProgress", "Progressing")
        elif (
            len(ready)
            >= spec.replicas
            == sum(index < spec.replicas and (states[index].is_updated or index < partition) for index in ready)
        ):
            holding = ("Available",)
        conditions = Conditions(lws, self.clock.timestamp())
        for type_ in ("Progressing", "UpdateInProgress") if "Available" in holding else ("Available",):
            conditions.clear(type_)
        for type_ in holding:
            if conditions.set(type_, *_CONDITIONS[type_]):
                self.event(lws, *_CONDITIONS[type_])
        status = {
            "replicas": count_of(self._sets.get(key_of(lws), EMPTY), "replicas"),
            "readyReplicas": len(ready),
            "updatedReplicas": sum(map(attrgetter("is_updated"), states.values())),
            "hpaPodSelector": f"{api.NAME}={lws['metadata']['name']},{api.WORKER_INDEX}=0",
            "observedGeneration": lws["metadata"]["generation"],
            "conditions": conditions.items,
        }
        await self.report(lws, {key: value or None for key, value in status.items()})

    def _workers_of(self, leader: Pod) -> Obj | None:
        workers = self._sets.get(leader.key)
        return workers if workers and (controller_of(workers) or EMPTY).get("uid") == leader.uid else None

    def _part_changed(self, old: Obj | None, new: Obj | None) -> None:
        part = new or old
        assert part
        if not (name := labels_of(part).get(api.NAME)):
            return
        key, index = f"{part['metadata']['namespace']}/{name}", group_index(labels_of(part))
        if index is not None and key in self._groups:
            self._groups[key].changed.add(index)
        # Of a group's own parts, only its readiness as a whole matters.
        if not (old and new and index is not None and _is_complete(old) == _is_complete(new)):
            self.enqueue(key)

    def _pod_changed(self, key: str, old: Pod | None, new: Pod | None) -> None:
        groups = self._groups.get(key) or self._groups.setdefault(key, Groups())
        if old:
            groups.remove(old)
        if new and key == f"{new.namespace}/{new.labels.get(api.NAME)}":
            groups.add(new)
        if not groups.members:
            del self._groups[key]
        if new and restarts_of(new):
            self._restarted.add(new.uid)
        elif old and new is None:
            self._restarted.discard(old.uid)
            if key in self.objects:
                self._departed[key].append(old)
        if new is None or new.terminating or new.labels.get(api.WORKER_INDEX) == "0" or new.uid in self._restarted:
            self.enqueue(key)  # a worker's readiness shows in its StatefulSet


def _is_complete(workers: Obj) -> bool:
    return bool(count_of(workers, "readyReplicas") == workers["spec"].get("replicas"))


def _by_group(pods: Iterable[Pod]) -> dict[int, list[Pod]]:
    groups: dict[int, list[Pod]] = defaultdict(list)
    for pod in pods:
        if (index := group_index(pod.labels)) is not None:
            groups[index].append(pod)
    return groups
