"""What admission, eviction, resizing and the kernel model may ask of their kubelet."""

from typing import Protocol

from apiserver.model.core.node import Node
from kubelet.pods.worker import PodWorker, WorkerHost


class Host(WorkerHost, Protocol):
    """A kubelet, as the parts that look at all its pods see it."""

    workers: dict[str, PodWorker]  # the admitted pods that have not ended, by UID

    @property
    def node(self) -> Node: ...

    @property
    def unsafe_sysctls(self) -> tuple[str, ...]:
        """The sysctl names and patterns that the kubelet allows in addition to the safe ones."""
