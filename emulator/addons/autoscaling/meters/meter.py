"""Node-hours, cost, the time that demand went unserved, and load, replicas and nodes over time."""

from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple, TypedDict

from apiserver.model.change import Change
from apiserver.model.core.pod import Pod, parse_pod
from apiserver.model.emulation.behaviour import behaviour_of
from apiserver.model.emulation.named_metrics import PRICE, workload_of
from apiserver.model.input.fields import parse_number
from apiserver.model.kinds import DEPLOYMENTS, HPAS, KINDS, NODES, REPLICA_SETS, STATEFUL_SETS
from apiserver.model.objects import EMPTY, Obj, condition_of
from apiserver.model.samples import Sample
from apiserver.model.use import ContainerExit, ContainerUse, Provisioning
from apiserver.model.values.curve import Curve, Horizon
from emulator.addons.autoscaling.api.kinds import VPAS
from emulator.addons.autoscaling.karpenter.api.requirements import NODE_POOL_LABEL
from emulator.addons.autoscaling.keda.kinds import SCALED_OBJECTS
from emulator.addons.autoscaling.meters.demand import Demand
from emulator.addons.autoscaling.meters.findings import of_autoscaling
from emulator.addons.autoscaling.meters.missing_pods import MissingPods
from emulator.addons.autoscaling.meters.scaler_clashes import clashes
from emulator.measure.figure import Figure
from emulator.measure.meter import Meter, PodLife, Shared, rounded
from emulator.measure.output.series import MAX_STEPS, as_csv
from emulator.measure.statistics.areas import Areas
from emulator.measure.styles import seconds
from emulator.spec.figures import ByName
from emulator.spec.node_group import pool_of
from emulator.spec.plan import Plan

_SCALERS = (HPAS, VPAS, SCALED_OBJECTS)
_CAUSES = ("pods", "cpu", "metrics")
_Target = tuple[str, str, str]
_Steps = list[tuple[float, float]]


class _Launch(NamedTuple):
    """The time for which a machine is paid before it is a Node."""

    pool: str
    price: float | None
    start: float
    until: float


def _has_scaled(result: Mapping[str, Any]) -> bool:
    """Return whether the run had a scaled workload, a price, or a node that was added or removed."""
    if not (scaling := result.get("autoscaling")):
        return False
    has_moves = any(pool["added"] or pool["removed"] for pool in scaling["pools"].values())
    return bool(scaling["targets"]) or result["cost"] is not None or has_moves


def _has_priced_pools(result: Mapping[str, Any]) -> bool:
    return sum(bool(pool["cost"]) for pool in result.get("autoscaling", EMPTY).get("pools", EMPTY).values()) > 1


class Autoscaling(TypedDict):
    """The unserved seconds by cause, and the figures of each node pool, scaled workload and named metric."""

    unserved: ByName
    pools: dict[str, Obj]
    targets: dict[str, Obj]
    metrics: ByName


class AutoscalingFigures(TypedDict):
    """The result's fields that come from AutoscalingMeter."""

    nodeHours: float | None
    cost: float | None
    unservedSeconds: float | None
    autoscaling: Autoscaling


class AutoscalingMeter(Meter):
    """Gives `nodeHours`, `cost`, `unservedSeconds`, `autoscaling` and autoscaling.csv."""

    position = 100
    shows = (
        Figure("nodeHours", "node-hours", position=80, when=_has_scaled, is_mean_over_time=True),
        Figure("cost", "cost", position=80, when=_has_scaled, is_mean_over_time=True),
        Figure("autoscaling.pools.*.cost", "cost of {}", position=80, when=_has_priced_pools, hides_zero=True),
        Figure("unservedSeconds", "demand unserved", seconds, position=80, when=_has_scaled, is_mean_over_time=True),
        Figure("autoscaling", is_mean_over_time=True),
    )
    file_names = ("autoscaling.csv",)
    has_charted_files = True
    findings = staticmethod(of_autoscaling)
    watches = (NODES, DEPLOYMENTS, REPLICA_SETS, STATEFUL_SETS, *_SCALERS)
    samples = (ContainerUse, ContainerExit, Provisioning)
    dormant = ("pod_changed",)

    def __init__(self, plan: Plan, shared: Shared) -> None:
        super().__init__(plan, shared)
        self.demands = {metric.series: Demand(metric, plan.elapsed) for metric in plan.metrics}
        self.changed_pods: dict[str, None] | None = None  # pods whose use changed since the feed was last read
        self._lives, self._time, self._missing = shared.lives, 0.0, MissingPods()
        self._starved: set[tuple[str, str]] = set()  # containers that get less CPU than their load asks for
        self._unserved = dict.fromkeys(("any", *_CAUSES), 0.0)
        self._nodes: dict[str, tuple[str, float | None]] = {}  # the pool and price of each node
        self._counts, self._costs, self._unpriced = (Areas(plan.warmup) for _ in range(3))
        self._launches: dict[tuple[str, float], _Launch] = {}  # by node and start
        self._moves: Counter[tuple[str, str]] = Counter()
        self._sizes: dict[str, _Steps] = {}
        self._scalers: dict[str, dict[str, Obj]] = {resource: {} for resource in _SCALERS}
        self._wanted: dict[_Target, int] = {}
        self._replicas: dict[_Target, _Steps] = {}
        self._loads: dict[_Target, Curve] = {}
        self._lengths: dict[str, _Steps] = {metric.series: [] for metric in plan.metrics if metric.is_queue}
        if any(demand.is_served for demand in self.demands.values()):
            self.wake()

    def advance(self, now: float) -> None:
        now = now if self.plan.until is None else min(now, self.plan.until)
        while (start := self._time) < now:
            seconds, short = now - start, False
            for demand in self.demands.values():
                lasts, falls_short = demand.stretch()
                seconds, short = min(seconds, lasts), short or falls_short
            if self._lengths:  # a queue's length is no straight line, so it is followed in short steps
                seconds = min(seconds, max(1.0, start / 200))
            for name, demand in self.demands.items():
                demand.advance(seconds)
                if name in self._lengths:
                    _step(self._lengths[name], demand.time, demand.reading()[0].value)
            self._time = now if seconds == now - start else start + seconds
            causes = (self._missing.uids, self._starved, short)
            if any(causes) and (measured := self._time - max(start, self.plan.warmup)) > 0:
                for cause, holds in zip(self._unserved, (True, *causes), strict=True):
                    self._unserved[cause] += measured if holds else 0.0

    def queue_lengths(self, now: float) -> dict[str, float]:
        if self._lengths:
            self.advance(now)
        return {name: self.demands[name].reading()[0].value for name in self._lengths}

    def created(self, life: PodLife, now: float) -> None:
        if not self._missing.uids:
            self.advance(now)
        self._missing.created(life)

    def started(self, life: PodLife, now: float) -> None:
        if len(self._missing.uids) == 1:
            self.advance(now)
        self._missing.changed(life)

    def terminating(self, life: PodLife, now: float) -> None:
        if life.pod.uid in self._missing.uids:
            self.started(life, now)

    def node_died_or_returned(self, life: PodLife, now: float) -> None:
        self.advance(now)
        self._missing.changed(life)
        self._count_as_serving(life.pod, not life.on_dead_node, now)

    def ended(self, life: PodLife, now: float) -> None:
        if life.pod.uid in self._missing.uids:
            self.started(life, now)
        if self._starved:
            self.advance(now)
            self._starved = {each for each in self._starved if each[0] != life.pod.uid}

    def sampled(self, sample: Sample) -> None:
        if isinstance(sample, Provisioning):
            pool, price = _pool_and_price({"labels": sample.labels, "annotations": sample.annotations})
            self._launches[sample.node, sample.start] = _Launch(pool, price, sample.start, sample.until)
            self._sizes.setdefault(pool, [(0.0, 0)])
            return
        assert isinstance(sample, ContainerUse | ContainerExit)
        if self.changed_pods is not None:
            self.changed_pods[sample.pod] = None
        starved = isinstance(sample, ContainerUse) and sample.use.trouble.stalled > 0 and not sample.use.trouble.bursts
        if starved != ((container := (sample.pod, sample.container)) in self._starved):
            self.advance(sample.time)
            self._starved ^= {container}

    def pod_changed(self, change: Change) -> None:
        life = self._lives.get(change.key)
        self._count_as_serving(change.parsed(parse_pod), life is not None and not life.on_dead_node, change.time)

    def _count_as_serving(self, pod: Pod, is_there: bool, now: float) -> None:
        serves = is_there and not (pod.terminating or pod.finished)
        serves = serves and (condition_of(pod.raw, "Ready") or EMPTY).get("status") == "True"
        for demand in self.demands.values():
            if (serves and demand.is_served_by(pod)) != (pod.uid in demand.ready):
                self.advance(now)
                demand.ready ^= {pod.uid}

    def changed(self, change: Change) -> None:
        obj, gone = change.object, change.type == "DELETED"
        metadata = obj["metadata"]
        if change.resource == NODES:
            self._node_changed(change)
        elif change.resource not in _SCALERS:
            target = KINDS[change.resource].name, metadata["namespace"], metadata["name"]
            self._wanted[target] = 0 if gone else obj["spec"].get("replicas", 0)
            if target in self._replicas:
                _step(self._replicas[target], change.time, self._wanted[target])
            if gone:
                del self._wanted[target]
        elif gone:
            self._scalers[change.resource].pop(change.key, None)
        else:
            self._scalers[change.resource][change.key] = obj
            if named := obj["spec"].get("scaleTargetRef") or obj["spec"].get("targetRef"):
                target = named.get("kind", "Deployment"), metadata["namespace"], named["name"]
                self._replicas.setdefault(target, [(change.time, self._wanted.get(target, 0))])

    def bound(self, life: PodLife, now: float) -> None:
        if self._replicas and (target := workload_of(life.pod.raw)) in self._replicas:
            self._note_load(target, life)

    def figures(self, end: float) -> AutoscalingFigures:
        self.advance(end)
        hours = {pool: self._counts.area(pool, end) / 3600 for pool in self._sizes}
        paid = {pool: self._costs.area(pool, end) / 3600e6 for pool in self._costs.levels}
        for pool, price, start, until in self._launches.values():
            provisioning = max(0.0, min(until, end) - max(start, self.plan.warmup)) / 3600
            hours[pool] += provisioning
            if price is not None:
                paid[pool] = paid.get(pool, 0.0) + provisioning * price
        pools = {
            pool: {
                "nodeHours": rounded(hours[pool]),
                "cost": rounded(paid[pool]) if pool in paid else None,
                **_extremes(steps, "nodes"),
                **{move: self._moves[pool, move] for move in ("added", "removed")},
            }
            for pool, steps in sorted(self._sizes.items())
        }
        costs = [pool["cost"] for pool in pools.values() if pool["cost"] is not None]
        return {
            "nodeHours": rounded(sum(pool["nodeHours"] for pool in pools.values())),
            "cost": rounded(sum(costs)) if costs else None,
            "unservedSeconds": rounded(self._unserved["any"]),
            "autoscaling": {
                "unserved": {cause: rounded(self._unserved[cause]) for cause in _CAUSES},
                "pools": pools,
                "targets": {self._name(key): _extremes(steps, "replicas") for key, steps in self._replicas.items()},
                "metrics": {name: rounded(demand.reading()[0].value) for name, demand in self.demands.items()},
            },
        }

    def files(self, end: float) -> dict[str, bytes]:
        if not (self._replicas or self.demands or self._moves):
            return {}
        self.advance(end)
        for life in self._lives.values():
            if (target := workload_of(life.pod.raw)) in self._replicas and target not in self._loads:
                self._note_load(target, life)
        curves = {
            **{f"load.{self._name(target)}": curve for target, curve in self._loads.items()},
            **{f"metric.{name}": demand.curve for name, demand in self.demands.items()},
            **{f"metric.{name}": _stairs(steps) for name, steps in self._lengths.items()},
            **{f"replicas.{self._name(target)}": _stairs(steps) for target, steps in self._replicas.items()},
            **{f"nodes.{pool}": _stairs(steps) for pool, steps in sorted(self._sizes.items())},
        }
        count, horizon = max(1, min(int(end / 5), MAX_STEPS // 4)), Horizon()
        times = [round(end * index / count, 3) for index in range(count + 1)]
        rows = [(at, {name: round(each.line(at, horizon).value, 4) for name, each in curves.items()}) for at in times]
        return {"autoscaling.csv": as_csv(rows)}

    def notes(self, end: float) -> list[str]:
        notes = list(clashes(self._scalers[HPAS].values(), self._scalers[VPAS].values()))
        if self._costs.levels and (hours := self._unpriced.area("", end) / 3600) > 0:
            notes.append(f"The cost leaves out {hours:.3g} node-hours of nodes that have no price.")
        return notes

    def _name(self, target: _Target) -> str:
        """Return a workload's name in the result. A Deployment in the default namespace goes by its name alone."""
        kind, namespace, name = target
        return "/".join([namespace] * (namespace != "default") + [kind.lower()] * (kind != "Deployment") + [name])

    def _note_load(self, target: _Target, life: PodLife) -> None:
        for script in behaviour_of(life.pod).scripts.values():
            if script.shared_cpu:
                self._loads[target] = script.shared_cpu.since(self.plan.elapsed)

    def _node_changed(self, change: Change) -> None:
        before, after = self._nodes.pop(change.key, None), None
        if change.type != "DELETED":
            after = self._nodes[change.key] = _pool_and_price(change.object["metadata"])
        for node, sign in ((before, -1), (after, 1)) if before != after else ():
            if node is None:
                continue
            pool, price = node
            self._counts.step({pool: 1}, sign, change.time)
            if price is None:
                self._unpriced.step({"": 1}, sign, change.time)
            else:
                self._costs.step({pool: round(price * 1e6)}, sign, change.time)
            _step(self._sizes.setdefault(pool, [(0.0, 0)]), change.time, self._counts.levels[pool])
            if change.time > 0 and change.type != "MODIFIED":
                self._moves[pool, "added" if sign > 0 else "removed"] += 1


def _pool_and_price(metadata: Obj) -> tuple[str, float | None]:
    labels, price = metadata.get("labels") or EMPTY, None
    if stated := (metadata.get("annotations") or EMPTY).get(PRICE):
        with suppress(ValueError):
            price = min(parse_number(stated), 1e9)
    return pool_of(labels) or labels.get(NODE_POOL_LABEL) or "other", price


def _step(steps: _Steps, time: float, value: float) -> None:
    if steps and steps[-1][0] >= time:
        steps.pop()
    if not steps or steps[-1][1] != value:
        steps.append((time, value))


def _stairs(steps: _Steps) -> Curve:
    steps = steps or [(0.0, 0.0)]
    values = [value for _, value in steps for _ in range(2)]
    return Curve(tuple(time for time, _ in steps for _ in range(2)), (values[0], *values[:-1]))


def _extremes(steps: _Steps, name: str) -> Obj:
    return {name: steps[-1][1], "peak": max(value for _, value in steps)}
