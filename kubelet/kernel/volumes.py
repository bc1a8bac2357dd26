"""What containers write: to their own layers, or to emptyDirs, which last as long as the pod."""

from apiserver.model.values.curve import ZERO, Horizon, Line
from kubelet.kernel.process import Process
from kubelet.kernel.shares import share
from kubelet.pods.container import RUNNING, Container, Files
from kubelet.pods.spec import STORAGE
from kubelet.pods.worker import PodWorker


def plan_files(worker: PodWorker, processes: list[Process], horizon: Horizon) -> None:
    """Fill in each process's disk, inodes and tmpfs. Each process's pace must be set already."""
    sized: dict[tuple[str, int], list[Process]] = {}
    for process in processes:
        spec, script = process.container.spec, process.container.script
        process.disk, process.tmpfs = process.demand(script.disk, STORAGE, horizon), ZERO
        process.inodes = process.demand(script.inodes, "inodes", horizon)
        if spec.empty_dir:
            _write_over(process, horizon)
            if spec.in_memory and script.disk:
                process.tmpfs, process.disk, process.inodes = process.disk, ZERO, ZERO
                if spec.empty_dir[1]:
                    sized.setdefault(spec.empty_dir, []).append(process)
    for volume, writers in sized.items():  # a full tmpfs refuses writes, so it causes no eviction
        room = Line(max(0.0, volume[1] - left_in(worker, volume)))
        parts = share(room, [each.tmpfs for each in writers], [1] * len(writers), horizon)
        for process, part in zip(writers, parts, strict=True):
            process.tmpfs = part


def left_in(worker: PodWorker, volume: tuple[str, int]) -> float:
    """Return the bytes in the volume that belong to containers which are not running."""
    return sum(each.files.size for each in _not_running(worker) if each.spec.empty_dir == volume)


def left_behind(worker: PodWorker, resource: str) -> float:
    """Return the memory, disk or inodes taken by the files of containers that are not running."""
    amount = 0.0
    for container in _not_running(worker) if worker.spec.has_empty_dir else ():
        if container.spec.in_memory == (resource == "memory"):
            amount += container.files.inodes if resource == "inodes" else container.files.size
    return amount


def _not_running(worker: PodWorker) -> list[Container]:
    return [container for container in worker.containers if container.state is not RUNNING]


def _write_over(process: Process, horizon: Horizon) -> None:
    """Keep the files of earlier runs. A restarted container rewrites them, so they grow once it has caught up."""
    size, inodes = process.found
    if size and horizon.less(process.disk, Line(size)):
        process.disk = Line(size)
    else:
        size = 0.0
    if inodes and horizon.less(process.inodes, Line(inodes)):
        process.inodes = Line(inodes)
    else:
        inodes = 0.0
    process.found = Files(size, inodes)
