"""The DaemonSet controller: one pod on each node that suits it."""

from collections import defaultdict
from dataclasses import dataclass, field

from apiserver.client.context import Context
from apiserver.model.core.node import Node
from apiserver.model.core.pod import Pod
from apiserver.model.kinds import DAEMON_SETS
from apiserver.model.objects import EMPTY, Obj, key_of
from emulator.controllers.base.caches import Caches
from emulator.controllers.base.reconciler import is_deleted
from emulator.controllers.base.retries import doubling
from emulator.controllers.workloads.daemon_pods import DaemonTemplate, target_of
from emulator.controllers.workloads.pod_owner import BURST_REPLICAS, STATUS_BATCH_SECONDS, OwnedPods, PodOwner, pod_from
from emulator.controllers.workloads.revisions import REVISION_HASH, History
from emulator.controllers.workloads.templates import scaled

FIRST_BACKOFF_SECONDS = 1.0  # between deletions of failed pods on one node
LONGEST_BACKOFF_SECONDS = 900.0


@dataclass(slots=True)
class _Post:
    """One node, as one DaemonSet sees it."""

    node: str
    wanted: bool = False
    allowed: bool = False  # a pod that is there may stay
    new: list[Pod] = field(default_factory=list)  # active pods of the current template, oldest first
    old: list[Pod] = field(default_factory=list)
    ended: list[Pod] = field(default_factory=list)  # finished or terminating


@dataclass(slots=True)
class _Plan:
    create: list[str] = field(default_factory=list)  # nodes
    delete: list[Pod] = field(default_factory=list)


class DaemonSetController(PodOwner):
    resource, kind, source = DAEMON_SETS, "DaemonSet", "daemonset-controller"
    workers, burst_replicas = 2, 250

    def __init__(self, context: Context, caches: Caches) -> None:
        super().__init__(context, caches)
        self._history = History(self, self.kind)
        # By key, then node: how many pods have failed there, and when the next may be cleared away.
        self._failures: dict[str, dict[str, tuple[int, float]]] = defaultdict(dict)
        caches.node_handlers.append(self._node_changed)

    def changed(self, old: Obj | None, new: Obj | None) -> None:
        super().changed(old, new)
        if old is not None and (new is None or old["spec"] != new["spec"]):
            self._failures.pop(key_of(old), None)

    async def sync(self, obj: Obj) -> None:
        if is_deleted(obj) or (brood := await self.claim(obj)) is None:
            return
        revisions = await self._history.update(obj, brood.pods.values())
        template, hash_ = DaemonTemplate(obj["spec"]["template"]), revisions[-1].hash
        posts, available = self._posts(template, brood, hash_), self.available(obj, brood)
        plan, status = self._staff(obj, posts), _status(obj, posts, brood, available)
        if not plan.create and not plan.delete:
            plan = _roll(obj, posts, available)
        await self.report(obj, status)
        await self.delete_pods(obj, plan.delete)
        pods = [
            pod_from(template.for_node(node), obj, self.new_name(obj, brood), {REVISION_HASH: hash_})
            for node in plan.create[:BURST_REPLICAS]
        ]
        await self.create_pods(obj, pods)
        in_use = {pod.labels.get(REVISION_HASH) for pod in brood.pods.values()}
        await self._history.trim(obj, revisions, lambda revision: revision.hash in in_use)

    def _posts(self, template: DaemonTemplate, brood: OwnedPods, hash_: str) -> list[_Post]:
        nodes = self.caches.nodes
        posts = {name: _Post(name, template.may_start_on(node)) for name, node in nodes.items()}
        for pod in sorted(
            brood.pods.values(), key=lambda pod: (not pod.node, pod.raw["metadata"]["creationTimestamp"])
        ):
            if (name := target_of(pod)) not in posts:
                posts[name] = _Post(name)
            post = posts[name]
            # A bound pod whose node is gone is left to the pod garbage collector.
            post.allowed = post.wanted or (template.may_stay_on(nodes[name]) if name in nodes else bool(pod.node))
            if pod.name not in brood.active:
                post.ended.append(pod)
            else:
                (post.new if pod.labels.get(REVISION_HASH) == hash_ else post.old).append(pod)
        return [post for post in posts.values() if post.wanted or post.new or post.old or post.ended]

    def _staff(self, daemon_set: Obj, posts: list[_Post]) -> _Plan:
        plan = _Plan()
        for post in posts:
            if not post.allowed and (post.new or post.old or post.ended):
                plan.delete += [*post.new, *post.old, *(pod for pod in post.ended if not pod.terminating)]
            elif not (post.new or post.old or post.ended):
                plan.create.append(post.node)
            else:
                plan.delete += [*post.new[1:], *post.old[1:]]
                plan.delete += [pod for pod in post.ended if not pod.terminating and self._may_clear(daemon_set, pod)]
        return plan

    def _may_clear(self, daemon_set: Obj, pod: Pod) -> bool:
        """A finished pod stands in the way of the next until its backoff is over."""
        key, now = key_of(daemon_set), self.clock.now()
        failures, due = self._failures[key].get(pod.node, (0, now))
        if due > now + 1e-6:
            self.enqueue(key, due - now)
            return False
        failures = 1 if now - due > LONGEST_BACKOFF_SECONDS else failures + 1
        self._failures[key][pod.node] = (
            failures,
            now + doubling(FIRST_BACKOFF_SECONDS, LONGEST_BACKOFF_SECONDS, failures),
        )
        if pod.phase == "Failed":
            message = f"Found failed daemon pod {pod.key} on node {pod.node}, will try to kill it"
            self.event(daemon_set, "FailedDaemonPod", message, "Warning")
        return True

    def _node_changed(self, old: Node | None, new: Node | None) -> None:
        if self.objects and (old is None or new is None or (old.labels, old.taints) != (new.labels, new.taints)):
            for key in self.objects:
                self.enqueue(key, STATUS_BATCH_SECONDS)


def _roll(daemon_set: Obj, posts: list[_Post], available: dict[str, float]) -> _Plan:
    """One step of a rolling update. An old pod that is not available is replaced outside the limits."""
    strategy = daemon_set["spec"].get("updateStrategy") or EMPTY
    limits, desired = strategy.get("rollingUpdate") or EMPTY, sum(post.wanted for post in posts)
    surge = scaled(limits.get("maxSurge", 0), desired, round_up=True)
    if strategy.get("type") == "OnDelete":
        return _Plan(delete=[post.old[0] for post in posts if post.old and post.new])
    outdated = [post for post in posts if post.old and not post.new and post.allowed]
    broken = [post for post in outdated if post.old[0].name not in available]
    working = [post for post in outdated if post.old[0].name in available]
    if surge:
        doubled = [post for post in posts if post.old and post.new]
        done = [post for post in doubled if post.new[0].name in available or post.old[0].name not in available]
        room = max(0, surge - len(doubled))
        starts = [post for post in broken if post.wanted] + [post for post in working if post.wanted][:room]
        return _Plan([post.node for post in starts], [post.old[0] for post in done])
    unavailable = sum(not any(pod.name in available for pod in (*post.new, *post.old)) for post in posts if post.wanted)
    room = max(0, max(1, scaled(limits.get("maxUnavailable", 1), desired, round_up=True)) - unavailable)
    doubled = [post for post in posts if post.old and post.new]
    return _Plan(delete=[post.old[0] for post in (*doubled, *broken, *working[:room])])


def _status(daemon_set: Obj, posts: list[_Post], brood: OwnedPods, available: dict[str, float]) -> Obj:
    wanted = [post for post in posts if post.wanted]
    first = [pods[0].name for post in wanted if (pods := post.old or post.new or post.ended)]
    serving = sum(name in available for name in first)
    return {
        "desiredNumberScheduled": len(wanted),
        "currentNumberScheduled": len(first),
        "numberMisscheduled": len(posts) - len(wanted),
        "numberReady": sum(name in brood.ready for name in first),
        "updatedNumberScheduled": sum(bool(post.new) and not post.old for post in wanted) or None,
        "numberAvailable": serving or None,
        "numberUnavailable": len(wanted) - serving or None,
        "observedGeneration": daemon_set["metadata"].get("generation"),
    }
