"""Emulates the koordlet of every node: samples what the node and its pods use, and reports it in a NodeMetric."""

from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from math import inf
from typing import NamedTuple

from apiserver.client.context import Context
from apiserver.model import requests
from apiserver.model.apis.koordinator.node_metric import AGGREGATIONS, NodeMetric, parse_node_metric
from apiserver.model.apis.koordinator.priority import priority_class
from apiserver.model.apis.quota_kinds import KOORDLET_METRICS, QUOTA_KINDS
from apiserver.model.core.node import Node
from apiserver.model.core.pod import Pod
from apiserver.model.objects import Obj, key_of
from apiserver.model.requests import Request
from apiserver.model.use import NODE_METRICS, POD_METRICS
from apiserver.model.values.quantity import Resources, add_resources, format_resources, parse_resources
from emulator.controllers.base.caches import Caches

SAMPLE_SECONDS = 15.0

_RESOURCES = ("cpu", "memory")


class _Sample(NamedTuple):
    time: float
    node: Resources
    pods: dict[str, Resources]  # by UID


def aggregate(samples: Sequence[Resources], type_: str) -> Resources:
    """Return the mean of the samples or a percentile, which is never interpolated."""
    columns = {name: sorted(each.get(name, 0) for each in samples) for name in _RESOURCES}
    if type_ == "avg":
        return {name: sum(values) // len(values) for name, values in columns.items()}
    rank = max(0, len(samples) * int(type_[1:]) // 100 - 1)
    return {name: values[rank] for name, values in columns.items()}


class Koordlets:
    """Also does the work of koord-manager, which makes a NodeMetric for each node and removes it with the node."""

    def __init__(self, context: Context, caches: Caches) -> None:
        self._context, self._clock, self._caches = context, context.clock, caches
        self._metrics = caches.watch(KOORDLET_METRICS)
        self._samples: dict[str, deque[_Sample]] = defaultdict(deque)  # by node, oldest first
        self._reported: dict[str, tuple[float, NodeMetric]] = {}  # by node: when, and with which settings
        self._last_pod_change = -inf
        caches.node_handlers.append(self._node_changed)
        caches.pod_handlers.append(self._pod_changed)
        self._clock.spawn(self._run())

    async def _run(self) -> None:
        await self._caches.synced.wait()
        while True:
            await self._sample()
            await self._clock.sleep(SAMPLE_SECONDS, background=True)

    async def _sample(self) -> None:
        client = self._context.client
        nodes, pods = [await client.send(Request("list", each)) for each in (NODE_METRICS, POD_METRICS)]
        if not (nodes.ok and pods.ok):
            return
        by_node: dict[str, dict[str, Resources]] = defaultdict(dict)
        for item in pods.body["items"]:
            if pod := self._caches.pods.get(key_of(item)):
                by_node[pod.node][pod.uid] = _total(parse_resources(each["usage"]) for each in item["containers"])
        now = self._clock.now()
        for item in nodes.body["items"]:
            name = item["metadata"]["name"]
            self._samples[name].append(_Sample(now, parse_resources(item["usage"]), by_node[name]))
            last = self._reported.get(name)
            if last is None or now - last[0] > last[1].policy.report_interval_seconds - SAMPLE_SECONDS / 2:
                self._report(name, now)
        self._outlast_stale_reports(now)

    def _report(self, node: str, now: float) -> None:
        stored, samples = self._metrics.get(node), self._samples[node]
        settings = parse_node_metric({"spec": stored and stored.get("spec")})
        self._reported[node] = now, settings
        while samples[0].time <= now - _longest_window(settings):
            samples.popleft()
        status = self._status(node, settings, now)
        if stored:
            request = requests.patch_status(KOORDLET_METRICS, stored, status, "koordlet")
        else:
            kind = QUOTA_KINDS[KOORDLET_METRICS]
            new = {"apiVersion": kind.api_version, "kind": kind.name, "metadata": {"name": node}, "spec": {}}
            request = requests.create(KOORDLET_METRICS, new | {"status": status})
        self._context.client.submit(request, lambda _: None)  # the next report makes up for one that is refused

    def _status(self, node: str, settings: NodeMetric, now: float) -> Obj:
        def last(seconds: float) -> list[_Sample]:
            return [each for each in self._samples[node] if each.time > now - seconds or each.time == now]

        recent = last(settings.policy.aggregate_duration_seconds)
        pods = [
            {"name": pod.name, "namespace": pod.namespace, "priority": priority_class(pod), "podUsage": _usage(seen)}
            for pod in self._caches.pods_on(node)
            if not pod.finished and (seen := [each.pods[pod.uid] for each in recent if pod.uid in each.pods])
        ]
        of_pods = [_total(each.pods.values()) for each in recent]
        system = [
            {name: max(0, each.node[name] - theirs.get(name, 0)) for name in _RESOURCES}
            for each, theirs in zip(recent, of_pods, strict=True)
        ]
        windows = {text: [each.node for each in last(seconds)] for text, seconds in settings.windows.items()}
        of_node = {
            "nodeUsage": _usage([each.node for each in recent]),
            "systemUsage": _usage(system),
            "aggregatedNodeUsages": [
                {"duration": text, "usage": {type_: _usage(samples, type_) for type_ in AGGREGATIONS}}
                for text, samples in windows.items()
            ],
        }
        return {"updateTime": self._clock.timestamp(), "nodeMetric": of_node, "podsMetric": pods}

    def _outlast_stale_reports(self, now: float) -> None:
        """Keep a run going while pods wait and the reports still show the load of pods that have changed since."""
        memory = max(
            (_longest_window(each) + each.policy.report_interval_seconds for _, each in self._reported.values()),
            default=0,
        )
        if now - self._last_pod_change < memory and any(not pod.node for pod in self._caches.pods.values()):
            self._clock.call_later(SAMPLE_SECONDS + 1, lambda: None)

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if not (old and new and old.phase == new.phase):
            self._last_pod_change = self._clock.now()

    def _node_changed(self, old: Node | None, new: Node | None) -> None:
        if old and not new:
            self._samples.pop(old.name, None)
            self._reported.pop(old.name, None)
            if stored := self._metrics.get(old.name):
                self._context.client.submit(requests.delete(KOORDLET_METRICS, stored))


def _longest_window(settings: NodeMetric) -> float:
    return max(settings.policy.aggregate_duration_seconds, *settings.windows.values(), SAMPLE_SECONDS)


def _total(parts: Iterable[Resources]) -> Resources:
    total: Resources = {}
    for part in parts:
        add_resources(total, part)
    return total


def _usage(samples: Sequence[Resources], type_: str = "avg") -> Obj:
    return {"resources": format_resources(aggregate(samples, type_))}
