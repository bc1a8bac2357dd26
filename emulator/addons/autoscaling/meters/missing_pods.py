"""The pods that are wanted and do not run."""

from apiserver.model.core.pod import Pod
from emulator.measure.meter import PodLife, was_removed_on_purpose


class MissingPods:
    """The pods that have not started, and the pods on a dead node until their owner replaces them."""

    def __init__(self) -> None:
        self.uids: set[str] = set()
        self._evicted: dict[str, list[str]] = {}  # by the owner's UID: evicted pods that cannot end on their dead node

    def created(self, life: PodLife) -> None:
        self.uids.add(life.pod.uid)
        if self._evicted and (stuck := self._evicted.get(_owner(life.pod))):
            self.uids.discard(stuck.pop())

    def changed(self, life: PodLife) -> None:
        """Note that the pod has started, begun to terminate or ended, or its node has died or come back."""
        pod = life.pod
        if self._evicted and pod.uid in (stuck := self._evicted.get(_owner(pod), [])):
            stuck.remove(pod.uid)
        if life.ended is not None or not (life.started is None or life.on_dead_node):
            self.uids.discard(pod.uid)
        elif not pod.terminating:
            self.uids.add(pod.uid)
        elif pod.owner and life.on_dead_node and pod.uid in self.uids and not was_removed_on_purpose(pod):
            self._evicted.setdefault(_owner(pod), []).append(pod.uid)
        else:
            self.uids.discard(pod.uid)


def _owner(pod: Pod) -> str:
    return str(pod.owner["uid"]) if pod.owner else ""
