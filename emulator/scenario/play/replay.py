"""Repeats the acts of a recording at their times."""

from bisect import bisect_right
from functools import partial
from itertools import count
from math import inf

from msgspec.structs import replace

from apiserver.client.context import Context
from apiserver.model import requests
from apiserver.model.core.pod import Pod, is_daemon
from apiserver.model.kinds import NODES, PODS, Kinds
from apiserver.model.objects import Obj, object_key
from apiserver.model.requests import Reply, Request
from apiserver.model.samples import Draining, NotReplayed
from emulator.checkpoints import Checkpoints
from emulator.scenario.play.drains.drainer import RETRY_SECONDS, Drainer
from emulator.scenario.play.drains.view import ClusterView
from emulator.scenario.play.replayed_pods import ReplayedPods, has_controller
from emulator.spec.replay import RECORDED_AS, Act, CleanUp, Drain, Removal, Replay, Retaint, Write

_CHECKPOINT = "replay"


class ReplayPlayer:
    """Sends each act at its time, without waiting for the earlier ones. The checkpoint counts the acts begun."""

    def __init__(self, context: Context, replay: Replay, kinds: Kinds, checkpoints: Checkpoints, steps: int) -> None:
        """`steps` is the timeline's length. The replay's drains are numbered from there on."""
        self._view, self._drain_numbers = ClusterView(context), count(steps)
        self._context, self._acts, self._checkpoints = context, replay.acts, checkpoints
        self._pods = ReplayedPods(context, replay.runs, kinds, checkpoints)

    async def start(self) -> None:
        await self._pods.start()
        if any(isinstance(act, Drain) for act in self._acts):
            await self._view.start()
        begun = self._checkpoints.get(_CHECKPOINT).get("begun", 0)
        for act in self._acts[:begun]:  # these may have been waiting when the cluster was stopped
            if isinstance(act, CleanUp) or (isinstance(act, Drain) and (act.until or inf) > self._checkpoints.now()):
                self._begin(act)
        self._await_act(begun)

    def _await_act(self, index: int) -> None:
        if index < len(self._acts):
            due = max(0.0, self._checkpoints.on_clock(self._acts[index].at))
            self._context.clock.call_at(due, self._begin_due, index)

    def _begin_due(self, first: int) -> None:
        now = max(self._checkpoints.now(), self._acts[first].at)
        last = bisect_right(self._acts, now, first, key=lambda act: act.at)
        for act in self._acts[first:last]:
            self._begin(act)
        self._checkpoints.save(_CHECKPOINT, begun=last)
        self._await_act(last)

    def _begin(self, act: Act) -> None:
        spawn = self._context.clock.spawn
        match act:
            case Write():
                self._send(act, act.request)
            case CleanUp():
                self._pods.once_finished(object_key(act.namespace, act.name), partial(self._delete, act))
            case Retaint():
                spawn(self._retaint(act))
            case Drain():
                spawn(self._drain(act))
            case Removal():
                spawn(self._remove_one(act))

    def _send(self, act: Act, request: Request) -> None:
        self._context.client.submit(request, partial(self._answered, act, request))

    def _answered(self, act: Act, request: Request, reply: Reply) -> None:
        name = request.name or request.body["metadata"]["name"]
        if reply.ok:
            self._context.log("%s: %s %s/%s", act.place, request.verb, request.resource, name)
        elif (request.verb, reply.code) != ("create", 409):
            if reply.code != 404 or request.verb == "create":  # the replay's own controllers may have been first
                self._give_up(act, reply.body["message"])
        elif request.resource == PODS:  # an outside owner uses the name again, and its earlier pod is still stopping
            self._pods.once_gone(object_key(request.namespace, name), partial(self._send, act, request))
        else:
            self._send(
                act, Request("patch", request.resource, request.namespace, name, request.body, version=request.version)
            )

    def _give_up(self, act: Act, why: str) -> None:
        self._context.log("%s: not replayed: %s", act.place, why)
        self._context.client.record(NotReplayed(act.place, why))

    def _delete(self, act: Act, pod: Pod, grace: int | None = None) -> None:
        self._send(act, requests.delete(PODS, pod.raw, grace))

    async def _retaint(self, act: Retaint) -> None:
        client, changed = self._context.client, {_taint_key(taint) for taint in (*act.added, *act.removed)}
        while (reply := await client.send(Request("get", NODES, name=act.node))).ok:
            node = reply.body
            kept = [taint for taint in node["spec"].get("taints") or () if _taint_key(taint) not in changed]
            version = {"resourceVersion": node["metadata"]["resourceVersion"]}
            patch = requests.patch(NODES, node, {"metadata": version, "spec": {"taints": kept + act.added or None}})
            if (reply := await client.send(patch)).code != 409:
                self._answered(act, patch, reply)
                return

    async def _drain(self, act: Drain) -> None:
        context, pods = self._context, self._pods
        timeout = None if act.until is None else self._checkpoints.on_clock(act.until) - context.clock.now()
        spared = {
            pod.uid
            for pod in list(self._view.pods_on[act.node].values())
            if not has_controller(pod) or (act.spared and await pods.workload_of(pod) in act.spared)
        }
        if not act.evicts:
            for pod in self._view.pods_on[act.node].values():
                if not (pod.uid in spared or is_daemon(pod)):
                    self._delete(act, pod)
            return
        progress = Draining(next(self._drain_numbers), "replay", "drain", act.node, start=context.clock.now(), nodes=1)
        context.client.record(progress)
        drainer = Drainer(context, self._view, progress.number, timeout and max(timeout, RETRY_SECONDS))
        failure = await drainer.empty(act.node, spared)
        context.client.record(replace(progress, end=context.clock.now(), drained=int(not failure), failure=failure))

    async def _remove_one(self, act: Removal) -> None:
        """Remove the pod that is most like the recorded one: by its name, else by its node, else the oldest."""

        def likeness(pod: Pod) -> tuple[bool, ...]:
            return (
                pod.name == act.pod,
                pod.annotations.get(RECORDED_AS) == act.pod,
                pod.node == act.node,
                bool(pod.node),
            )

        pod = max(await self._pods.of_workload(act.workload), key=likeness, default=None)
        if pod is None:
            self._give_up(act, f"{act.workload} has no pod to remove")
            return
        self._pods.take(pod)
        if act.evicts:
            await self._evict(act, pod)
        else:
            self._delete(act, pod, act.grace)

    async def _evict(self, act: Act, pod: Pod) -> None:
        while (reply := await self._context.client.send(request := requests.evict(pod.raw))).code == 429:
            await self._context.clock.sleep(RETRY_SECONDS)
        if reply.code not in (404, 409):  # otherwise the pod has gone meanwhile
            self._answered(act, request, reply)


def _taint_key(taint: Obj) -> tuple[str, str]:
    return taint["key"], taint["effect"]
