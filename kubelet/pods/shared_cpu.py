"""`schedlab/shared-cpu`: one CPU load, split among an owner's ready pods across all nodes."""

from collections.abc import Callable

from apiserver.model.core.pod import Pod
from apiserver.model.emulation.behaviour import behaviour_of
from apiserver.model.objects import EMPTY, condition_of
from apiserver.model.values.curve import ZERO, Curve, Horizon, Line
from kubelet.pods.container import Container
from kubelet.pods.worker import PodWorker

_Service = tuple[str, ...]
_Member = Container | tuple[str, str]  # a container of another fleet goes by its pod's UID and its name


class SharedCpu:
    """Splits each shared load. Loads follow the scenario's time, of which `elapsed` passed before this start."""

    def __init__(self, elapsed: float = 0.0) -> None:
        self._elapsed = elapsed
        self._serving: dict[_Member, _Service] = {}
        self._members: dict[_Service, dict[_Member, Callable[[], None]]] = {}
        self._peers: dict[str, set[str]] = {}  # by the UID of another fleet's pod: its containers that take load

    def follow(self, worker: PodWorker, on_change: Callable[[], None]) -> None:
        """Add the pod's containers to their loads, or remove them. `on_change` is called when their part changes."""
        takes_load = worker.ready and not worker.ended and worker.grace_ends is None
        for container in worker.containers:
            serves = bool(takes_load and container.ready and container.script.shared_cpu)
            if serves and container not in self._serving:
                self._join(container, (*_owner(worker.pod), container.spec.name), on_change)
            elif not serves and container in self._serving:
                self._leave(container)

    def follow_peer(self, pod: Pod, is_gone: bool) -> None:
        """Count a pod on another fleet's node, by its status."""
        before, now = self._peers.pop(pod.uid, set()), set() if is_gone else _serving_containers(pod)
        if now:
            self._peers[pod.uid] = now
        for name in sorted(now - before):
            self._join((pod.uid, name), (*_owner(pod), name), lambda: None)
        for name in sorted(before - now):
            self._leave((pod.uid, name))

    def part(self, container: Container, load: Curve, now: float, horizon: Horizon) -> Line:
        if container not in self._serving:
            return ZERO
        return load.line(self._elapsed + now, horizon) * (1 / len(self._members[self._serving[container]]))

    def _join(self, member: _Member, service: _Service, on_change: Callable[[], None]) -> None:
        self._serving[member] = service
        self._members.setdefault(service, {})[member] = on_change
        self._notify(service)

    def _leave(self, member: _Member) -> None:
        service = self._serving.pop(member)
        del self._members[service][member]
        self._notify(service)

    def _notify(self, service: _Service) -> None:
        for notify in self._members[service].values() or self._members.pop(service).values():
            notify()


def _serving_containers(pod: Pod) -> set[str]:
    if pod.finished or pod.terminating or (condition_of(pod.raw, "Ready") or EMPTY).get("status") != "True":
        return set()
    status, scripts = pod.raw["status"], behaviour_of(pod).scripts
    statuses = (*(status.get("initContainerStatuses") or ()), *(status.get("containerStatuses") or ()))
    running = {each.get("name") for each in statuses if each.get("ready") and "running" in (each.get("state") or EMPTY)}
    return {name for name, script in scripts.items() if script.shared_cpu and name in running}


def _owner(pod: Pod) -> _Service:
    """Return whose load the pod shares. A Deployment's ReplicaSets count as one, so a rollout does not double it."""
    if pod.owner is None:
        return pod.namespace, "", pod.job
    name = pod.owner["name"].removesuffix(f"-{pod.labels.get('pod-template-hash')}")
    return pod.namespace, pod.owner["kind"], name
