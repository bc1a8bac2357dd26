"""Applies changed annotations, a changed spec or a reboot to a running pod. The caller then syncs the pod's worker."""

from apiserver.model.core.pod import SUSPENDED
from apiserver.model.emulation.behaviour import behaviour_of
from kubelet.pods.container import NO_FILES, RUNNING, TERMINATED
from kubelet.pods.spec import INIT, spec_of
from kubelet.pods.worker import PodWorker
from kubelet.resize import as_desired


def behaves_differently(worker: PodWorker) -> bool:
    """Return whether the pod's annotations now describe another behaviour, or suspend or resume the pod."""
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
    """Apply the pod's new deadline and images. The Resizer handles its resources."""
    desired = spec_of(as_desired(worker.pod).shape)
    worker.set_deadline(desired.deadline)
    for container, spec in zip(worker.containers, desired.containers, strict=True):
        if container.image != spec.image:
            container.image = spec.image
            worker.restart(container, "definition changed, will be restarted")


def follow_reboot(worker: PodWorker) -> None:
    """Reset backoffs, drop tmpfs files and have the init containers run again, as in a new sandbox."""
    for container in worker.containers:
        container.cancel_timers()
        container.backoff, container.has_started = 0.0, False
        if container.spec.in_memory:
            container.files = NO_FILES
        if container.spec.role is INIT and container.state is TERMINATED:
            container.must_restart = worker.spec.restart_policy != "Never"
