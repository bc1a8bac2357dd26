"""Follows the pods of a replay, and deals the recorded runs to those that controllers make."""

import asyncio
from collections import defaultdict
from collections.abc import Callable

from apiserver.client.context import Context
from apiserver.client.informer import Informer
from apiserver.model import requests
from apiserver.model.core.pod import Pod, parse_pod
from apiserver.model.kinds import PODS, Kinds, kind_of
from apiserver.model.objects import OWNER_ABSENT, Obj, controller_of
from apiserver.model.requests import Request
from emulator.checkpoints import Checkpoints, checkpoint_name
from emulator.controllers.base.retries import send_once
from emulator.scenario.replay.lineage import makes_pods
from emulator.spec.replay import RECORDED_AS, Identity, Runs, RunsKey, identity_of, owner_of

_DEEPEST_OWNER = 8  # owner references may form a circle


def has_controller(pod: Pod) -> bool:
    """Return whether one of the replay's controllers would replace the pod."""
    owner = owner_of(pod.raw)
    return owner is not None and makes_pods(owner) and OWNER_ABSENT not in pod.annotations


class ReplayedPods:
    """The replay's pods by workload. A checkpoint counts the runs that each owner has been dealt."""

    def __init__(self, context: Context, runs: dict[RunsKey, Runs], kinds: Kinds, checkpoints: Checkpoints) -> None:
        self._context, self._runs, self._kinds, self._checkpoints = context, runs, kinds, checkpoints
        self._informer = Informer(context, PODS, parse_pod, self._changed)
        self._dealt: dict[RunsKey, int] = {}
        self._namespaces = {owner.namespace for owner, _ in runs}
        self._workloads: dict[str, asyncio.Future[Identity]] = {}  # by the UID of a pod's owner
        self._active: dict[str, dict[str, None]] = defaultdict(dict)  # pods' keys by namespace, the oldest first
        self._taken: set[str] = set()
        self._on_finish: dict[str, Callable[[Pod], None]] = {}
        self._on_gone: dict[str, Callable[[], None]] = {}

    async def start(self) -> None:
        await self._informer.start()

    async def of_workload(self, workload: Identity) -> list[Pod]:
        """Return the workload's pods that have not ended and are not being removed, the oldest first."""
        pods = [self._informer.objects[key] for key in self._active[workload.namespace]]
        lookups = [(pod, self.workload_of(pod)) for pod in pods if pod.owner]
        own = [pod for pod, lookup in lookups if await lookup == workload]
        return [pod for pod in own if pod.uid not in self._taken]

    def take(self, pod: Pod) -> None:
        """Note that an act is removing the pod, so that the next act picks another."""
        self._taken.add(pod.uid)

    def workload_of(self, pod: Pod) -> asyncio.Future[Identity]:
        """Look up the topmost owner of a pod that has an owner."""
        assert pod.owner
        if (uid := pod.owner["uid"]) not in self._workloads:
            self._workloads[uid] = asyncio.get_running_loop().create_future()
            self._context.clock.spawn(self._look_up(pod.raw, self._workloads[uid]))
        return self._workloads[uid]

    def once_finished(self, key: str, then: Callable[[Pod], None]) -> None:
        if (pod := self._informer.objects.get(key)) and pod.finished:
            then(pod)
        elif pod:
            self._on_finish[key] = then

    def once_gone(self, key: str, then: Callable[[], None]) -> None:
        if key in self._informer.objects:
            self._on_gone[key] = then
        else:
            then()

    async def _look_up(self, obj: Obj, found: asyncio.Future[Identity]) -> None:
        top = identity_of(obj)
        for _ in range(_DEEPEST_OWNER):
            if not ((reference := controller_of(obj)) and (owner := owner_of(obj))):
                break
            top, kind = owner, kind_of(reference["apiVersion"], owner.kind, self._kinds)
            reply = kind and await self._context.client.send(Request("get", kind.resource, owner.namespace, owner.name))
            if not (reply and reply.ok):
                break
            obj = reply.body
        found.set_result(top)

    def _changed(self, old: Pod | None, new: Pod | None) -> None:
        if new and not (new.finished or new.terminating):
            self._active[new.namespace][new.key] = None
            if old is None and new.namespace in self._namespaces and RECORDED_AS not in new.annotations:
                self._deal(new)
            return
        pod = new or old
        assert pod
        self._active[pod.namespace].pop(pod.key, None)
        self._taken.discard(pod.uid)
        if (new is None or new.finished) and (on_finish := self._on_finish.pop(pod.key, None)) and new:
            on_finish(new)
        if new is None and (on_gone := self._on_gone.pop(pod.key, None)):
            on_gone()

    def _deal(self, pod: Pod) -> None:
        if not ((owner := owner_of(pod.raw)) and has_controller(pod)):
            return
        if (owner, "") in self._runs:
            self._annotate(pod, (owner, ""))
        else:
            self._context.clock.spawn(self._deal_by_workload(pod, owner.kind))

    async def _deal_by_workload(self, pod: Pod, kind: str) -> None:
        workload = await self.workload_of(pod)
        if key := next((key for key in ((workload, kind), (workload, "")) if key in self._runs), None):
            self._annotate(pod, key)

    def _annotate(self, pod: Pod, key: RunsKey) -> None:
        name = checkpoint_name("runs", f"{key[0]}/{key[1]}")
        index = self._dealt.get(key) or self._checkpoints.get(name).get("dealt", 0)
        self._dealt[key] = index + 1
        if run := self._runs[key].of_pod(index):
            changes = {"metadata": {"annotations": run.annotations(pod.raw["spec"])}}
            send_once(self._context.client, requests.patch(PODS, pod.raw, changes))
            self._checkpoints.save(name, dealt=index + 1)
