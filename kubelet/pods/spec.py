"""What the kubelet reads from a pod's spec. Equal specs share one parsed value."""

from enum import Enum
from functools import lru_cache

from msgspec import Struct

from apiserver.model.core.shape import Shape, container_resources, effective_requests, is_sidecar, qos_class
from apiserver.model.emulation.commands import seconds_slept
from apiserver.model.objects import EMPTY, Obj
from apiserver.model.values.quantity import Resources, parse_amount

GUARANTEED, BURSTABLE, BEST_EFFORT = "Guaranteed", "Burstable", "BestEffort"
CRITICAL_PRIORITY = 2_000_000_000
NODE_CRITICAL_PRIORITY = CRITICAL_PRIORITY + 1000
STORAGE = "ephemeral-storage"


class Role(Enum):
    """Whether a container is an init container, a sidecar or a main container."""

    INIT = "init"
    SIDECAR = "sidecar"
    MAIN = "main"


INIT, SIDECAR, MAIN = Role


class ContainerSpec(Struct, frozen=True, gc=False):
    """The parsed spec of one container. Times are in seconds."""

    name: str
    image: str
    role: Role
    requests: Resources
    limits: Resources  # the pod-level limits apply where the container has none
    usual: Resources  # what the container uses unless its annotations declare a use
    resources: Obj  # the `resources` field as written
    restarts_to_resize: tuple[str, ...]  # the resources whose resizePolicy is RestartContainer
    ready_after: float
    pre_stop: float
    empty_dir: tuple[str, int] | None  # the name and size limit (0 for none) of the volume written to
    started_after: float = 0.0  # the startup probe's initial delay
    post_start: float = 0.0
    in_memory: bool = False  # whether `empty_dir` is a tmpfs


class PodSpec(Struct, frozen=True, gc=False):
    """The parsed spec of one pod."""

    containers: tuple[ContainerSpec, ...]  # in the order in which they start
    init_count: int
    qos: str
    priority: int
    critical: bool
    requests: Resources
    limits: Resources  # a resource is limited only if every container, or the pod itself, limits it
    restart_policy: str
    grace: float
    deadline: float | None
    has_post_start: bool = False
    has_empty_dir: bool = False
    readiness_gates: tuple[str, ...] = ()


@lru_cache(maxsize=16384)
def spec_of(shape: Shape) -> PodSpec:
    spec = shape.spec
    init, main = spec.get("initContainers") or (), spec["containers"]
    roles = [*(SIDECAR if is_sidecar(each) else INIT for each in init), *(MAIN for _ in main)]
    grace = spec.get("terminationGracePeriodSeconds")
    containers = tuple(_container(each, role, spec) for each, role in zip((*init, *main), roles, strict=True))
    return PodSpec(
        containers=containers,
        init_count=len(init),
        qos=qos_class(spec),
        priority=shape.priority,
        critical=shape.priority >= CRITICAL_PRIORITY,
        requests=shape.requests,
        limits=_pod_limits(spec),
        restart_policy=spec.get("restartPolicy") or "Always",
        grace=_seconds(30 if grace is None else grace),
        deadline=_seconds(spec.get("activeDeadlineSeconds")) or None,
        has_post_start=any(each.post_start for each in containers),
        has_empty_dir=any(each.empty_dir for each in containers),
        readiness_gates=tuple(each.get("conditionType") or "" for each in spec.get("readinessGates") or ()),
    )


def _container(raw: Obj, role: Role, pod: Obj) -> ContainerSpec:
    requests = container_resources(raw)
    policies, started_after = raw.get("resizePolicy") or (), _probe_delay(raw, "startupProbe")
    empty_dir, in_memory = _written_volume(raw, pod)
    return ContainerSpec(
        name=raw["name"],
        image=raw.get("image") or "",
        role=role,
        requests=requests,
        limits=_nonzero(container_resources(pod, "limits")) | _nonzero(container_resources(raw, "limits")),
        usual=requests | _unclaimed(pod, requests) if raw is pod["containers"][0] else requests,
        resources=raw.get("resources") or {},
        restarts_to_resize=tuple(
            p.get("resourceName") for p in policies if p.get("restartPolicy") == "RestartContainer"
        ),
        ready_after=max(started_after, _probe_delay(raw, "readinessProbe")),
        pre_stop=_hook_seconds(raw, "preStop"),
        empty_dir=empty_dir,
        in_memory=in_memory,
        started_after=started_after,
        post_start=0.0 if role is INIT else _hook_seconds(raw, "postStart"),
    )


def _probe_delay(container: Obj, probe: str) -> float:
    return _seconds((container.get(probe) or EMPTY).get("initialDelaySeconds"))


def _hook_seconds(container: Obj, name: str) -> float:
    hook = (container.get("lifecycle") or EMPTY).get(name)
    if not hook:
        return 0.0
    slept = seconds_slept((hook.get("exec") or EMPTY).get("command") or [])
    return slept or _seconds((hook.get("sleep") or EMPTY).get("seconds"))


def _unclaimed(pod: Obj, first: Resources) -> Resources:
    """Return the first container's requests plus what the pod-level requests add beyond all containers."""
    claimed = effective_requests({**pod, "resources": None, "overhead": None}) if pod.get("resources") else {}
    return {
        name: first.get(name, 0) + max(0, amount - claimed.get(name, 0))
        for name, amount in container_resources(pod).items()
    }


def _pod_limits(spec: Obj) -> Resources:
    def limits(holder: Obj) -> Resources:
        return _nonzero(container_resources(holder, "limits"))

    holders = [*(spec.get("initContainers") or ()), *spec["containers"]]
    summed = effective_requests({**spec, "resources": None}, limits)
    complete = {name: amount for name, amount in summed.items() if all(name in limits(each) for each in holders)}
    if any("ephemeral-storage" in limits(each) for each in holders):  # upstream sums the disk limits that are set
        complete["ephemeral-storage"] = summed["ephemeral-storage"]
    return complete | limits(spec)


def _written_volume(container: Obj, pod: Obj) -> tuple[tuple[str, int] | None, bool]:
    """Return the emptyDir that the container writes to, and whether that is a tmpfs.

    A volume on disk is preferred, and a mount at /dev/shm is ignored.
    """
    mounts = container.get("volumeMounts") or ()
    writable = [each.get("name") for each in mounts if not each.get("readOnly") and each.get("mountPath") != "/dev/shm"]
    found = [
        ((volume["name"], _size_limit(source)), source.get("medium") == "Memory")
        for volume in pod.get("volumes") or ()
        if volume.get("name") in writable
        and (source := volume.get("emptyDir")) is not None
        and source.get("medium") in (None, "", "Memory")
    ]
    return min(found, key=lambda each: (each[1], not each[0][1])) if found else (None, False)


def _size_limit(empty_dir: Obj) -> int:
    try:
        return parse_amount(STORAGE, empty_dir.get("sizeLimit") or "0")
    except ValueError:
        return 0


def _nonzero(limits: Resources) -> Resources:
    """Drop the limits of 0, which mean no limit."""
    return {name: amount for name, amount in limits.items() if amount}


def _seconds(value: object) -> float:
    return max(0.0, float(value)) if isinstance(value, int | float) else 0.0
