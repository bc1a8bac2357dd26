"""Adopts pods that were running before this kubelet knew of them, by reading their state back from their status."""

from apiserver.model.core.pod import STUCK, Pod, container_statuses
from apiserver.model.objects import EMPTY, Obj, condition_of, parse_timestamp
from kubelet.pods.container import INITIAL_BACKOFF_SECONDS, RUNNING, TERMINATED, WAITING, Container
from kubelet.pods.readiness_gates import GATES_NOT_READY
from kubelet.pods.spec import INIT
from kubelet.pods.worker import PodWorker


def has_history(pod: Pod) -> bool:
    return pod.phase == "Running" or "containerStatuses" in pod.raw["status"]


def adopt(worker: PodWorker) -> None:
    status, running = worker.pod.raw["status"], worker.pod.phase == "Running"
    reported = container_statuses(worker.pod)
    worker.tracked, worker.phase = True, "Running" if running else "Pending"
    worker.start_time = status.get("startTime") or worker.start_time
    worker.admitted_at = _time_of(worker, worker.start_time)
    ready = condition_of(worker.pod.raw, "Ready") or EMPTY
    worker.ready, worker.ready_since = (
        ready.get("status") == "True",
        ready.get("lastTransitionTime") or worker.start_time,
    )
    containers_ready = condition_of(worker.pod.raw, "ContainersReady") or EMPTY
    worker.containers_since = containers_ready.get("lastTransitionTime") or worker.ready_since
    if worker.spec.readiness_gates and ready.get("reason") == GATES_NOT_READY:
        worker.closed_gates = ready.get("message") or ""
    if running:
        worker.initialized = (condition_of(worker.pod.raw, "Initialized") or EMPTY).get("lastTransitionTime") or ""
    for container in worker.containers:
        container.has_started = running
        container.stuck = container.spec.name in worker.pod.annotations.get(STUCK, "").split(",")
        if container.spec.name in reported:
            _restore(worker, container, reported[container.spec.name])
        elif running:
            done = {"terminated": {"exitCode": 0, "reason": "Completed"}}
            _restore(worker, container, {"state": done if container.spec.role is INIT else {"running": {}}})


def has_started(worker: PodWorker) -> bool:
    """Return whether any container of the adopted pod has ever run."""
    return any(each.state is not WAITING or each.last for each in worker.containers)


def is_steady(worker: PodWorker) -> bool:
    """Return whether the adopted pod runs and is ready, as its status says already."""
    pod, running = worker.pod, (each for each in worker.containers if each.spec.role is not INIT)
    is_plain = not (pod.terminating or pod.resizing or worker.spec.readiness_gates)
    shows_all = len(container_statuses(pod)) == len(worker.containers)
    return is_plain and shows_all and worker.ready and all(each.state is RUNNING and each.ready for each in running)


def _restore(worker: PodWorker, container: Container, status: Obj) -> None:
    state = status.get("state") or EMPTY
    if state.get("running") is not None:
        started = state["running"].get("startedAt") or worker.start_time
        container.start(_time_of(worker, started), started)
        container.ready = (container.ready and not container.stuck) or bool(status.get("ready"))
        container.stuck &= not container.ready
        if container.ready or status.get("started"):
            container.started = container.has_started = True
        worker.set_timers(container)
    elif ended := state.get("terminated"):
        container.state, container.detail, container.exit_code = TERMINATED, ended, ended.get("exitCode") or 0
        container.started_at = container.finished_at = _time_of(worker, ended.get("finishedAt"))
    elif container.stuck:
        container.detail = state.get("waiting")
    container.last = (status.get("lastState") or EMPTY).get("terminated")
    container.restarts = status.get("restartCount") or 0
    container.backoff = INITIAL_BACKOFF_SECONDS if container.restarts else 0.0


def _time_of(worker: PodWorker, timestamp: str | None) -> float:
    """Return the timestamp as emulated time. A timestamp that is invalid or in the future counts as now."""
    try:
        ago = worker.clock.unix_time() - parse_timestamp(timestamp or "")
    except (TypeError, ValueError):
        ago = 0.0
    return worker.clock.now() - max(0.0, ago)
