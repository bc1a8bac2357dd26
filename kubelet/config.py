"""The KubeletConfiguration fields that have an effect, and the hardware that they apply to."""

import json
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from apiserver.model.core.node import DEFAULT_MAX_PODS, Node
from apiserver.model.input.fields import Field, InputError, parse_number, parse_stated_amount
from apiserver.model.objects import EMPTY
from apiserver.model.values.quantity import Resources, add_resources, parse_resources
from kubelet.sysctls import parse_pattern

CONFIG_ANNOTATION = "schedlab/kubelet"  # on a Node: the fields, as JSON

CFS_PERIOD_SECONDS = 0.1
BYTES_PER_INODE = 16384  # ext4's default

# One filesystem holds everything, so imagefs and nodefs are the same.
SIGNALS = {
    "memory.available": "memory",
    "nodefs.available": "ephemeral-storage",
    "imagefs.available": "ephemeral-storage",
    "nodefs.inodesFree": "inodes",
    "imagefs.inodesFree": "inodes",
}
IDLE_SIGNALS = ("pid.available", "containerfs.available", "containerfs.inodesFree", "allocatableMemory.available")
EFFECTIVE_FIELDS = (
    *("maxPods", "podsPerCore", "kubeReserved", "systemReserved", "mergeDefaultEvictionSettings"),
    *("evictionHard", "evictionSoft", "evictionSoftGracePeriod", "evictionMinimumReclaim"),
    *("evictionMaxPodGracePeriod", "evictionPressureTransitionPeriod", "cpuCFSQuota", "cpuCFSQuotaPeriod"),
    *("featureGates", "memoryThrottlingFactor", "memorySwap", "crashLoopBackOff"),
    *("serializeImagePulls", "maxParallelImagePulls", "imagePullRate"),
    *("allowedUnsafeSysctls", "appArmor", "reservedSystemCPUs"),
)
EFFECTIVE_GATES = ("MemoryQoS", "PodLevelResources")


class Margin(NamedTuple):
    """An amount, or a share of capacity."""

    amount: int = 0
    share: float = 0.0

    def of(self, capacity: float) -> int:
        return self.amount or int(capacity * self.share)


class Threshold(NamedTuple):
    """An eviction threshold: the least that must stay available of a signal's resource."""

    signal: str
    margin: Margin
    grace: float | None = None  # None for a hard threshold
    minimum_reclaim: Margin = Margin()

    @property
    def resource(self) -> str:
        return SIGNALS[self.signal]


_DEFAULT_HARD = {
    "memory.available": Margin(100 * 2**20),
    "nodefs.available": Margin(share=0.1),
    "imagefs.available": Margin(share=0.15),
    "nodefs.inodesFree": Margin(share=0.05),
    "imagefs.inodesFree": Margin(share=0.05),
}


@dataclass(frozen=True, slots=True)
class KubeletConfig:
    """One kubelet's parsed settings. The defaults are upstream's."""

    reserved: Resources = field(default_factory=dict)
    reserves: bool = False  # whether reservations or hard thresholds are set; if not, all capacity is allocatable
    max_pods: int | None = None
    pods_per_core: int = 0
    thresholds: tuple[Threshold, ...] = tuple(Threshold(*each) for each in _DEFAULT_HARD.items())
    max_pod_grace: int = 0
    transition_period: float = 300.0
    cfs_quota: bool = True
    cfs_period: float = CFS_PERIOD_SECONDS
    throttling_factor: float | None = None  # None without MemoryQoS
    limited_swap: bool = False
    max_backoff: float = 300.0
    parallel_pulls: int | None = 1
    pull_rate: int = 50 * 2**20  # bytes a second
    unsafe_sysctls: tuple[str, ...] | None = None  # None if the configuration does not say
    app_armor: bool = True
    pod_level_resources: bool = True

    def hard_margin(self, resource: str, capacity: int) -> int:
        """Return the amount that the hard eviction threshold keeps out of allocatable."""
        signal = {"memory": "memory.available", "ephemeral-storage": "nodefs.available"}.get(resource)
        return sum(each.margin.of(capacity) for each in self.thresholds if each.signal == signal and each.grace is None)

    def pod_capacity(self, capacity: Resources) -> int:
        most = self.max_pods or capacity.get("pods", DEFAULT_MAX_PODS)
        return min(most, self.pods_per_core * (capacity.get("cpu", 0) // 1000)) if self.pods_per_core else most

    def allocatable(self, capacity: Resources) -> Resources:
        if not self.reserves:
            return capacity
        return {
            name: amount - self.reserved.get(name, 0) - self.hard_margin(name, amount)
            for name, amount in capacity.items()
        }


DEFAULT_CONFIG = KubeletConfig()


class Hardware(NamedTuple):
    """A node's resources. A resource that the node does not state is unlimited."""

    capacity: Resources  # with `inodes` and `swap`
    for_pods: Resources  # capacity less what the system's daemons keep; the `kubepods` cgroup's size


def hardware_of(node: Node, config: KubeletConfig) -> Hardware:
    status = node.raw.get("status") or EMPTY
    capacity = node.allocatable | parse_resources(status.get("capacity"))
    for_pods = {
        name: min(amount, node.allocatable.get(name, amount) + config.hard_margin(name, amount))
        for name, amount in capacity.items()
    }
    if "ephemeral-storage" in capacity:
        capacity["inodes"] = for_pods["inodes"] = capacity["ephemeral-storage"] // BYTES_PER_INODE
    swap = ((status.get("nodeInfo") or EMPTY).get("swap") or EMPTY).get("capacity")
    return Hardware(capacity | {"swap": swap if type(swap) is int else 0}, for_pods)


def config_of(node: Node) -> KubeletConfig:
    """Return the settings in the node's annotation, or the defaults. Raise InputError if they are invalid."""
    text = (node.raw["metadata"].get("annotations") or EMPTY).get(CONFIG_ANNOTATION)
    return _parse_annotation(text) if text else DEFAULT_CONFIG


def read_config(fields: Field) -> KubeletConfig:
    reserved: Resources = {}
    for key in ("kubeReserved", "systemReserved"):
        amounts = fields[key].only("cpu", "memory", "ephemeral-storage", "pid").items()
        add_resources(reserved, {name: amount.amount(name) for name, amount in amounts})
    if cpus := fields["reservedSystemCPUs"].read(_cpu_count, 0):
        reserved["cpu"] = cpus * 1000  # overrides the CPU of kubeReserved and systemReserved
    sysctls = fields["allowedUnsafeSysctls"]
    default, swap = DEFAULT_CONFIG, fields["memorySwap"].only("swapBehavior")["swapBehavior"]
    backoff = fields["crashLoopBackOff"].only("maxContainerRestartPeriod")["maxContainerRestartPeriod"]
    factor = _between(fields["memoryThrottlingFactor"], fields["memoryThrottlingFactor"].number(0.9), 0.001, 1)
    period = fields["cpuCFSQuotaPeriod"]
    return KubeletConfig(
        reserved=reserved,
        reserves=bool(reserved or fields["evictionHard"].value),
        max_pods=fields["maxPods"].integer(0) or None,
        pods_per_core=fields["podsPerCore"].integer(0),
        thresholds=_thresholds(fields),
        max_pod_grace=fields["evictionMaxPodGracePeriod"].integer(0),
        transition_period=fields["evictionPressureTransitionPeriod"].duration(0.0) or default.transition_period,
        cfs_quota=fields["cpuCFSQuota"].flag(True),
        cfs_period=round(_between(period, period.duration(default.cfs_period), 0.001, 1, "s"), 3),
        throttling_factor=factor if fields["featureGates"]["MemoryQoS"].flag() else None,
        limited_swap=swap.choice(("NoSwap", "LimitedSwap"), "NoSwap") == "LimitedSwap",
        max_backoff=_between(backoff, backoff.duration(default.max_backoff), 1, 300, "s"),
        parallel_pulls=_parallel_pulls(fields),
        pull_rate=fields["imagePullRate"].read(_rate, default.pull_rate),
        unsafe_sysctls=tuple(each.read(parse_pattern) for each in sysctls.entries()) if sysctls.given else None,
        app_armor=fields["appArmor"].flag(True),
        pod_level_resources=fields["featureGates"]["PodLevelResources"].flag(True),
    )


@lru_cache(maxsize=256)
def _parse_annotation(text: str) -> KubeletConfig:
    try:
        return read_config(Field.of(json.loads(text), CONFIG_ANNOTATION))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{CONFIG_ANNOTATION}: is not JSON: {error}") from None


def _thresholds(fields: Field) -> tuple[Threshold, ...]:
    hard, soft, reclaim = (_margins(fields[key]) for key in ("evictionHard", "evictionSoft", "evictionMinimumReclaim"))
    if not fields["evictionHard"].given or fields["mergeDefaultEvictionSettings"].flag():
        hard = _DEFAULT_HARD | hard
    graces = fields["evictionSoftGracePeriod"].only(*SIGNALS, *IDLE_SIGNALS)
    for signal in soft:
        if not graces[signal].given:
            fields["evictionSoft"][signal].fail("a soft threshold needs its evictionSoftGracePeriod")
    return tuple(
        Threshold(signal, margin, graces[signal].duration() if margins is soft else None, reclaim.get(signal, Margin()))
        for margins in (hard, soft)
        for signal, margin in margins.items()
        if margin.amount or 0 < margin.share < 1  # 0% and 100% turn a threshold off
    )


def _margins(by_signal: Field) -> dict[str, Margin]:
    margins = {signal: given.read(_margin) for signal, given in by_signal.only(*SIGNALS, *IDLE_SIGNALS).items()}
    return {signal: margin for signal, margin in margins.items() if signal in SIGNALS}


def _margin(value: object) -> Margin:
    text = str(value)
    if not text.endswith("%"):
        return Margin(parse_stated_amount("memory", text))
    if (percent := parse_number(text[:-1])) > 100:
        raise ValueError(f"{text!r} is more than 100%")
    return Margin(share=percent / 100)


def _cpu_count(value: object) -> int:
    """Count the CPUs of a list in the kernel's format, whose ranges may overlap."""
    count, counted_to = 0, -1
    for first, last in sorted(map(_cpu_range, str(value).split(",") if value != "" else ())):
        count, counted_to = count + max(0, last - max(first - 1, counted_to)), max(last, counted_to)
    return count


def _cpu_range(text: str) -> tuple[int, int]:
    first, dash, last = text.strip().partition("-")
    last = last if dash else first
    if not (first.isdecimal() and last.isdecimal() and int(first) <= int(last)):
        raise ValueError(f"{text!r} is neither a CPU's number nor a range. Write a list such as 0-3,8")
    return int(first), int(last)


def _rate(value: object) -> int:
    if not (rate := parse_stated_amount("memory", value)):
        raise ValueError("must be above 0")
    return rate


def _parallel_pulls(fields: Field) -> int | None:
    most = fields["maxParallelImagePulls"].integer(least=1) if fields["maxParallelImagePulls"].given else None
    if not fields["serializeImagePulls"].flag(most in (None, 1)):
        return most
    return 1 if most in (None, 1) else fields["maxParallelImagePulls"].fail("needs serializeImagePulls: false")


def _between(given: Field, value: float, least: float, most: float, unit: str = "") -> float:
    return value if least <= value <= most else given.fail(f"must be from {least:g}{unit} to {most:g}{unit}")
