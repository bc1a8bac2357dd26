"""In-place resize: a new size is first allocated, if the node has room, and then applied."""

from msgspec.structs import replace

from apiserver.model.core.fit import NodeLoad, misfit
from apiserver.model.core.pod import Pod
from apiserver.model.core.resizing import RESIZE_IN_PROGRESS, RESIZE_PENDING
from apiserver.model.core.shape import shape_of
from apiserver.model.objects import Obj
from apiserver.model.values.curve import Horizon, Line, total
from kubelet.kernel.cgroups import memory_settings
from kubelet.kernel.machine import Machine
from kubelet.pods.container import RUNNING, Container
from kubelet.pods.host import Host
from kubelet.pods.spec import GUARANTEED, ContainerSpec, PodSpec, spec_of
from kubelet.pods.worker import PodWorker


def as_desired(pod: Pod) -> Pod:
    return replace(pod, shape=shape_of(pod.raw["spec"]))


class Resizer:
    """Resizes one node's running pods, and retries the resizes that were deferred for lack of room."""

    def __init__(self, host: Host, machine: Machine, load: NodeLoad) -> None:
        self._host, self._machine, self._load = host, machine, load
        self._deferred: dict[PodWorker, None] = {}  # the longest pending first
        self._applying: dict[PodWorker, None] = {}

    def consider(self, worker: PodWorker) -> None:
        """Begin a resize if the pod's changed spec asks for one. The caller syncs the worker."""
        self._deferred.pop(worker, None)
        if _sizes(spec_of(as_desired(worker.pod).shape)) == _sizes(worker.spec):
            _set_condition(worker, RESIZE_PENDING, None)
        else:
            self._host.track(worker)
            if self._allocate(worker):
                worker.sync()  # before the retry, which may give the freed room to another pod
                self.retry()

    def retry(self) -> None:
        """Try the deferred resizes again, because room may have been freed."""
        for worker in sorted(self._deferred, key=_retry_order):
            if worker.ended:
                self._deferred.pop(worker, None)
            elif worker in self._deferred and not self._host.link.stopped and self._allocate(worker):
                worker.sync()

    def pod_changed(self, worker: PodWorker) -> None:
        if worker in self._applying:
            self._machine.replan_soon()

    def observe(self, horizon: Horizon) -> None:
        for worker in list(self._applying):
            if worker.ended:
                del self._applying[worker]
            elif not self._host.link.stopped and self._apply(worker, horizon):
                worker.sync()

    def _allocate(self, worker: PodWorker) -> bool:
        desired, link = replace(as_desired(worker.pod), gpus=worker.admitted.gpus), self._host.link
        reason, message = "Infeasible", self._why_infeasible(worker, spec_of(desired.shape))
        self._load.remove(worker.admitted)
        if not message and (rejection := misfit(desired, self._host.node, self._load)):
            reason, message = "Deferred", rejection.message
            self._deferred.setdefault(worker)
        else:
            self._deferred.pop(worker, None)
        if not message:
            worker.admitted, worker.spec = desired, spec_of(desired.shape)
        self._load.add(worker.admitted)
        if message:
            if _set_condition(worker, RESIZE_PENDING, {"reason": reason, "message": message}):
                link.event(worker.pod.raw, "Warning", f"Resize{reason}", message)
                worker.report()
            return False
        _set_condition(worker, RESIZE_PENDING, None)
        for container, allocated in zip(worker.containers, worker.spec.containers, strict=True):
            container.allocated = allocated
            changed = _changed(container.spec, allocated)
            if changed and (container.state is not RUNNING or changed & set(allocated.restarts_to_resize)):
                worker.restart(container, "resize requires restart")
        self._applying[worker] = None
        self._apply(worker, None)
        return True

    def _why_infeasible(self, worker: PodWorker, desired: PodSpec) -> str:
        for name in ("memory", "cpu"):
            wanted, most = desired.requests.get(name, 0), self._host.node.allocatable.get(name, 0)
            if wanted > most:
                return f"Node didn't have enough capacity: {name}, requested: {wanted}, capacity: {most}"
        config, hardware = self._host.config, self._machine.hardware
        for old, new in zip(worker.spec.containers, desired.containers, strict=True):
            swaps = any(memory_settings(each, desired, config, hardware).swap_max for each in (old, new))
            if (
                swaps
                and old.requests.get("memory") != new.requests.get("memory")
                and "memory" not in new.restarts_to_resize
            ):
                return "In-place resize of containers with swap is not supported."
        return ""

    def _apply(self, worker: PodWorker, horizon: Horizon | None) -> bool:
        """Apply the allocated sizes, and return whether anything changed.

        Without a horizon the machine's plan may be out of date, so a lowered memory limit waits for the next plan.
        """
        waiting: Obj | None = None
        applied = False
        for container in worker.containers:
            if container.spec is container.allocated:
                continue
            if (reason := self._why_waiting(worker, container, horizon)) is None:
                container.spec, applied = container.allocated, True
            else:
                waiting = waiting or reason
        if waiting is None:
            del self._applying[worker]
            self._host.link.context.log("%s resized pod %s", worker.pod.node, worker.pod.key)
            self._host.link.event(worker.pod.raw, "Normal", "ResizeCompleted", "Pod resize completed")
        elif horizon is None:
            self._machine.replan_soon()
        return _set_condition(worker, RESIZE_IN_PROGRESS, waiting) or applied

    def _why_waiting(self, worker: PodWorker, container: Container, horizon: Horizon | None) -> Obj | None:
        """Return the fields of the PodResizeInProgress condition if the container has to wait, or else None."""
        if container.state is not RUNNING:
            return None
        limit, script = container.allocated.limits.get("memory"), container.script
        lowered = limit and limit < container.spec.limits.get("memory", limit + 1)
        if container.must_restart:
            return {}
        if not (
            limit and lowered and (script.memory or script.page_cache or (script.disk and container.spec.in_memory))
        ):
            return None
        if horizon is None:
            return {}
        own = [each for each in self._machine.pods[worker] if each.container is container]
        taken = total(each.heap + each.tmpfs + each.cache for each in own)
        if horizon.less(taken, Line(limit)):
            return None
        cause = f'attempting to set container "{container.spec.name}" memory limit ({limit}) below current usage'
        return {"reason": "Error", "message": f"cannot decrease memory limits: {cause}"}


def _sizes(spec: PodSpec) -> list[object]:
    return [(container.requests, container.limits) for container in spec.containers]


def _changed(old: ContainerSpec, new: ContainerSpec) -> set[str]:
    return {
        name
        for name in ("cpu", "memory")
        if (old.requests.get(name), old.limits.get(name)) != (new.requests.get(name), new.limits.get(name))
    }


def _retry_order(worker: PodWorker) -> tuple[bool, int, bool]:
    desired, spec = as_desired(worker.pod).shape.requests, worker.spec
    grows = any(desired.get(name, 0) > spec.requests.get(name, 0) for name in ("cpu", "memory"))
    return grows, -spec.priority, spec.qos != GUARANTEED


def _set_condition(worker: PodWorker, type_: str, fields: Obj | None) -> bool:
    """Set a resize condition, or remove it if `fields` is None. Return whether more than its message changed."""
    old = next((each for each in worker.resize_conditions if each["type"] == type_), None)
    others = tuple(each for each in worker.resize_conditions if each is not old)
    if fields is None:
        worker.resize_conditions = others
        return old is not None
    since = old["lastTransitionTime"] if old else worker.clock.timestamp()
    worker.resize_conditions = (*others, {"type": type_, "status": "True", **fields, "lastTransitionTime": since})
    return old is None or old.get("reason") != fields.get("reason")
