"""One session of the volcano engine, in process, over 5,000 nodes and 10,000 pending pods."""

import gc
from collections.abc import Iterator
from contextlib import closing
from random import Random
from time import process_time

from apiserver.client.clocks.virtual import VirtualLoop
from apiserver.client.context import Context
from apiserver.client.transports.in_process import InProcessClient
from apiserver.model.apis.gangs import VOLCANO_ANNOTATION
from apiserver.model.core.node import HOSTNAME_LABEL, parse_node
from apiserver.model.core.pod import parse_pod
from apiserver.model.emulation.timings import ROUND_TIMINGS
from apiserver.model.objects import Obj
from apiserver.registry.registry import Registry
from apiserver.storage.memory import MemoryStore
from emulator.addons.built_in import BUILT_IN
from loadtest.harness.baselines import in_pod_lives
from loadtest.harness.figure import Figure
from schedulers.cell import Cell
from schedulers.engine import Host
from schedulers.engines.volcano.engine import VolcanoEngine
from schedulers.settings import Replica, SchedulerSpec
from schedulers.view import View

_QUEUES, _SIZES = 4, 4


def measure(nodes: int = 5000, pods: int = 10_000) -> Iterator[Figure]:
    for what, gang, most in (
        ("in gangs of 100", 100, 0.35),
        ("in gangs of 10", 10, 0.35),
        ("each a job of its own", 1, None),
    ):
        yield in_pod_lives(f"each of a session's {pods:,} pods, {what}", _session(nodes, pods, gang) / pods, most)


def _session(nodes: int, pods: int, gang: int) -> float:
    """Return a session's CPU seconds, from its snapshot to its proposal. The API server has no part in it."""
    with closing(VirtualLoop()) as loop:
        cell, clock, spent = Cell(), loop.clock(), []
        context = Context(
            InProcessClient(Registry(MemoryStore(), clock, extension=BUILT_IN.extension), clock, ROUND_TIMINGS.latency),
            clock,
            1,
        )
        engine = VolcanoEngine(Host(context, Replica(SchedulerSpec("volcano")), cell, Random(1), lambda: None))
        for name in (f"node-{index}" for index in range(nodes)):
            status = {"allocatable": {"cpu": "64", "memory": "256Gi", "pods": "110"}}
            cell.set_node(
                name, parse_node({"metadata": {"name": name, "labels": {HOSTNAME_LABEL: name}}, "status": status})
            )
        _submit(engine, pods, gang)

        async def work() -> None:
            gc.collect()
            gc.freeze()
            started = process_time()
            proposal = await engine.decide(View(cell, 0.0))
            spent.append(process_time() - started)
            gc.unfreeze()
            assert len(proposal.placements()) == pods // gang * gang

        with loop.running():
            clock.spawn(work())
        loop.run(loop.now)
        return spent[0]


def _submit(engine: VolcanoEngine, pods: int, gang: int) -> None:
    for index in range(_QUEUES):
        engine.cache.queue_changed(None, _object("Queue", f"queue-{index}", {"weight": index + 1}))
    for job in range(pods // gang):
        group = _object("PodGroup", f"job-{job}", {"minMember": gang, "queue": f"queue-{job % _QUEUES}"})
        group["metadata"]["namespace"] = "default"
        engine.cache.group_changed(None, group)
        size = job // _QUEUES % _SIZES + 1
        spec = {"containers": [{"name": "main", "resources": {"requests": {"cpu": size, "memory": f"{2 * size}Gi"}}}]}
        for index in range(gang):
            raw = _object("Pod", f"job-{job}-{index}", spec)
            raw["metadata"]["annotations"] = {VOLCANO_ANNOTATION: f"job-{job}"}
            engine.cache.pod_changed(raw["metadata"]["uid"], parse_pod(raw))


def _object(kind: str, name: str, spec: Obj) -> Obj:
    metadata = {"name": name, "uid": name, "creationTimestamp": "2025-01-01T00:00:00Z"}
    return {"apiVersion": "v1", "kind": kind, "metadata": metadata, "spec": spec}
