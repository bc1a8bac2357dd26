"""Plays the timeline's `drain` and `replace` steps. After a restart, each goes on with the nodes that it has left."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from itertools import count

from msgspec.structs import replace

from apiserver.client.context import Context
from apiserver.model import requests
from apiserver.model.core.node import ZONE_LABEL
from apiserver.model.kinds import CONFIG_MAPS, NODES
from apiserver.model.objects import EMPTY, Obj
from apiserver.model.requests import Request
from apiserver.model.samples import Draining
from emulator.checkpoints import Checkpoints
from emulator.controllers.workloads.templates import scaled
from emulator.scenario.node_templates import name_prefix, replacement_for
from emulator.scenario.play.drains.drainer import Drainer
from emulator.scenario.play.drains.view import ClusterView
from emulator.spec import lost_zones
from emulator.spec.timeline import Drain, Replacement, Step

_NOT_READY = "node.kubernetes.io/not-ready"

# Does the step's work on one node, and returns why that failed, or None.
_Work = Callable[[str], Awaitable[str | None]]


class DrainPlayer:
    """Begins each `drain` and `replace` step at its time."""

    def __init__(self, context: Context, steps: Sequence[Step], checkpoints: Checkpoints) -> None:
        self._context, self._steps, self._checkpoints = context, steps, checkpoints

    async def start(self) -> None:
        context, checkpoints, view = self._context, self._checkpoints, ClusterView(self._context)
        named = ((index, checkpoints.name_of_step(index), step) for index, step in enumerate(self._steps) if step.drain)
        if not (due := [(index, key, step) for index, key, step in named if not checkpoints.get(key).get("done")]):
            return
        await view.start()
        prefixes = {checkpoints.get(key).get("prefix", "") for _, key, _ in due}
        for index, key, step in due:
            played = _PlayedStep(context, view, checkpoints, key, index, step, prefixes)
            context.clock.call_at(max(0.0, checkpoints.due(key, step.at)), played.begin)


class _PlayedStep:
    """One step's way through its nodes.

    Its checkpoint holds the nodes that are left, each with its index, the counts so far, and the nodes that were
    deleted ahead of their replacements.
    """

    def __init__(
        self,
        context: Context,
        view: ClusterView,
        checkpoints: Checkpoints,
        key: str,
        number: int,
        step: Step,
        prefixes: set[str],
    ) -> None:
        """`prefixes` begin the names of the nodes that the run's steps add."""
        assert step.drain
        self._context, self._view, self._drain, self._prefixes = context, view, step.drain, prefixes
        self._save, self._saved = partial(checkpoints.save, key), checkpoints.get(key)
        self._drainer = Drainer(context, view, number, step.drain.timeout)
        self._progress = Draining(number, step.name, step.drain.verb, step.drain.target)
        self._left: dict[str, int] = dict(self._saved.get("left", ()))
        self._owed: dict[str, Obj] = dict(self._saved.get("owed", ()))  # each replacement, by the old node's name
        self._prefix: str = self._saved.get("prefix", "")
        self._are_kept = checkpoints.are_kept

    def begin(self) -> None:
        self._context.clock.spawn(self._play(self._drain))

    async def _play(self, drain: Drain) -> None:
        clock, saved = self._context.clock, self._saved
        if "left" not in saved:
            self._left = {name: index for index, name in enumerate(drain.choose(self._view.nodes))}
            self._prefix = self._unused_prefix(drain.pool) if drain.replacement else ""
        total, failure = saved.get("nodes", len(self._left)), saved.get("failure") or None
        self._report(start=clock.now(), nodes=total, drained=saved.get("drained", 0), failure=failure)
        if plan := drain.replacement:
            surge, unavailable = scaled(plan.surge, total, True), scaled(plan.unavailable, total, False)
            workers: list[_Work] = [partial(self._add_then_remove, plan)] * min(surge, total)
            workers += [partial(self._remove_then_add, plan)] * min(unavailable or not surge, total)
        else:
            await asyncio.gather(*map(self._drainer.cordon, self._left))
            workers = [self._drainer.drain] * min(scaled(drain.at_once, total, True), total)
        queue = deque(self._left)
        await asyncio.gather(*(self._work_off(queue, work) for work in workers))
        self._report(end=clock.now(), **({} if total else {"failure": "no node matched at that time"}))

    async def _work_off(self, queue: deque[str], work: _Work) -> None:
        """A drain goes on after a node has failed, as kubectl does. A replacement begins no further node."""
        while queue and not (self._drain.replacement and self._progress.failure):
            failure = await work(name := queue.popleft())
            self._context.log("%s %s: %s", self._drain.verb, name, failure or "done")
            del self._left[name]
            first = self._progress.failure or (failure and f"{name}: {failure}")
            self._report(drained=self._progress.drained + (not failure), failure=first)

    async def _add_then_remove(self, plan: Replacement, name: str) -> str | None:
        if name in self._owed:  # before a restart, this node had its turn among the unavailable ones
            return await self._remove_then_add(plan, name)
        if (new := self._replacement(plan, name)) is None:
            return None
        return await self._add(plan, new) or await self._remove(name)

    async def _remove_then_add(self, plan: Replacement, name: str) -> str | None:
        if (new := self._owed.get(name) or self._replacement(plan, name)) is None:
            return None
        self._owed[name] = new
        self._report()
        failure = await self._remove(name) or await self._add(plan, new)
        del self._owed[name]
        return failure

    def _replacement(self, plan: Replacement, name: str) -> Obj | None:
        """Return the node that takes this one's place, or None if an autoscaler or a user has removed this one."""
        old = self._view.nodes.get(name)
        return old and replacement_for(old, f"{self._prefix}{self._left[name]}", plan)

    async def _add(self, plan: Replacement, node: Obj) -> str | None:
        nodes, name = self._view.nodes, node["metadata"]["name"]
        if name not in nodes:
            await self._context.clock.sleep(plan.provision_time)
            lost = await self._context.client.send(Request("get", CONFIG_MAPS, lost_zones.NAMESPACE, lost_zones.NAME))
            if lost.ok and (zone := node["metadata"]["labels"].get(ZONE_LABEL)) in lost_zones.zones_in(lost.body):
                return f"cannot add {name}: the zone {zone} is down"
            reply = await self._context.client.send(requests.create(NODES, node))
            if not reply.ok and reply.code != 409:
                return f"cannot add {name}: {reply.body['message']}"
        await self._view.until(lambda: name in nodes and _has_joined(nodes[name]), (NODES, name))
        return None

    async def _remove(self, name: str) -> str | None:
        if failure := await self._drainer.drain(name):
            return failure
        reply = await self._context.client.send(Request("delete", NODES, "", name))
        return None if reply.ok or reply.code == 404 else f"cannot delete it: {reply.body['message']}"

    def _unused_prefix(self, pool: str) -> str:
        taken = {f"{name.rpartition('-')[0]}-" for name in self._view.nodes} | self._prefixes
        prefix = next(each for number in count(1) if (each := f"{name_prefix(pool)}-r{number}-") not in taken)
        self._prefixes.add(prefix)
        return prefix

    def _report(self, **fields: object) -> None:
        self._progress = now = replace(self._progress, **fields)
        self._context.client.record(now)
        if self._are_kept:
            lists = {"left": list(map(list, self._left.items())), "owed": list(map(list, self._owed.items()))}
            counts = {"nodes": now.nodes, "drained": now.drained, "failure": now.failure or ""}
            self._save(prefix=self._prefix, done=now.end is not None, **counts, **lists)


def _has_joined(node: Obj) -> bool:
    return all(taint["key"] != _NOT_READY for taint in (node.get("spec") or EMPTY).get("taints") or ())
