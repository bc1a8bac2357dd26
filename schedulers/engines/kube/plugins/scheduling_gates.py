"""The plugin for `spec.schedulingGates`."""

from apiserver.model.core.pod import Pod
from schedulers.engines.kube.api import Hints, PreEnqueue, Status, unresolvable


class SchedulingGates(PreEnqueue):
    """Keeps a pod out of the queue until its scheduling gates have been removed."""

    def pre_enqueue(self, pod: Pod) -> Status | None:
        if not pod.shape.gated:
            return None
        gates = " ".join(str(gate.get("name")) for gate in pod.shape.spec["schedulingGates"])
        return unresolvable(f"waiting for scheduling gates: [{gates}]")

    def hints(self) -> Hints:
        return {}  # a change to the pod itself always requeues it
