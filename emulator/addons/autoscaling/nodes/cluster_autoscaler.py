"""The Cluster Autoscaler's loop: add nodes for pods that wait, and remove those that have been unneeded for long."""

import math
from collections import Counter
from functools import partial

from apiserver.model import requests
from apiserver.model.core.node import Node
from apiserver.model.core.pod import Pod
from apiserver.model.kinds import NODES
from apiserver.model.objects import OWNER_ABSENT, object_key
from apiserver.model.values.quantity import GPU
from emulator.addons.autoscaling.api.provisioning_requests import CHECK_CAPACITY
from emulator.addons.autoscaling.nodes import blockers
from emulator.addons.autoscaling.nodes.blockers import Blocker
from emulator.addons.autoscaling.nodes.cloud import Cloud
from emulator.addons.autoscaling.nodes.cluster_limits import ClusterLimits
from emulator.addons.autoscaling.nodes.cluster_snapshot import must_move
from emulator.addons.autoscaling.nodes.expansion import SOURCE, Expansion
from emulator.addons.autoscaling.nodes.provisioning import Provisioning, Tracked, consumed_by
from emulator.addons.autoscaling.nodes.scale_up import Option
from emulator.addons.autoscaling.nodes.soft_taints import SoftTaints
from emulator.addons.autoscaling.supply import VERDICT
from emulator.addons.autoscaling.ticker import Ticker
from emulator.controllers.base.conditions import holds
from emulator.scenario.node_templates import fresh_copy
from emulator.spec.node_group import REPLACES, TO_BE_DELETED, pool_of

SCAN_SECONDS = 10.0
_RECHECK_SECONDS, _AFTER_FAILURE_SECONDS, _UNREADY_SECONDS, _EVICTION_SECONDS = 300.0, 180.0, 1200.0, 120.0
_MOST_DELETIONS = 10
_REMOVAL_TAINT = {"key": TO_BE_DELETED, "effect": "NoSchedule"}


class ClusterAutoscaler:
    """Resizes the node groups once in each scan interval in which the cluster has changed."""

    def __init__(self, cloud: Cloud) -> None:
        self._cloud, self._rules, self._clock = cloud, cloud.supply.rules, cloud.context.clock
        self._groups = {group.name: group for group in cloud.supply.groups}
        self._context = cloud.context.named(SOURCE)
        self._ticker = Ticker(self._clock, cloud.caches, SCAN_SECONDS, self._turn)
        self._expansion = Expansion(cloud, self._context, self._groups)
        self.provisioning = Provisioning(cloud, self._context, self._request_changed)
        self._is_requests_turn = False
        self._booked: set[str] = set()  # the nodes that hold booked capacity
        self._dirty: dict[str, None] = {}
        self._unneeded: dict[str, float] = {}  # the time from which each node has been unneeded
        self._stuck: dict[str, float] = {}  # when to look at a blocked node again, if anything has changed
        self._lapsing: dict[str, float] = {}  # when each node's blocker lapses
        self._last_reported: dict[str, str] = {}
        self._soft_taints = SoftTaints(cloud)
        self._refused: set[str] = set()
        self._draining: set[str] = set()
        self._paused_until, self._changed_at, self._resized = 0.0, 0.0, True
        self._replacements: set[str] = set()
        for name in cloud.caches.nodes:
            self._adopt_template(name)
        cloud.listeners.append(self._changed)
        self._ticker.wake(background=not any(group.least for group in cloud.supply.groups))

    def _changed(self, node: str, by_pod: bool) -> None:
        self._changed_at, self._resized = self._clock.now(), self._resized or not by_pod
        if node:
            self._dirty[node] = None
            if not by_pod:
                self._adopt_template(node)
        self._ticker.wake()

    def _request_changed(self) -> None:
        self._changed("", by_pod=True)

    def _adopt_template(self, name: str) -> None:
        """Make a group's further nodes like those that a `replace` step has put in it."""
        node = self._cloud.caches.nodes.get(name)
        if node and REPLACES in node.annotations and name not in self._replacements:
            self._replacements.add(name)
            if group := self._groups.get(pool_of(node.labels)):
                self._groups[group.name] = group._replace(sample=fresh_copy(node.raw, name))

    async def _turn(self, now: float) -> None:
        self.provisioning.expire(now)
        self._scale_up(now)
        needed, idle = self.provisioning.next_turns(self._changed_at)
        self._ticker.wake(needed)
        self._ticker.wake(min(idle, self._expansion.next_retry(now)), background=True)
        if self._rules.scales_down and self._groups:
            with self._cloud.snapshot.trial():
                booked = self.provisioning.book()
                self._dirty |= dict.fromkeys(sorted(booked ^ self._booked))
                self._booked = booked
                self._review(now)
            self._scale_down(now)
            if self._soft_taints.update(self._candidates()):
                self._ticker.wake(background=True)

    def _candidates(self) -> dict[str, None]:
        """Return the unneeded nodes, except those of a group that is at its minimum."""
        pools = {name: pool_of(self._cloud.caches.nodes[name].labels) for name in self._unneeded}
        sizes = self._sizes() if pools else Counter()
        return {name: None for name, pool in pools.items() if sizes[pool] > self._groups[pool].least}

    def _sizes(self) -> Counter[str]:
        nodes, deleting = self._cloud.caches.nodes, self._cloud.deleting
        return Counter(pool_of(node.labels) for name, node in nodes.items() if name not in deleting)

    def _event(self, about: Node | Pod, reason: str, message: str) -> None:
        self._context.log("%s %s: %s", reason, about.name, message)
        self._context.emit_event(about.raw, "Normal", reason, message, SOURCE)

    def _scale_up(self, now: float) -> None:
        """Help the waiting pods or one ProvisioningRequest. If there are both, they take turns."""
        cloud = self._cloud
        if self._resized:
            self._expansion.restore_minimums()
        self._resized = False
        waiting = {pod.uid: since for pod, since in cloud.waiting() if pod.shape.priority >= blockers.EXPENDABLE_BELOW}
        with cloud.snapshot.trial():
            left = cloud.snapshot.place([cloud.unbound[uid][0] for uid in waiting]) if self._groups else []
            consumers = {pod.uid: name for pod in left if (name := consumed_by(pod)) is not None}
            for uid, name in consumers.items():
                pod = cloud.unbound[uid][0]
                self._refuse(pod, f"it's consuming ProvisioningRequest {pod.namespace}/{name}")
            self._refused &= {pod.uid for pod in left}
            pods = [pod for pod in left if pod.uid not in consumers]
            self.provisioning.book()
            request = self.provisioning.next_request(now)
            if not (pods or request):
                return
            if request and (not pods or self._is_requests_turn):
                plan = self._try_request(request, now)
                if pods:
                    self._ticker.wake()
            else:
                request, plan = None, self._plan_for(pods, min(waiting[pod.uid] for pod in pods), now)
            self._is_requests_turn = request is None
        if plan is None:
            return
        is_launched = self._expansion.launch(plan, now, atomic=request is not None)
        if is_launched:
            self._pause_scale_down(now)
        if request and is_launched:
            self.provisioning.found(request, by_scale_up=True)
        elif request:
            self.provisioning.not_found(request)
        self._ticker.wake()

    def _plan_for(self, pods: list[Pod], since: float, now: float) -> Option | None:
        if now < (due := since + (30 if any(GPU in pod.shape.requests for pod in pods) else 2)):
            self._ticker.wake(due)
        elif isinstance(plan := self._expansion.plan(pods, now), Option):
            return plan
        else:
            for pod in pods:
                self._refuse(pod, plan)
        return None

    def _try_request(self, request: Tracked, now: float) -> Option | None:
        """Return the nodes that the request needs. If there are none to add, its outcome is written."""
        only_checks = request.spec.class_name == CHECK_CAPACITY
        if not (left := self._cloud.snapshot.place(request.pods)):
            self.provisioning.found(request, by_scale_up=False)
            if only_checks:  # upstream counts this as a successful scale-up
                self._pause_scale_down(now)
        elif not only_checks and isinstance(plan := self._expansion.plan(left, now, atomic=True), Option):
            return plan
        else:
            self.provisioning.not_found(request)
        return None

    def _refuse(self, pod: Pod, why: str) -> None:
        if pod.uid not in self._refused:
            self._refused.add(pod.uid)
            self._event(pod, "NotTriggerScaleUp", f"pod didn't trigger scale-up: {why}")

    def _pause_scale_down(self, now: float) -> None:
        self._paused_until = max(self._paused_until, now + self._rules.delay_after_add)

    def _review(self, now: float) -> None:
        """Decide whether each node is needed, if its pods have changed or it is due another look."""
        due = [name for name, at in self._stuck.items() if at <= now and self._changed_at >= at - _RECHECK_SECONDS]
        due += [name for name, at in self._lapsing.items() if at <= now]
        names, self._dirty = self._dirty | dict.fromkeys(due), {}
        for name in names:
            self._stuck.pop(name, None)
            self._lapsing.pop(name, None)
            node = self._cloud.caches.nodes.get(name)
            if node is None or pool_of(node.labels) in self._groups:
                self._soft_taints.observe(name)
            if node is None or pool_of(node.labels) not in self._groups or name in self._cloud.deleting:
                self._unneeded.pop(name, None)
                self._last_reported.pop(name, None)
                if (
                    node
                    and name not in self._cloud.deleting
                    and any(t.key == _REMOVAL_TAINT["key"] for t in node.taints)
                ):
                    self._clock.spawn(self._cloud.set_taint(name, _REMOVAL_TAINT, False))
            elif blocker := self._blocker(node):
                self._block(node, blocker, now)
            elif name not in self._unneeded:
                self._unneeded[name] = now
                self._report(
                    node, Blocker("NotUnneededLongEnough", f"it has been unneeded since {self._clock.timestamp()}")
                )

    def _blocker(self, node: Node) -> Blocker | None:
        cloud, pods = self._cloud, self._cloud.snapshot.pods_on(node.name)
        of_devices = cloud.snapshot.devices.utilization(node, pods)
        if found := next(blockers.node_blockers(node, pods, self._rules, of_devices), None):
            return found
        budgets = list(cloud.budgets.values())
        if found := next(
            blockers.pod_blockers(pods, budgets, self._has_owner, self._rules, self._clock.unix_time()), None
        ):
            return found
        with cloud.snapshot.trial():
            left = cloud.snapshot.vacate([node.name], cloud.upcoming)
        return next((blockers.no_place(pod) for pod in left if pod.shape.priority >= blockers.EXPENDABLE_BELOW), None)

    def _blocker_with_bookings(self, node: Node) -> Blocker | None:
        with self._cloud.snapshot.trial():
            self.provisioning.book()
            return self._blocker(node)

    def _has_owner(self, pod: Pod) -> bool:
        kind = pod.owner and self._cloud.catalog.kind_of(pod.owner)
        found = (
            kind and pod.owner and self._cloud.caches.raw(kind.resource, object_key(pod.namespace, pod.owner["name"]))
        )
        return bool(found) or OWNER_ABSENT in pod.annotations

    def _block(self, node: Node, blocker: Blocker, now: float) -> None:
        self._unneeded.pop(node.name, None)
        if blocker.reason in ("NoPlaceToMovePods", "NotEnoughPdb", "UnmovableKubeSystemPod"):
            self._stuck[node.name] = now + _RECHECK_SECONDS
        if blocker.lasts is not None:
            self._lapsing[node.name] = now + blocker.lasts
        self._report(node, blocker)

    def _report(self, node: Node, blocker: Blocker) -> None:
        """Annotate the node with why it stays. An event is added unless the node is merely busy or newly unneeded."""
        if self._last_reported.get(node.name, "NotUnderutilized") != blocker.reason:
            self._last_reported[node.name], text = blocker.reason, f"{blocker.reason}: {blocker.message}"
            change = {"metadata": {"annotations": {VERDICT: None if blocker.reason == "NotUnderutilized" else text}}}
            self._cloud.context.client.submit(requests.patch(NODES, node.raw, change), lambda _: None)
            if blocker.reason not in ("NotUnderutilized", "NotUnneededLongEnough"):
                self._event(node, "ScaleDownBlocked", f"node cannot be removed: {text}")

    def _scale_down(self, now: float) -> None:
        cloud, nodes = self._cloud, self._cloud.caches.nodes
        due_at = {
            name: max(
                self._paused_until,
                since + 1 + (self._rules.unneeded_time if holds(nodes[name].raw, "Ready") else _UNREADY_SECONDS),
            )
            for name, since in self._unneeded.items()
        }
        due = [name for name, at in due_at.items() if at <= now]
        wanted = cloud.nodes_for_waiting_pods() if due else set()
        sizes = self._sizes() if due else Counter()
        limits = ClusterLimits(
            self._rules, (each for each in nodes.values() if due and each.name not in cloud.deleting)
        )
        for name in sorted(due, key=lambda name: sum(map(must_move, cloud.snapshot.pods_on(name)))):
            node, group = nodes[name], self._groups[pool_of(nodes[name].labels)]
            is_empty = not any(map(must_move, cloud.snapshot.pods_on(name)))
            if sizes[group.name] <= group.least:
                self._report(node, blockers.at_minimum(group.name, group.least))
            elif self._rules.totals and (resource := limits.needs(node)):
                self._report(node, blockers.at_cluster_minimum(resource))
            elif name in wanted or len(cloud.deleting) >= _MOST_DELETIONS or (self._draining and not is_empty):
                continue
            elif blocker := self._blocker_with_bookings(node):
                self._block(node, blocker, now)
            else:
                del self._unneeded[name]
                limits.remove(node)
                sizes[group.name] -= 1
                self._draining |= set() if is_empty else {name}
                self._event(node, "ScaleDown", "marked the node as toBeDeleted/unschedulable")
                cloud.retire(name, _REMOVAL_TAINT, _EVICTION_SECONDS, partial(self._retired, node))
        rechecks = (at for at in self._stuck.values() if self._changed_at >= at - _RECHECK_SECONDS)
        self._ticker.wake(
            min([math.inf, *(at for at in due_at.values() if at > now), *self._lapsing.values(), *rechecks])
        )

    def _retired(self, node: Node, gone: bool) -> None:
        self._draining.discard(node.name)
        if not gone:
            self._paused_until = max(self._paused_until, self._clock.now() + _AFTER_FAILURE_SECONDS)
            self._event(node, "ScaleDownFailed", "failed to drain the node, aborting ScaleDown")
        self._ticker.wake(background=not gone)
