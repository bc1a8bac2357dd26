"""One simulation: each pod goes to an existing node, to a planned node, or to a new one, in that order."""

from collections import deque
from collections.abc import Collection, Hashable, Sequence
from typing import NamedTuple

from apiserver.model.core.node import HOSTNAME_LABEL, tolerated
from apiserver.model.core.pod import Pod
from apiserver.model.values.quantity import Resources, add_resources
from emulator.addons.autoscaling.karpenter.api.requirements import NODE_POOL_LABEL, conflict, one_of
from emulator.addons.autoscaling.karpenter.scheduling.instance_types import Template, fits
from emulator.addons.autoscaling.karpenter.scheduling.planned_node import (
    Attempt,
    PlannedNode,
    has_gpus,
    has_ports,
    largest,
)
from emulator.addons.autoscaling.karpenter.scheduling.preferences import has_claims, relaxations
from emulator.addons.autoscaling.karpenter.scheduling.topology import Topology, within_domains
from emulator.addons.autoscaling.karpenter.scheduling.view import ExistingNode, Run, View, counted, largest_first

_HAS_CLAIMS = "pod has Dynamic Resource Allocation requirements that are not yet supported by Karpenter"


class Results(NamedTuple):
    """Where a simulation put each pod, or why it could not."""

    planned: list[PlannedNode]
    joined: dict[ExistingNode, list[Pod]]
    failures: Sequence[tuple[Run, str]] = ()


class Scheduler:
    """Schedules pods as if the nodes `without` were gone. A consolidation moves no pod to a node that is settling."""

    def __init__(self, view: View, runs: list[Run], without: Collection[str] = (), consolidates: bool = False) -> None:
        self._view, self._runs, self._without, self._consolidates = view, runs, without, consolidates
        self._topology = Topology(view, runs, without)
        self._results = Results([], {})
        self._rooms: dict[ExistingNode, Resources] = {}  # of the nodes that pods have joined
        self._left = {each.pool.name: self._within_limits(each) for each in view.templates}
        self._failures: dict[Hashable, str] = {}  # since the last placement
        self._has_soft_taints = any(
            taint.effect == "PreferNoSchedule" for each in view.templates for taint in each.pool.template.taints
        )

    def _within_limits(self, template: Template) -> Resources:
        pool = template.pool
        left = {name: limit - self._view.usage[pool.name].get(name, 0) for name, limit in pool.limits.items()}
        for node in (self._view.nodes[name].node for name in self._without):
            if node.labels.get(NODE_POOL_LABEL) == pool.name:
                left = {name: amount + counted(node).get(name, 0) for name, amount in left.items()}
        return left

    def solve(self) -> Results:
        """A pod that fails is tried again as long as others succeed, for it may have an affinity to them."""
        queue = deque(sorted(self._runs, key=lambda run: largest_first(run[0])))
        failures: list[tuple[Run, str]] = []  # since the last placement
        while len(failures) < len(queue):
            run = queue.popleft()
            for index, pod in enumerate(run):
                if why := self._schedule(pod):
                    queue.append(rest := run[index:])
                    failures.append((rest, why))
                    break
                self._failures.clear()
                failures.clear()
        return self._results._replace(failures=failures)

    def _schedule(self, pod: Pod) -> str:
        if has_claims(pod):
            return _HAS_CLAIMS
        volumes, why = self._view.volumes.alternatives(pod), ""
        for rules in relaxations(pod, self._view.options.respects_preferences, self._has_soft_taints):
            attempt = Attempt(pod, rules, self._topology.bearing_on(pod, rules), volumes)
            alike = rules, tuple(attempt.bearing), self._view.particulars(pod)
            if not (why := self._failures.get(alike) or self._add(attempt)):
                break
            self._failures[alike] = why
        return why

    def _add(self, attempt: Attempt) -> str:
        view, pod, planned = self._view, attempt.pod, self._results.planned
        if any(self._join(each, attempt) for each in view.with_room_for(pod.shape)):
            return ""
        planned.sort(key=lambda each: len(each.pods))
        plan = next(
            (each for each in planned if each.node and view.reaches(pod, each.node) and not each.add(attempt)), None
        )
        if isinstance(found := plan or self._open(attempt), str):
            return found
        self._topology.record(pod, found.template.pool.template.taints, found.requirements)
        return ""

    def _join(self, existing: ExistingNode, attempt: Attempt) -> bool:
        view, node, (pod, rules, bearing, volumes) = self._view, existing.node, attempt
        room, joined = self._rooms.get(existing) or view.rooms[existing], self._results.joined.get(existing, [])
        if (
            (joined and not fits(pod.shape.requests, room))
            or node.name in self._without
            or (self._consolidates and existing.is_settling and pod.node in self._without)
            or not all(tolerated(taint, rules.tolerations) for taint in existing.taints)
            or conflict(existing.labels, rules.requirements)
            or all(conflict(existing.labels, each) for each in volumes)
            or isinstance(within_domains(bearing, rules, existing.labels, is_open=False), str)
            or not has_ports(pod, (), (*existing.pods, *joined))
            or (pod.shape.gpu and not has_gpus(node, existing.free_gpus, [*joined, pod]))
            or (pod.shape.may_have_claims and view.volumes.exceed_limit(node.name, (*existing.pods, *joined, pod)))
            or not view.reaches(pod, node)
        ):
            return False
        self._rooms[existing] = room = dict(room)
        add_resources(room, {name: -amount for name, amount in pod.shape.requests.items()})
        self._results.joined[existing] = [*joined, pod]
        self._topology.record(pod, existing.taints, existing.labels)
        return True

    def _open(self, attempt: Attempt) -> PlannedNode | str:
        """Plan a node in the first pool that takes the pod. It counts against the limits as its largest type."""
        view, planned, whys = self._view, self._results.planned, []
        host = {HOSTNAME_LABEL: one_of(f"planned node {len(planned)}")}
        for template in (each for each in view.templates if each.options):
            pool, options, left = template.pool, template.options, self._left[template.pool.name]
            if left:
                options = [o for o in options if all(counted(o.offer.node).get(k, 0) <= n for k, n in left.items())]
            plan = PlannedNode(template, template.requirements | host, options, pool.template.min_values)
            exceeds = "all available instance types exceed limits for nodepool"
            if why := plan.add(attempt, view.options.relaxes_min_values) if options else exceeds:
                whys.append(f"{why} (NodePool={pool.name})")
                continue
            taken = [each.node.name for each in planned if each.node]
            plan.node = view.new_node(pool.name, plan.options[0].offer.node, attempt.pod, taken)
            planned.append(plan)
            most = largest(counted(each.offer.node) for each in plan.options) if left else {}
            left.update({name: amount - most.get(name, 0) for name, amount in left.items()})
            return plan
        return "; ".join(whys) or "nodepool requirements filtered out all available instance types"
