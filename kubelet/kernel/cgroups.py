"""The cgroup v2 settings that the kubelet derives from requests, limits and QoS class."""

from typing import NamedTuple

from apiserver.model.use import CpuTrouble, Use
from apiserver.model.values.curve import Line
from apiserver.model.values.quantity import Resources
from kubelet.config import Hardware, KubeletConfig
from kubelet.pods.spec import (
    BEST_EFFORT,
    BURSTABLE,
    GUARANTEED,
    NODE_CRITICAL_PRIORITY,
    SIDECAR,
    ContainerSpec,
    PodSpec,
)

PAGE_BYTES = 4096

_LEAST_QUOTA_SECONDS = 0.001


class MemorySettings(NamedTuple):
    """A container's memory.min, memory.high, memory.max and memory.swap.max, in bytes. None stands for `max`."""

    min: int
    high: int | None
    max: int | None
    swap_max: int


def pod_path(uid: str, qos: str) -> str:
    return f"/kubepods/pod{uid}" if qos == GUARANTEED else f"/kubepods/{qos.lower()}/pod{uid}"


def cpu_weight(millicores: int) -> int:
    shares = min(max(millicores * 1024 // 1000, 2), 262144)
    return 1 + (shares - 2) * 9999 // 262142


def cpu_limit(limits: Resources, config: KubeletConfig) -> float | None:
    """Return the CFS quota divided by the period, in cores, or None if there is no quota."""
    if "cpu" not in limits or not config.cfs_quota:
        return None
    return max(limits["cpu"] / 1000, _LEAST_QUOTA_SECONDS / config.cfs_period)


def memory_settings(
    container: ContainerSpec, pod: PodSpec, config: KubeletConfig, hardware: Hardware
) -> MemorySettings:
    request, limit = container.requests.get("memory", 0), container.limits.get("memory")
    capacity, high, swap = hardware.capacity.get("memory"), None, 0
    if config.throttling_factor and capacity and request != limit:
        ceiling = limit or hardware.for_pods["memory"] - config.reserves * config.hard_margin("memory", capacity)
        high = int(request + config.throttling_factor * (ceiling - request)) // PAGE_BYTES * PAGE_BYTES
    if config.limited_swap and capacity and pod.qos == BURSTABLE and not pod.critical and request != limit:
        swap = request * hardware.capacity["swap"] // capacity
    protected = request if config.throttling_factor else 0
    return MemorySettings(protected, high if high and high > request else None, limit, swap)


def oom_score_adj(container: ContainerSpec, pod: PodSpec, hardware: Hardware) -> int:
    if pod.qos == GUARANTEED or pod.priority >= NODE_CRITICAL_PRIORITY:
        return -997
    if pod.qos == BEST_EFFORT:
        return 1000
    request = container.requests.get("memory", 0)
    if container.role is SIDECAR:  # a sidecar must not be killed before the containers that it serves
        request = max(request, min(each.requests.get("memory", 0) for each in pod.containers[pod.init_count :]))
    capacity = hardware.capacity.get("memory")
    return min(max(1000 - 1000 * request // capacity, 3), 999) if capacity else 999


def usual_use(container: ContainerSpec, config: KubeletConfig, suspended: bool = False) -> Use:
    """Return the use of a container that declares none, on a node with room. That use equals its request."""
    usual = container.usual
    cores = 0.0 if suspended else usual.get("cpu", 0) / 1000
    has_periods = cores and cpu_limit(container.limits, config)
    return Use(
        cpu=Line(cores),
        heap=Line(float(usual.get("memory", 0))),
        disk=Line(float(usual.get("ephemeral-storage", 0))),
        trouble=CpuTrouble(1 / config.cfs_period if has_periods else 0.0),
    )
