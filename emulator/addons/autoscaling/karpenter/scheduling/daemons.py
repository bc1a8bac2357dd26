"""The pods that DaemonSets would put on a new node."""

from collections import defaultdict

from msgspec.structs import replace

from apiserver.model.core.node import parse_node_affinity
from apiserver.model.core.pod import Pod, parse_pod
from apiserver.model.kinds import DAEMON_SETS
from apiserver.model.objects import EMPTY, Obj
from emulator.addons.autoscaling.karpenter.scheduling.preferences import has_claims
from emulator.controllers.base.caches import Caches


class Daemons:
    """Takes each DaemonSet's newest pod, which shows what admission adds, or else its template."""

    def __init__(self, caches: Caches) -> None:
        self._sets = caches.watch(DAEMON_SETS)
        self._live: dict[str, dict[str, Pod]] = defaultdict(dict)  # by the UIDs of the set and of the pod
        for pod in caches.pods.values():
            if pod.owner and pod.owner["kind"] == "DaemonSet":
                self._pod_changed(None, pod)
        caches.watch_pods_of("DaemonSet", self._pod_changed)

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if new and new.owner:
            self._live[new.owner["uid"]][new.uid] = new
        elif old and old.owner:
            self._live[old.owner["uid"]].pop(old.uid, None)

    def _newest(self, daemon_set: Obj) -> Pod | None:
        return next(reversed(self._live[daemon_set["metadata"]["uid"]].values()), None)

    @property
    def version(self) -> list[object]:
        """A value that changes whenever what the pods ask for does."""
        return [
            (each["spec"], pod and (pod.shape.requests, pod.shape.tolerations))
            for each in self._sets.values()
            for pod in [self._newest(each)]
        ]

    def pods(self) -> list[Pod]:
        found = []
        for each in self._sets.values():
            spec = each["spec"]["template"]["spec"]
            pod = self._newest(each) or parse_pod({"metadata": each["metadata"], "spec": _with_requests(spec)})
            # A live pod is tied to its node, so its affinity is taken from the template.
            found.append(replace(pod, shape=replace(pod.shape, node_affinity=parse_node_affinity(spec))))
        return [pod for pod in found if not has_claims(pod)]


def _with_requests(spec: Obj) -> Obj:
    """A container's limit is also its request, unless it has one."""

    def completed(container: Obj) -> Obj:
        resources = container.get("resources") or EMPTY
        requests = {**resources.get("limits", EMPTY), **resources.get("requests", EMPTY)}
        return container | {"resources": {**resources, "requests": requests}}

    return spec | {key: list(map(completed, spec.get(key) or ())) for key in ("containers", "initContainers")}
