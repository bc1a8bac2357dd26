"""What pod autoscalers see of their targets: the scale, the pods, and the pods' use."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import NamedTuple

from apiserver.client.context import Context
from apiserver.model import requests
from apiserver.model.core.node import Node
from apiserver.model.core.pod import Pod
from apiserver.model.emulation.named_metrics import METRIC_FEED
from apiserver.model.kinds import DEPLOYMENTS, JOBS, REPLICA_SETS, STATEFUL_SETS
from apiserver.model.objects import EMPTY, Labels, Obj, condition_of, merge_patch, object_key
from apiserver.model.requests import Reply, Request
from apiserver.model.values.curve import Line, total
from apiserver.model.values.selectors import Selector, label_selector, matches, parse_selector
from emulator.controllers.base.caches import Caches
from emulator.controllers.base.catalog import Catalog

_SELECTING = (DEPLOYMENTS, REPLICA_SETS, STATEFUL_SETS, "daemonsets.apps", JOBS)
Wake = Callable[[], None]


class NoTargetError(Exception):
    """An autoscaler's target cannot be read. The message is upstream's."""


class Scale(NamedTuple):
    """A target's scale subresource: the replicas that it wants and has, and its pods' selector."""

    resource: str
    obj: Obj
    wanted: int
    present: int
    selector: Selector


class Selection:
    """The pods that one selector matches, and the autoscalers that follow them."""

    def __init__(self) -> None:
        self.pods: dict[str, Pod] = {}  # by UID
        self.followers: dict[object, Wake] = {}


class Workloads:
    """The pod autoscalers' shared cache of targets, pods and metrics. It wakes each autoscaler when its own change."""

    def __init__(self, context: Context, caches: Caches, catalog: Catalog) -> None:
        self._context, self._caches, self._catalog = context, caches, catalog
        self.use: dict[str, dict[str, list[float]]] = {}  # by UID and container, as the feed gives it
        self.named: dict[str, dict[tuple[tuple[str, str], ...], Line | None]] = {}  # by name and labels
        self.partitions: dict[str, int] = {}  # by a metric's name; 0 if they are not known
        self.holds_until = math.inf  # the earliest time at which a metric's slope may change
        self.on_named: list[Callable[[str], None]] = []
        self._selections: dict[tuple[str, Selector], Selection] = {}
        self._by_label: dict[tuple[str, ...], list[tuple[Selector, Selection]]] = defaultdict(list)
        self._memberships: dict[str, list[Selection]] = {}
        self._aimed_at: dict[tuple[str, str], dict[object, Wake]] = defaultdict(dict)
        self._followed: dict[object, list[dict[object, Wake]]] = {}
        self._stale: dict[str, None] = {}
        self._turn, self._reading = 0, False
        caches.pod_handlers.append(self._pod_changed)
        caches.node_handlers.append(self._node_changed)
        catalog.watch_all(self._object_changed)

    async def scale(self, namespace: str, reference: Obj, follower: object, wake: Wake, scalable: bool = True) -> Scale:
        """Return the target's scale, and wake the follower whenever the target changes from now on."""
        self.forget(follower)
        kind, key = (
            self._catalog.kind_of({"apiVersion": "apps/v1"} | reference),
            object_key(namespace, reference["name"]),
        )
        if kind is None or not ("scale" in kind.subresources or (not scalable and kind.resource in _SELECTING)):
            raise NoTargetError(f'no matches for kind "{reference["kind"]}" with a scale subresource')
        self._follow(self._aimed_at[kind.resource, key], follower, wake)
        if (obj := self._caches.raw(kind.resource, key)) is None:
            raise NoTargetError(f'{kind.plural}/scale.{kind.group} "{reference["name"]}" not found')
        scale = obj
        if kind.resource in _SELECTING:
            selector = label_selector(obj["spec"].get("selector"))
        else:
            reply = await self._context.client.send(
                Request("get", kind.resource, namespace, reference["name"], None, "scale")
            )
            try:
                selector = parse_selector(str((scale := reply.body)["status"].get("selector", "")) if reply.ok else "")
            except ValueError:
                selector = ()
            if not reply.ok or not isinstance(scale["spec"].get("replicas", 0), int):
                raise NoTargetError(reply.body.get("message", "its replicas are not a number"))
        present = (scale.get("status") or EMPTY).get("replicas", 0)
        return Scale(kind.resource, obj, scale["spec"].get("replicas", 0), present, selector)

    async def resize(self, scale: Scale, replicas: int) -> Reply:
        change = requests.patch(scale.resource, scale.obj, {"spec": {"replicas": replicas}}, "scale")
        return await self._context.client.send(change)

    def select(self, namespace: str, selector: Selector, follower: object, wake: Wake) -> Selection:
        """Return the selector's pods, and wake the follower whenever one of them or its use changes."""
        selection = self._selections.get((namespace, selector))
        if selection is None:
            selection = self._selections[namespace, selector] = Selection()
            label = next(((r.key, *r.values) for r in selector if r.operator == "In" and len(r.values) == 1), ())
            self._by_label[namespace, *label].append((selector, selection))
            for pod in self._caches.pods.values():
                if pod.namespace == namespace and matches(selector, pod.labels):
                    selection.pods[pod.uid], self._stale[pod.uid] = pod, None
                    self._memberships.setdefault(pod.uid, []).append(selection)
        self._follow(selection.followers, follower, wake)
        return selection

    def forget(self, follower: object) -> None:
        for followers in self._followed.pop(follower, ()):
            followers.pop(follower, None)

    @property
    def is_stale(self) -> bool:
        return bool(self._stale)

    async def refresh(self) -> None:
        """Read the metrics that have changed. Autoscalers that ask at the same instant share one request."""
        if self._reading:
            while self._reading:
                await self._context.clock.sleep(0.002)
            return
        asked, self._stale, self._reading = list(self._stale), {}, True
        reply = await self._context.client.send(Request("list", METRIC_FEED, body={"turn": self._turn, "pods": asked}))
        if reply.ok and not reply.body["turn"]:
            reply = await self._context.client.send(
                Request("list", METRIC_FEED, body={"turn": 0, "pods": list(self._memberships)})
            )
        self._reading = False
        if not reply.ok:
            self._turn = -1
            return
        self._turn, self.holds_until = reply.body["turn"], reply.body["until"] or math.inf
        for uid, lines in reply.body["pods"].items():
            if uid in self._memberships and self.use.get(uid) != lines:
                self.use[uid] = lines
                self._wake_followers(uid)
        for name, labels, value, slope, partitions in reply.body["named"]:
            self.partitions[name] = partitions
            self._publish(name, None if value is None else Line(value, slope), labels)

    def read(self, name: str, selector: Selector = ()) -> Line | None:
        """Return the sum of the series that the selector matches. A series without labels matches every selector.

        The line is from time 0. There is none if no series matches, or if one that does has an outage.
        """
        series = self.named.get(name, {}).items()
        lines = [line for labels, line in series if not labels or matches(selector, dict(labels))]
        return total(filter(None, lines)) if lines and all(lines) else None

    def _publish(self, name: str, line: Line | None, labels: Labels) -> None:
        series, key = self.named.setdefault(name, {}), tuple(labels.items())
        before, series[key] = series.get(key), line
        is_same = before and line and before.slope == line.slope and math.isclose(before.value, line.value)
        if (before or line) and not is_same:
            for handler in self.on_named:
                handler(name)

    def _follow(self, followers: dict[object, Wake], follower: object, wake: Wake) -> None:
        followers[follower] = wake
        self._followed.setdefault(follower, []).append(followers)

    def _wake_followers(self, uid: str) -> None:
        for selection in self._memberships.get(uid, ()):
            for wake in selection.followers.values():
                wake()

    def _object_changed(self, resource: str, old: Obj | None, new: Obj | None) -> None:
        metadata = (new or old or EMPTY)["metadata"]
        for wake in self._aimed_at.get(
            (resource, object_key(metadata.get("namespace", ""), metadata["name"])), {}
        ).values():
            wake()

    def _node_changed(self, old: Node | None, new: Node | None) -> None:
        if old and (not new or old.annotations != new.annotations or old.taints != new.taints):
            for pod in self._caches.pods_on(old.name):
                self._pod_changed(pod, pod)

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if old and (new is None or old.labels != new.labels):
            self._wake_followers(old.uid)
            self.use.pop(old.uid, None)
            for selection in self._memberships.pop(old.uid, ()):
                del selection.pods[old.uid]
                self._stale[old.uid] = None
        if new is None:
            return
        if old is None or old.labels != new.labels:
            candidates = (
                each for label in ((), *new.labels.items()) for each in self._by_label.get((new.namespace, *label), ())
            )
            if found := [selection for selector, selection in candidates if matches(selector, new.labels)]:
                self._memberships[new.uid] = found
        for selection in self._memberships.get(new.uid, ()):
            selection.pods[new.uid], self._stale[new.uid] = new, None
        self._wake_followers(new.uid)


def set_status(
    context: Context, resource: str, obj: Obj, status: Obj, conditions: Mapping[str, tuple[bool | str, str, str]]
) -> None:
    """Patch the status, if that changes it. Each condition is given as whether it holds, a reason and a message."""
    before = obj.get("status") if isinstance(obj.get("status"), dict) else {}
    listed = []
    for type_, (holds, reason, message) in conditions.items():
        was = condition_of(obj, type_) or EMPTY
        since = was.get("lastTransitionTime") if was.get("status") == str(holds) else None
        told = {"reason": reason, "message": message} if message else {"reason": reason}
        listed.append(
            {"type": type_, "status": str(holds), "lastTransitionTime": since or context.clock.timestamp(), **told}
        )
    status = {**status, "conditions": listed}
    if merge_patch(before, status) != before:
        request = requests.patch_status(resource, obj, status)
        request.quiet = True
        context.client.submit(request, lambda _: None)
