"""Karpenter: NodeClaims for pods that wait, Nodes for NodeClaims, and the disruption of nodes that cost too much."""

import math
from collections import Counter
from functools import cache, partial

from apiserver.model import requests
from apiserver.model.core.node import HOSTNAME_LABEL, Node, parse_node
from apiserver.model.objects import EMPTY, Labels, Obj, controller_reference, key_of, merge_patch, parse_timestamp
from apiserver.model.values.quantity import Resources, add_resources, format_resources
from apiserver.model.values.randomness import stable_hash
from apiserver.model.values.selectors import matches
from emulator.addons.autoscaling.karpenter import kinds as autoscalers
from emulator.addons.autoscaling.karpenter.consolidation import Candidate, Command, allowance, find_command, simulate
from emulator.addons.autoscaling.karpenter.kinds import NODE_CLAIMS, NODE_POOL_LABEL, NODE_POOLS, NodePool
from emulator.addons.autoscaling.karpenter.offerings import (
    Offering,
    PlannedNode,
    PoolOfferings,
    has_claims,
    has_room,
    offerings_of,
    pack,
)
from emulator.addons.autoscaling.nodes.blockers import allowed_by, budgets_of
from emulator.addons.autoscaling.nodes.cloud import Cloud
from emulator.addons.autoscaling.nodes.cluster_snapshot import must_move
from emulator.addons.autoscaling.pods.workloads import set_status
from emulator.addons.autoscaling.ticker import Ticker
from emulator.controllers.base.conditions import holds
from emulator.controllers.base.retries import send_once

DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"
HASH, CLAIM = "karpenter.sh/nodepool-hash", "schedlab/node-claim"
HASH_VERSION = "karpenter.sh/nodepool-hash-version"
_HAS_CLAIMS = "pod has Dynamic Resource Allocation requirements that are not yet supported by Karpenter"
_DISRUPTED = {"key": "karpenter.sh/disrupted", "effect": "NoSchedule"}
_BATCH_IDLE_SECONDS, _BATCH_SECONDS, _SCAN_SECONDS, _VALIDATION_SECONDS, _NOMINATION_SECONDS = (
    1.0,
    10.0,
    10.0,
    15.0,
    20.0,
)


class Karpenter:
    """Provisions nodes from NodePools, and removes or replaces those that are empty, drifted or underused."""

    def __init__(self, cloud: Cloud) -> None:
        self._cloud, self._context = cloud, cloud.context.named("karpenter")
        self._clock, caches = cloud.context.clock, cloud.caches
        self._raw_pools, self._claims, self._nodes = caches.watch(NODE_POOLS), caches.watch(NODE_CLAIMS), caches.nodes
        self._pools: dict[str, tuple[NodePool, list[Offering]]] = {}
        self._launched: dict[str, Offering] = {}  # by the name that a claim and its node share
        self._expiries: dict[str, float] = {}
        self._arrived: dict[str, float] = {}
        self._pod_events: dict[str, float] = {}
        self._last_reported: dict[str, str] = {}
        self._last_batch = 0.0
        self._batches = Ticker(self._clock, caches, _BATCH_IDLE_SECONDS, self._provision)
        self._scans = Ticker(self._clock, caches, _SCAN_SECONDS, self._disrupt)
        cloud.listeners.append(self._cluster_changed)

    def changed(self, old: Obj | None, new: Obj | None) -> None:
        name, is_pool = key_of(new or old or EMPTY), (new or old or EMPTY)["kind"] == "NodePool"
        if old and new and old["spec"] == new["spec"]:
            return
        if is_pool and new:
            pool = autoscalers.parse_node_pool(new)
            template = pool.template._replace(labels=pool.template.labels | {NODE_POOL_LABEL: name})
            self._pools[name] = pool, offerings_of(template, self._cloud.supply)
            if not (hashed := hash_annotations(pool)).items() <= new["metadata"].get("annotations", EMPTY).items():
                send_once(self._context.client, requests.patch(NODE_POOLS, new, {"metadata": {"annotations": hashed}}))
        elif is_pool:
            self._pools.pop(name, None)
        elif new:
            self._clock.spawn(self._launch(new))
        else:
            self._forget(name)
        self._cluster_changed("", False)

    def _cluster_changed(self, node: str, by_pod: bool) -> None:
        if node in self._launched and by_pod:
            self._pod_events[node] = self._clock.now()
        elif node in self._launched and node in self._nodes:
            self._arrived.setdefault(node, self._clock.now())
        if self._cloud.unbound:
            self._batches.wake()
        self._scans.wake()

    def _event(self, about: Obj, reason: str, message: str, type_: str = "Normal") -> None:
        if self._last_reported.get(uid := about["metadata"]["uid"]) != message:
            self._last_reported[uid] = message
            self._context.emit_event(about, type_, reason, message, "karpenter")

    def _forget(self, name: str) -> None:
        self._cloud.cancel(name)
        for table in (self._launched, self._expiries, self._arrived, self._pod_events):
            table.pop(name, None)

    def _usage(self, pool: str) -> Resources:
        total = {"nodes": 0}
        for name, (_, node) in self._launched.items():
            if node.labels.get(NODE_POOL_LABEL) == pool and name not in self._cloud.deleting:
                add_resources(total, node.allocatable | {"nodes": 1})
        return total

    def _sources(self) -> list[PoolOfferings]:
        found = []
        for name, (pool, offerings) in sorted(self._pools.items(), key=lambda p: (p[1][0].weight, p[0]), reverse=True):
            used = self._usage(name) if pool.limits else {}
            found.append(
                PoolOfferings(name, pool, offerings, {key: n - used.get(key, 0) for key, n in pool.limits.items()})
            )
        return found

    async def _provision(self, now: float) -> None:
        cloud, waiting = self._cloud, self._cloud.waiting()
        fresh = [since for _, since in waiting if since > self._last_batch]
        if fresh and now - max(fresh) < _BATCH_IDLE_SECONDS and now - min(fresh) < _BATCH_SECONDS:
            return self._batches.wake()
        self._last_batch, pods = now, [pod for pod, _ in waiting if not has_claims(pod)]
        for pod in (pod for pod, _ in waiting if has_claims(pod) and self._pools):
            self._event(pod.raw, "FailedScheduling", f"Failed to schedule pod, {_HAS_CLAIMS}", "Warning")
        with cloud.snapshot.trial():
            plans, left = pack(cloud, self._sources(), cloud.snapshot.place(pods))
        for plan in plans:
            self._claim(plan)
            for pod in plan.pods:
                self._event(pod.raw, "Nominated", f"Pod should schedule on: nodeclaim/{plan.name}")
        for pod in left if self._pools and not plans else ():
            why = "no instance type within the NodePools' requirements and limits would take it"
            self._event(pod.raw, "FailedScheduling", f"Failed to schedule pod, {why}", "Warning")

    def _claim(self, plan: PlannedNode) -> None:
        raw, offering = self._raw_pools[plan.source.name], plan.options[0]
        template = plan.source.pool.template
        metadata = {
            "name": plan.name,
            "labels": offering.node.labels,
            "annotations": template.annotations | hash_annotations(plan.source.pool),
            "ownerReferences": [controller_reference(raw)],
        }
        spec = merge_patch(
            raw["spec"]["template"].get("spec"), {"resources": {"requests": format_resources(plan.requests)}}
        )
        self._context.log("claimed node %s for %d pods", plan.name, len(plan.pods))
        self._start(plan.name, offering, offering.node.labels)
        claim = requests.create(NODE_CLAIMS, {"metadata": metadata, "spec": spec})
        self._context.client.submit(claim, lambda reply: None if reply.ok else self._forget(plan.name))

    def _start(self, name: str, offering: Offering, labels: Obj) -> None:
        metadata = {"name": name, "labels": labels | {HOSTNAME_LABEL: name}, "annotations": {CLAIM: name}}
        node = parse_node(merge_patch(offering.node.raw, {"metadata": metadata}))
        self._launched[name] = Offering(offering.price, node)
        if name in self._nodes:
            self._arrived[name] = self._clock.now()
        else:
            self._cloud.launch(node, self._cloud.supply.launch_time)

    async def _launch(self, claim: Obj) -> None:
        """Take up a NodeClaim, and launch its node unless this process has done so already."""
        await self._cloud.caches.synced.wait()
        name, spec = key_of(claim), autoscalers.parse_node_claim(claim)
        age = self._clock.unix_time() - parse_timestamp(claim["metadata"]["creationTimestamp"])
        self._expiries[name] = self._clock.now() - age + spec.expire_after
        if name in self._launched:
            return
        if offering := next(
            (o for o in offerings_of(spec, self._cloud.supply) if has_room(o.node, spec.requests)), None
        ):
            self._start(name, offering, spec.labels)
        elif node := self._nodes.get(name):  # a dumped node may be of a type that the catalogue has no price for
            self._start(name, Offering(0.0, node), spec.labels)
        else:
            failed = False, "InsufficientCapacityError", "no instance type meets its requirements"
            set_status(self._context, NODE_CLAIMS, claim, {}, {"Launched": failed, "Ready": failed})

    def _reconcile_claims(self, now: float) -> None:
        """Update statuses. Remove claims without a node, and nodes without a claim."""
        cloud = self._cloud
        for name, claim in self._claims.items():
            lost = name in self._launched and name not in self._nodes and name not in cloud.upcoming
            if lost or self._expiries.get(name, math.inf) <= now:
                self._context.client.submit(requests.delete(NODE_CLAIMS, claim))
            elif name in self._launched and not holds(claim, "Ready"):
                there, sizes = name in self._nodes, format_resources(self._launched[name].node.allocatable)
                steps = {
                    step: (there or step == "Launched", step, "")
                    for step in ("Launched", "Registered", "Initialized", "Ready")
                }
                status = {"nodeName": name if there else None, "capacity": sizes, "allocatable": sizes}
                set_status(self._context, NODE_CLAIMS, claim, status, steps)
        for name, node in self._nodes.items():
            if CLAIM in node.annotations and not (
                name in self._launched or name in self._claims or name in cloud.deleting
            ):
                cloud.retire(name, _DISRUPTED, math.inf, lambda _: None)
        for name, raw in self._raw_pools.items():
            usage = format_resources({"cpu": 0, "memory": 0, "pods": 0} | self._usage(name))
            ready = (
                (True, "Ready", "")
                if self._pools[name][1]
                else (False, "NoInstanceTypes", "none meets its requirements")
            )
            set_status(self._context, NODE_POOLS, raw, {"resources": usage}, {"Ready": ready})
        self._scans.wake(min(self._expiries.values(), default=math.inf), background=True)

    def _candidates(self, now: float) -> list[Candidate]:
        cloud, found, wanted = self._cloud, [], self._cloud.nodes_for_waiting_pods()
        for name, (price, _) in self._launched.items():
            node, claim = self._nodes.get(name), self._claims.get(name)
            if not (node and claim) or name in cloud.deleting or node.labels.get(NODE_POOL_LABEL) not in self._pools:
                continue
            pool_name = node.labels[NODE_POOL_LABEL]
            pool, pods = self._pools[pool_name][0], list(filter(must_move, cloud.snapshot.pods_on(name)))
            drifted = _has_drifted(claim["metadata"].get("annotations", EMPTY), pool)
            arrived = self._arrived.get(name, now)
            # A node may qualify for several reasons, each from its own time and under its own budget.
            since = {"Drifted": arrived} if drifted or not matches(pool.template.requirements, node.labels) else {}
            since["Underutilized" if pods else "Empty"] = self._pod_events.get(name, arrived) + pool.consolidate_after
            for reason, start in since.items():
                if now < (due := max(arrived + _NOMINATION_SECONDS, start)):
                    self._scans.wake(due)
                elif cause := self._blocker(node):
                    self._event(node.raw, "DisruptionBlocked", cause)
                elif name not in wanted and not (reason == "Underutilized" and pool.only_empty):
                    found.append(Candidate(node, pool_name, price, len(pods), reason))
        return found

    def _blocker(self, node: Node) -> str:
        if node.annotations.get(DO_NOT_DISRUPT) == "true":
            return f'Disruption is blocked through the "{DO_NOT_DISRUPT}" annotation'
        for pod in (pod for pod in self._cloud.snapshot.pods_on(node.name) if not pod.terminating):
            if pod.annotations.get(DO_NOT_DISRUPT) == "true":
                return f'Pod {pod.key} has "{DO_NOT_DISRUPT}" annotation'
            for budget in budgets_of(pod, self._cloud.budgets.values()) if must_move(pod) else ():
                if allowed_by(budget) < 1:
                    return f"Pdb {key_of(budget)} prevents pod evictions"
        return ""

    def _allowed(self, pool: str, reason: str) -> int:
        nodes = [node for node in self._nodes.values() if node.labels.get(NODE_POOL_LABEL) == pool]
        disrupted = sum(node.name in self._cloud.deleting or not holds(node.raw, "Ready") for node in nodes)
        spec, unix_now = self._pools[pool][0], self._clock.unix_time()
        for budget in spec.budgets:
            if budget.schedule:  # scan again when the budget lapses
                end = budget.schedule.next_after(unix_now - budget.duration) + budget.duration
                self._scans.wake(self._clock.now() + end - unix_now, background=True)
        return allowance(spec, reason, len(nodes), disrupted, unix_now)

    async def _disrupt(self, now: float) -> None:
        self._reconcile_claims(now)
        if not (command := find_command(self._cloud, self._sources, self._candidates(now), cache(self._allowed))):
            return
        await self._clock.sleep(_VALIDATION_SECONDS)
        self._scans.wake()
        still = {(each.node.name, each.reason) for each in self._candidates(self._clock.now())}
        chosen = [each for each in command.candidates if (each.node.name, each.reason) in still]
        asked = Counter((each.pool, each.reason) for each in chosen)
        affordable = all(count <= self._allowed(*budget) for budget, count in asked.items())
        if chosen and affordable and (confirmed := simulate(self._cloud, self._sources(), chosen)):
            self._execute(confirmed)

    def _execute(self, command: Command) -> None:
        for plan in command.replacements:
            self._claim(plan)
        names = [plan.name for plan in command.replacements]
        for each in command.candidates:
            self._context.log("disrupting node %s: %s", each.node.name, each.reason)
            self._event(each.node.raw, "DisruptionTerminating", f"Disrupting Node: {each.reason}")
            self._cloud.retire(each.node.name, _DISRUPTED, math.inf, lambda _: None, partial(self._have_arrived, names))

    def _have_arrived(self, names: list[str]) -> bool:
        return not any(name in self._cloud.upcoming for name in names)


def _has_drifted(annotations: Obj, pool: NodePool) -> bool:
    """As upstream, this compares only a hash that names its version."""
    return HASH_VERSION in annotations and annotations.get(HASH, wanted := hash_of(pool)) != wanted


def hash_annotations(pool: NodePool) -> Labels:
    """Return what both a pool and the claims that are made from it are annotated with."""
    return {HASH: hash_of(pool), HASH_VERSION: "v3"}


def hash_of(pool: NodePool) -> str:
    """Hash a pool's template without its requirements, and with its lists taken as sets, as upstream does."""
    template = pool.template
    parts = sorted(template.labels.items()), sorted(template.annotations.items()), sorted(map(repr, template.taints))
    return str(stable_hash(repr((*parts, template.expire_after))))
