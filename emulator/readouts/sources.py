"""The stored objects and the recorder's tracks, from which every readout is made."""

from collections.abc import Callable
from typing import NamedTuple

from apiserver.client.clocks.clock import Clock
from apiserver.model import errors
from apiserver.model.core.node import Node, parse_node
from apiserver.model.core.pod import Pod, parse_pod
from apiserver.model.emulation.node_fault import fault_of
from apiserver.model.input.fields import InputError
from apiserver.model.kinds import NODES, PODS
from apiserver.model.objects import EMPTY, Obj, condition_of, object_key
from apiserver.model.requests import Request
from apiserver.model.use import Use
from apiserver.registry.read.watch_cache import WatchCache
from emulator.measure.meters.resources.tracks import Counters
from emulator.measure.meters.resources.usage import UsageMeter
from emulator.measure.recorder import Recorder
from kubelet.config import DEFAULT_CONFIG, Hardware, KubeletConfig, config_of, hardware_of


class Reading(NamedTuple):
    """The use and the cgroup counters of one running container."""

    use: Use
    counters: Counters


class Sources:
    """The stored objects and the meters, as they stand at one request."""

    def __init__(self, recorder: Recorder, cache: WatchCache, clock: Clock) -> None:
        self.recorder, self.cache, self.clock = recorder, cache, clock
        self.usage = recorder.meter(UsageMeter)

    def pod(self, request: Request) -> Pod:
        if raw := self.cache.objects(PODS).get(object_key(request.namespace, request.name)):
            return parse_pod(raw)
        raise errors.not_found(PODS, request.name)

    def answers(self, node: str) -> bool:
        """Return whether the node's kubelet can be reached."""
        raw = self.cache.objects(NODES).get(node)
        if raw is None or (condition_of(raw, "Ready") or EMPTY).get("status") == "Unknown":
            return False
        try:
            return not fault_of(raw).outage
        except ValueError:  # the kubelet also ignores a fault that it cannot read
            return True

    def node(self, name: str) -> Node:
        """Return a node. Raise an API error if the node does not exist or its kubelet does not answer."""
        if name not in self.cache.objects(NODES):
            raise errors.not_found(NODES, name)
        if not self.answers(name):
            raise errors.unavailable(f"the kubelet of node {name} does not answer")
        return parse_node(self.cache.objects(NODES)[name])

    def node_of(self, pod: Pod) -> Node:
        if not pod.node:
            raise errors.bad_request(f"pod {pod.name} does not have a host assigned")
        return self.node(pod.node)

    def pods_by_node(self) -> dict[str, list[Pod]]:
        found: dict[str, list[Pod]] = {}
        for life in self.usage.unfinished.values():
            found.setdefault(life.pod.node, []).append(life.pod)
        return found

    def readings(self, uid: str) -> dict[str, Reading]:
        now, tracks = self.clock.now(), self.usage.tracks(uid)
        return {name: Reading(track.current(now), track.run(now)) for name, track in tracks.items() if track.use}


class Reader(NamedTuple):
    """Answers the reads of a resource or subresource that is computed and not stored."""

    resource: str
    subresource: str
    read: Callable[[Sources, Request], Obj]


def config_and_hardware(node: Node) -> tuple[KubeletConfig, Hardware]:
    try:
        config = config_of(node)
    except InputError:
        config = DEFAULT_CONFIG
    return config, hardware_of(node, config)


def kept_by_system(hardware: Hardware, resource: str) -> int:
    """Return what the system's daemons use, which is taken to be all the memory or disk that is reserved for them."""
    return hardware.capacity.get(resource, 0) - hardware.for_pods.get(resource, 0)
