"""The kube engine's decisions, in process, at 5,000 nodes with 50,000 pods placed."""

import gc
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import count
from random import Random
from statistics import median
from time import process_time

from apiserver.client.clocks.virtual import VirtualLoop
from apiserver.client.context import Context
from apiserver.client.transports.in_process import InProcessClient
from apiserver.model.core.affinity import REQUIRED
from apiserver.model.core.node import HOSTNAME_LABEL, ZONE_LABEL, parse_node
from apiserver.model.core.pod import Pod, parse_pod
from apiserver.model.emulation.timings import ROUND_TIMINGS
from apiserver.model.objects import Obj
from apiserver.registry.registry import Registry
from apiserver.storage.memory import MemoryStore
from loadtest.harness.baselines import in_pod_lives
from loadtest.harness.figure import Figure
from schedulers.cell import Cell
from schedulers.engine import Host
from schedulers.engines.kube.engine import KubeEngine
from schedulers.settings import Replica, SchedulerSpec
from schedulers.view import View

Rules = Callable[[Obj], Obj]  # from an application's selector to more of its pods' spec

_REPEATS = 5  # each takes under two seconds, so one alone is noisy
_SIZES = 20
_REPLICAS = 100


def measure(nodes: int = 5000, pods: int = 10_000) -> Iterator[Figure]:
    with closing(_Bench(nodes)) as bench:
        for what, rules, together, most in (
            ("plain pods, in jobs of 100", _plain, _REPLICAS, 0.17),
            (f"plain pods of {_SIZES} sizes, each unlike the last", _plain, 1, None),
            ("pods with anti-affinity", _apart, _REPLICAS, 1.1),
            ("pods spread over zones and hosts", _spread, _REPLICAS, 1.1),
        ):
            rate = median(pods / bench.decide(bench.pods(pods, rules, together), placed=True) for _ in range(_REPEATS))
            yield Figure(what, rate, "decisions a second")
            yield in_pod_lives("  each", 1 / rate, most)
        rate = pods / bench.decide(bench.pods(pods, _too_large, _REPLICAS), placed=False)
        yield Figure("pods that fit nowhere", rate, "decisions a second")
        yield Figure(
            "  queued again in the idle day that follows (1 if any is)", bench.requeues_within(86_400), at_most=0
        )


class _Bench:
    """A decision is all from taking the pod into the queue to assuming it. The API server has no part in it."""

    def __init__(self, nodes: int) -> None:
        self._loop, self._cell, self._numbers = VirtualLoop(), Cell(), count()
        clock = self._loop.clock()
        context = Context(InProcessClient(Registry(MemoryStore(), clock), clock, ROUND_TIMINGS.latency), clock, 1)
        replica = Replica(SchedulerSpec("default-scheduler"))
        self._engine = KubeEngine(Host(context, replica, self._cell, Random(1), lambda: None))
        for index in range(nodes):
            labels = {HOSTNAME_LABEL: f"node-{index}", ZONE_LABEL: "abc"[index % 3]}
            status = {"allocatable": {"cpu": "64", "memory": "256Gi", "pods": "110"}}
            node = parse_node({"metadata": {"name": f"node-{index}", "labels": labels}, "status": status})
            self._cell.set_node(node.name, node)
        random = Random(1)
        for pod in self.pods(nodes * 10, _plain, _REPLICAS):
            self._cell.assume(pod, f"node-{random.randrange(nodes)}")

    def pods(self, total: int, rules: Rules, together: int) -> list[Pod]:
        return [_pod(number := next(self._numbers), number // together, rules) for _ in range(total)]

    def decide(self, pods: list[Pod], placed: bool) -> float:
        """Return the decisions' CPU seconds, and remove the pods so that each figure starts from the same cell."""
        engine, spent = self._engine, [0.0]

        async def work() -> None:
            started = process_time()
            for pod in pods:
                engine.own_pod_changed(None, pod)
            while engine.oldest_work() is not None:
                proposal = await engine.decide(View(self._cell, 0.0))
                assert bool(proposal.groups) == placed
                if not placed:
                    engine.learn(proposal, [])
            spent[0] = process_time() - started

        gc.collect()
        gc.freeze()  # the cell's 50,000 pods are not for the collector to scan
        with self._loop.running():
            engine.clock.spawn(work())
        self._loop.run(self._loop.now)
        for pod in pods:
            self._cell.forget(pod.uid)
        return spent[0]

    def requeues_within(self, seconds: float) -> int:
        self._loop.run(self._loop.now + seconds)
        return int(self._engine.oldest_work() is not None)

    def close(self) -> None:
        gc.unfreeze()
        self._loop.close()


def _pod(number: int, application: int, rules: Rules) -> Pod:
    size, labels = application % _SIZES + 1, {"app": f"app-{application}"}
    resources = {"requests": {"cpu": f"{100 * size}m", "memory": f"{256 * size}Mi"}}
    spec = {"containers": [{"name": "main", "image": "task", "resources": resources}], **rules({"matchLabels": labels})}
    metadata = {"name": f"pod-{number}", "namespace": "default", "uid": str(number), "labels": labels}
    return parse_pod({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})


def _plain(selector: Obj) -> Obj:
    return {}


def _apart(selector: Obj) -> Obj:
    return {"affinity": {"podAntiAffinity": {REQUIRED: [{"topologyKey": HOSTNAME_LABEL, "labelSelector": selector}]}}}


def _spread(selector: Obj) -> Obj:
    rule = {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": selector}
    return {"topologySpreadConstraints": [{**rule, "topologyKey": key} for key in (ZONE_LABEL, HOSTNAME_LABEL)]}


def _too_large(selector: Obj) -> Obj:
    return {"overhead": {"cpu": "64"}}
