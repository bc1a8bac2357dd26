"""The inputs of eviction: what pods use, which storage limits they exceed, and the order in which they are evicted."""

from apiserver.model.values.curve import Horizon, Line, total
from apiserver.model.values.quantity import format_amount
from kubelet.formats import quantity
from kubelet.kernel.process import Process
from kubelet.kernel.volumes import left_behind, left_in
from kubelet.pods.spec import STORAGE
from kubelet.pods.worker import PodWorker

Pods = dict[PodWorker, list[Process]]


def used(processes: list[Process], resource: str) -> Line:
    if resource == "memory":
        return total(process.working_set for process in processes)
    return total(process.disk if resource == STORAGE else process.inodes for process in processes)


def used_by_pod(worker: PodWorker, processes: list[Process], resource: str) -> Line:
    running, left = used(processes, resource), left_behind(worker, resource)
    return running + Line(left) if left else running


def any_above_request(pods: Pods, resource: str, horizon: Horizon) -> bool:
    return any(
        horizon.less(Line(worker.spec.requests.get(resource, 0)), used_by_pod(worker, processes, resource))
        for worker, processes in pods.items()
    )


def any_declares(pods: Pods, resource: str) -> bool:
    scripts = (process.container.script for processes in pods.values() for process in processes)
    return any((each.memory or each.page_cache) if resource == "memory" else each.disk for each in scripts)


def may_be_evicted(worker: PodWorker) -> bool:
    return not (worker.spec.critical or worker.ending or worker.ended)


def first_to_evict(pods: Pods, resource: str) -> PodWorker | None:
    """Return the first pod in upstream's eviction ranking, in which the QoS class plays no part."""

    def rank(worker: PodWorker) -> tuple[bool, bool, int, int]:
        excess = round(used_by_pod(worker, pods[worker], resource).value) - worker.spec.requests.get(resource, 0)
        return worker.begun, excess <= 0, worker.spec.priority, -excess

    return min(filter(may_be_evicted, pods), key=rank, default=None)


def shortage_message(resource: str, threshold: int, available: float, processes: list[Process]) -> str:
    message = (
        f"The node was low on resource: {resource}. "
        f"Threshold quantity: {format_amount(resource, threshold)}, available: {quantity(resource, available)}. "
    )
    for process in processes if resource != "inodes" else ():
        spec, using = process.container.spec, used([process], resource).value
        if round(using) > (request := spec.requests.get(resource, 0)):
            message += (
                f"Container {spec.name} was using {quantity(resource, using)}, "
                f"request is {format_amount(resource, request)}, has larger consumption of {resource}. "
            )
    return message


def broken_storage_limit(worker: PodWorker, processes: list[Process], horizon: Horizon) -> str | None:
    """Return the message for the first exceeded storage limit, in upstream's order, or None.

    What a container writes to a volume does not count against the container's own limit.
    """

    def past(limit: int | None, users: list[Process], left: float = 0.0) -> bool:
        return bool(limit) and horizon.less(Line(limit or 0), used(users, STORAGE) + Line(left))

    for volume in filter(None, (spec.empty_dir for spec in worker.spec.containers if not spec.in_memory)):
        name, size = volume
        if past(size, [each for each in processes if each.container.spec.empty_dir == volume], left_in(worker, volume)):
            return f'Usage of EmptyDir volume "{name}" exceeds the limit "{format_amount(STORAGE, size)}". '
    if past(worker.spec.limits.get(STORAGE), processes, left_behind(worker, STORAGE)):
        limit = format_amount(STORAGE, worker.spec.limits[STORAGE])
        return f"Pod ephemeral local storage usage exceeds the total limit of containers {limit}. "
    for process in processes:
        spec = process.container.spec
        if not spec.empty_dir and past(spec.limits.get(STORAGE), [process]):
            limit = format_amount(STORAGE, spec.limits[STORAGE])
            return f'Container {spec.name} exceeded its local ephemeral storage limit "{limit}". '
    return None
