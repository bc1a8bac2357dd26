"""What a kubelet's parts may ask of it."""

from typing import TYPE_CHECKING, Protocol

from apiserver.model.core.node import Node
from kubelet.config import KubeletConfig
from kubelet.link import Link

if TYPE_CHECKING:
    from kubelet.pods.images import Images
    from kubelet.pods.worker import PodWorker


class Host(Protocol):
    link: Link
    config: KubeletConfig
    workers: dict[str, "PodWorker"]  # the admitted pods that have not ended, by UID

    @property
    def node(self) -> Node: ...

    @property
    def unsafe_sysctls(self) -> tuple[str, ...]:
        """The names and patterns that it allows beside the safe ones."""

    @property
    def images(self) -> "Images": ...

    def pod_changed(self, worker: "PodWorker") -> None:
        """A container has started or stopped, or wants or may have something else."""

    def catch_up(self) -> None:
        """Work out every container's use as of now, which may kill some."""

    def pod_ended(self, worker: "PodWorker") -> None: ...

    def track(self, worker: "PodWorker") -> None:
        """Call before a plain pod does what its status cannot show the recorder."""
