"""Cordons and empties nodes, as `kubectl drain --ignore-daemonsets --delete-emptydir-data --force` does."""

import asyncio
import re
from collections.abc import Container
from math import ceil

from apiserver.client.context import Context
from apiserver.client.rate_limit import TokenBucket
from apiserver.model import requests
from apiserver.model.core.pod import Pod, is_daemon, is_mirror
from apiserver.model.emulation.control_plane import RateLimit
from apiserver.model.kinds import DISRUPTION_BUDGETS, NODES, PODS
from apiserver.model.objects import EMPTY, Obj, object_key
from apiserver.model.requests import Reply, Request
from apiserver.model.samples import Blocked, Evicted
from emulator.scenario.play.drains.view import ClusterView

RETRY_SECONDS = 5.0  # kubectl's pause after a refused eviction
KUBECTL_LIMIT = RateLimit(5, 10)  # client-go's default, which kubectl keeps

_BUDGET_IN_MESSAGE = re.compile(r"The disruption budget (\S+) ")


class Drainer:
    """Drains nodes for one step of the timeline. `number` names the step to the recorder."""

    def __init__(self, context: Context, view: ClusterView, number: int, timeout: float | None) -> None:
        self._context, self._view, self._number, self._timeout = context, view, number, timeout
        self._blocked: dict[str, str] = {}  # by pod, the budget that refuses its eviction

    async def drain(self, name: str) -> str | None:
        """Cordon the node, evict its pods, and wait until they are gone. Return why that failed, or None."""
        return await self.cordon(name) or await self.empty(name)

    async def cordon(self, name: str) -> str | None:
        """Wait until the view shows the node as unschedulable, so that it also shows the pods bound before."""
        nodes, before = self._view.nodes, self._view.nodes.get(name)
        if before is None or _is_cordoned(before):
            return None
        reply = await self._context.client.send(Request("patch", NODES, "", name, {"spec": {"unschedulable": True}}))
        if reply.ok:
            version = _version(reply.body)
            await self._view.until(lambda: name not in nodes or _version(nodes[name]) >= version, (NODES, name))
        return None if reply.ok or reply.code == 404 else f"cannot cordon it: {reply.body['message']}"

    async def empty(self, name: str, spared: Container[str] = ()) -> str | None:
        """Evict the node's pods but those whose UIDs are `spared`, and wait until they are gone.

        Return why the node could not be emptied, or None.
        """
        clock, bucket = self._context.clock, TokenBucket(self._context.clock, KUBECTL_LIMIT)
        meant = (pod for pod in self._view.pods_on[name].values() if pod.uid not in spared)
        pods = sorted(filter(_is_evicted_by_drain, meant), key=lambda pod: pod.key)
        errors: list[str] = []
        if not (tasks := [clock.spawn(self._remove(pod, bucket, errors)) for pod in pods]):
            return None
        timer = clock.call_later(self._timeout, lambda: [task.cancel() for task in tasks]) if self._timeout else None
        await asyncio.wait(tasks)
        if timer:
            timer.cancel()
        for pod, task in zip(pods, tasks, strict=True):
            if task.cancelled():
                errors.append(f"timed out waiting for {pod.key}")
                self._note_blocker(pod, "")
        return errors[0] if errors else None

    async def _remove(self, pod: Pod, bucket: TokenBucket, errors: list[str]) -> None:
        error = await self._evict(pod, bucket)
        self._note_blocker(pod, "")
        if error:
            errors.append(f"cannot evict {pod.key}: {error}")
        else:
            await self._view.until(lambda: not self._view.latest(pod), (PODS, pod.key))

    async def _evict(self, pod: Pod, bucket: TokenBucket) -> str | None:
        """Ask for the pod's eviction until it is granted or the pod is gone. Return any lasting error."""
        context, view = self._context, self._view
        while seen := view.latest(pod):
            await bucket.wait()
            asked_at = view.budgets_version
            reply = await context.client.send(requests.evict(pod.raw))
            if reply.ok and not (seen.finished or seen.terminating):
                context.log("evicted %s from %s", pod.key, pod.node)
                context.client.record(Evicted(self._number, pod.key, pod.owner is not None))
            if reply.ok or reply.code in (404, 409):
                break
            if reply.code == 429:
                await self._pause_after(reply, seen, asked_at)
            elif _cause(reply, "NamespaceTerminating"):  # the namespace's controller will delete the pod
                break
            else:
                return str(reply.body["message"])
        return None

    async def _pause_after(self, refusal: Reply, pod: Pod, asked_at: int) -> None:
        """Wait for the first of kubectl's retries that could get another answer.

        A budget refuses again until it or the pod has changed, so the retries before that are not sent.
        """
        clock, view, refused = self._context.clock, self._view, self._context.clock.now()
        pause = (refusal.body.get("details") or EMPTY).get("retryAfterSeconds") or RETRY_SECONDS
        if named := _BUDGET_IN_MESSAGE.match(_cause(refusal, "DisruptionBudget").get("message", "")):
            self._note_blocker(pod, key := object_key(pod.namespace, named[1]))
            await view.until(
                lambda: (
                    view.latest(pod) is not pod or key not in view.budgets or _version(view.budgets[key]) > asked_at
                ),
                (PODS, pod.key),
                (DISRUPTION_BUDGETS, key),
            )
        await clock.sleep_until(refused + pause * max(1, ceil((clock.now() - refused) / pause)))

    def _note_blocker(self, pod: Pod, budget: str) -> None:
        """Tell the recorder which budget refuses the pod's eviction, if that has changed. Empty stands for none."""
        if budget != self._blocked.pop(pod.uid, ""):
            self._context.client.record(Blocked(self._number, pod.key, budget, self._context.clock.now()))
            if budget:
                self._context.log("the budget %s refuses the eviction of %s", budget, pod.key)
        if budget:
            self._blocked[pod.uid] = budget


def _is_evicted_by_drain(pod: Pod) -> bool:
    return not is_daemon(pod) or (pod.finished and not is_mirror(pod))


def _is_cordoned(node: Obj) -> bool:
    return bool((node.get("spec") or EMPTY).get("unschedulable"))


def _version(obj: Obj) -> int:
    return int(obj["metadata"]["resourceVersion"])


def _cause(reply: Reply, reason: str) -> Obj:
    causes = (reply.body.get("details") or EMPTY).get("causes") or ()
    return next((cause for cause in causes if cause.get("reason") == reason), EMPTY)
