"""A node's container images, and their pulls."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from apiserver.client.clocks.clock import Timer
from apiserver.model import requests
from apiserver.model.core.node import Node
from apiserver.model.kinds import NODES
from apiserver.model.objects import EMPTY, Obj
from apiserver.model.values.duration import MAX_SECONDS
from kubelet.config import KubeletConfig
from kubelet.formats import go_duration
from kubelet.link import Link

STATUS_PERIOD_SECONDS = 10.0
MAX_LISTED = 50  # nodeStatusMaxImages


class ImageHost(Protocol):
    """What image pulls need of their kubelet."""

    link: Link
    config: KubeletConfig

    @property
    def node(self) -> Node: ...


@dataclass(slots=True)
class _Pull:
    size: int
    requested_at: float
    waiters: dict[str, tuple[Obj, Callable[[], None]]]  # by the pod's UID


def full_name(image: str) -> str:
    return image if ":" in image.rpartition("/")[2] else f"{image}:latest"


class Images:
    """Pulls a node's images, and lists them in the node's status. An image of unknown size takes no time to pull."""

    def __init__(self, host: ImageHost) -> None:
        self._host = host
        self._pulled: dict[str, int] = {}
        self._pulls: dict[str, _Pull] = {}
        self._queue: deque[str] = deque()
        self._listing: Timer | None = None

    def is_present(self, image: str, size: int, pod: Obj, then: Callable[[], None]) -> bool:
        """Return whether the node has the image. If not, pull the image and call `then` when the pull ends."""
        name, clock = full_name(image), self._host.link.context.clock
        if name in self._pulled or name in self._listed_names():
            return True
        if not size and name not in self._pulls:
            self._pulled[name] = 0
            self._listing = self._listing or clock.call_later(STATUS_PERIOD_SECONDS, self.post, background=True)
            return True
        if name not in self._pulls:
            self._pulls[name] = _Pull(size, clock.now(), {})
            self._queue.append(name)
            self._start_pulls()
        waiters = self._pulls[name].waiters
        if pod["metadata"]["uid"] not in waiters:
            waiters[pod["metadata"]["uid"]] = pod, then
            self._host.link.event(pod, "Normal", "Pulling", f'Pulling image "{image}"')
        return False

    def post(self) -> None:
        """Add the newly pulled images to the node's status."""
        self._listing, listed = None, self._listed()
        known = self._listed_names()
        new: list[Obj] = [
            {"names": [name], "sizeBytes": size} if size else {"names": [name]}
            for name, size in self._pulled.items()
            if name not in known
        ]
        if new:
            images = sorted([*listed, *new], key=lambda each: -(each.get("sizeBytes") or 0))[:MAX_LISTED]
            self._host.link.send(requests.patch_status(NODES, self._host.node.raw, {"images": images}, "kubelet"))

    def _listed(self) -> list[Obj]:
        return (self._host.node.raw.get("status") or EMPTY).get("images") or []

    def _listed_names(self) -> list[str]:
        return [name for each in self._listed() for name in each.get("names") or ()]

    def _start_pulls(self) -> None:
        config, clock = self._host.config, self._host.link.context.clock
        while self._queue and len(self._pulls) - len(self._queue) < (config.parallel_pulls or len(self._pulls)):
            name = self._queue.popleft()
            seconds = min(self._pulls[name].size / config.pull_rate, MAX_SECONDS)
            clock.call_later(seconds, self._finish, name, seconds)

    def _finish(self, name: str, seconds: float) -> None:
        pull, link = self._pulls.pop(name), self._host.link
        self._pulled[name] = pull.size
        link.context.log("%s pulled image %s", self._host.node.name, name)
        self.post()
        self._start_pulls()
        took, with_waiting = go_duration(seconds), go_duration(link.context.clock.now() - pull.requested_at)
        message = f'Successfully pulled image "{name}" in {took} ({with_waiting} including waiting). '
        for pod, then in pull.waiters.values():
            link.event(pod, "Normal", "Pulled", f"{message}Image size: {pull.size} bytes.")
            then()
