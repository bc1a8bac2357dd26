"""`schedlab/shared-cpu`: one CPU load, split among an owner's ready pods across all nodes."""

from collections.abc import Callable

from apiserver.model.core.pod import Pod
from apiserver.model.values.curve import ZERO, Curve, Horizon, Line
from kubelet.pods.container import Container
from kubelet.pods.worker import PodWorker

_Service = tuple[str, ...]


class SharedCpu:
    """Splits each shared load. Loads follow the scenario's time, of which `elapsed` passed before this start."""

    def __init__(self, elapsed: float = 0.0) -> None:
        self._elapsed = elapsed
        self._serving: dict[Container, _Service] = {}
        self._members: dict[_Service, dict[Container, Callable[[], None]]] = {}

    def follow(self, worker: PodWorker, on_change: Callable[[], None]) -> None:
        """Add the pod's containers to their loads, or remove them. `on_change` is called when their part changes."""
        takes_load = worker.ready and not worker.ended and worker.grace_ends is None
        for container in worker.containers:
            serves = bool(takes_load and container.ready and container.script.shared_cpu)
            if serves == (container in self._serving):
                continue
            if serves:
                service = self._serving[container] = (*_owner(worker.pod), container.spec.name)
                self._members.setdefault(service, {})[container] = on_change
            else:
                service = self._serving.pop(container)
                del self._members[service][container]
            for notify in self._members[service].values() or self._members.pop(service).values():
                notify()

    def part(self, container: Container, load: Curve, now: float, horizon: Horizon) -> Line:
        if container not in self._serving:
            return ZERO
        return load.line(self._elapsed + now, horizon) * (1 / len(self._members[self._serving[container]]))


def _owner(pod: Pod) -> _Service:
    """Return whose load the pod shares. A Deployment's ReplicaSets count as one, so a rollout does not double it."""
    if pod.owner is None:
        return pod.namespace, "", pod.job
    name = pod.owner["name"].removesuffix(f"-{pod.labels.get('pod-template-hash')}")
    return pod.namespace, pod.owner["kind"], name
