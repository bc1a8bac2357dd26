"""What a change to a running pod's annotations, spec or machine does to it. The caller syncs."""

from apiserver.model.core.pod import SUSPENDED
from apiserver.model.emulation.behaviour import behaviour_of
from kubelet.pods.container import NO_FILES, RUNNING, TERMINATED
from kubelet.pods.spec import INIT, spec_of
from kubelet.pods.worker import PodWorker
from kubelet.resize import as_desired


def behaves_differently(worker: PodWorker) -> bool:
    suspended = SUSPENDED in worker.pod.annotations
    return behaviour_of(worker.pod) != worker.behaviour or suspended != (worker.suspended_at is not None)


def follow_annotations(worker: PodWorker) -> None:
    now, since = worker.clock.now(), worker.suspended_at
    worker.behaviour = behaviour_of(worker.pod)
    worker.suspended_at = now if SUSPENDED in worker.pod.annotations else None
    for container in worker.containers:
        container.script = worker.behaviour.scripts[container.spec.name]
        if container.state is RUNNING:
            container.started_at += 0.0 if since is None else now - max(since, container.started_at)
            worker.set_timers(container)


def follow_spec(worker: PodWorker) -> None:
    """Its deadline and images. Its size is the resizer's matter."""
    desired = spec_of(as_desired(worker.pod).shape)
    worker.set_deadline(desired.deadline)
    for container, spec in zip(worker.containers, desired.containers, strict=True):
        if container.image != spec.image:
            container.image = spec.image
            worker.restart(container, "definition changed, will be restarted")


def follow_reboot(worker: PodWorker) -> None:
    """Backoffs and files in memory are lost, and the new sandbox goes through the init containers again."""
    for container in worker.containers:
        container.cancel_timers()
        container.backoff, container.has_started = 0.0, False
        if container.spec.in_memory:
            container.files = NO_FILES
        if container.spec.role is INIT and container.state is TERMINATED:
            container.must_restart = worker.spec.restart_policy != "Never"
