"""What kubelets tell the recorder about real use. Each sample holds until the next, so none is periodic."""

import math

from msgspec import Struct

from apiserver.model.values.curve import ZERO, Line

# Resources to `get` and `list` through a Client. They are worked out on request, and never stored.
POD_METRICS = "pods.metrics.k8s.io"
NODE_METRICS = "nodes.metrics.k8s.io"

ACTIVE_CACHE_SHARE = 0.5  # the kernel keeps its active and inactive file lists about level


class CpuTrouble(Struct, frozen=True, array_like=True, gc=False):
    """A container's CPU throttling, stalls and bursts. Rates are per second."""

    periods: float = 0.0
    throttled_periods: float = 0.0
    throttled: float = 0.0  # the share of time
    stalled: float = 0.0  # the share of time in which some thread waits, throttled or not
    bursts: float = 0.0
    burst_times: tuple[Line, ...] = ()  # how long a burst takes; each value is equally likely


class Use(Struct, frozen=True, array_like=True, gc=False):
    """One container's resource use, in cores and bytes."""

    cpu: Line = ZERO
    heap: Line = ZERO  # the resident part only
    cache: Line = ZERO
    swap: Line = ZERO
    disk: Line = ZERO
    inodes: Line = ZERO
    trouble: CpuTrouble = CpuTrouble()
    memory_stalled: float = 0.0
    lasts: float = math.inf  # seconds, after which the lines are level

    @property
    def memory(self) -> Line:
        return self.heap + self.cache

    @property
    def working_set(self) -> Line:
        return self.heap + self.cache * ACTIVE_CACHE_SHARE


class ContainerUse(Struct, tag=True, array_like=True, gc=False):
    """A container's use from `time` on."""

    pod: str  # the pod's UID
    container: str
    time: float
    use: Use


class ContainerExit(Struct, tag=True, array_like=True, gc=False):
    """A container has exited, with this code and reason."""

    pod: str
    container: str
    time: float
    code: int
    reason: str


class PodReleased(Struct, tag=True, array_like=True, gc=False):
    """The kubelet will send no more samples about this pod."""

    pod: str


class NodeStall(Struct, tag=True, array_like=True, gc=False):
    """The shares of time in which a node's tasks stall, as in its pressure (PSI) files."""

    node: str
    time: float
    cpu: float
    memory: float
    memory_full: float


class Provisioning(Struct, tag=True, array_like=True, gc=False):
    """A machine is paid for, but is not a Node yet. A later sample with the same node and start replaces this one."""

    node: str
    labels: dict[str, str]
    annotations: dict[str, str]
    start: float
    until: float
    scale_up: str = ""  # the Cluster Autoscaler's, in the words of its Events about the pods that triggered it


UseSample = ContainerUse | ContainerExit | PodReleased | NodeStall | Provisioning
