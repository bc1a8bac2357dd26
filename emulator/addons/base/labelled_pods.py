"""The pods that name their object in a label, which is how operators find them."""

from collections import defaultdict
from collections.abc import Callable

from apiserver.model.core.pod import Pod
from apiserver.model.objects import Obj, key_of
from emulator.addons.base.templates import restarts_of
from emulator.controllers.base.caches import Caches
from emulator.controllers.base.conditions import holds

OnChange = Callable[[str, Pod | None, Pod | None], None]


class LabelledPods:
    """An index of pods by their namespace and the value of one label."""

    def __init__(self, caches: Caches, label: str, on_change: OnChange) -> None:
        """`on_change` gets the key of the object that the pod names, and the pod before and after."""
        self._label, self._on_change = label, on_change
        self._pods: dict[str, dict[str, Pod]] = defaultdict(dict)  # by the object's key, and then by name
        caches.pod_handlers.append(self._changed)
        for pod in caches.pods.values():
            self._changed(None, pod)

    def of(self, obj: Obj) -> dict[str, Pod]:
        """Return the object's pods by name."""
        return dict(self._pods.get(key_of(obj), {}))

    def _changed(self, old: Pod | None, new: Pod | None) -> None:
        keys = {}
        for pod in (old, new):
            if pod and self._label in pod.labels:
                siblings = self._pods[key := f"{pod.namespace}/{pod.labels[self._label]}"]
                keys[key] = True
                if pod is new:
                    siblings[pod.name] = pod
                elif siblings.pop(pod.name, None) and not siblings:
                    del self._pods[key]
        for key in keys:
            self._on_change(key, old, new)


def on_progress(enqueue: Callable[[str], None]) -> OnChange:
    """Return a handler that ignores the changes on which no status rests, as a sync reads all of an object's pods."""

    def changed(key: str, old: Pod | None, new: Pod | None) -> None:
        if old is None or new is None or _progress(old) != _progress(new):
            enqueue(key)

    return changed


def _progress(pod: Pod) -> object:
    return pod.phase, pod.terminating, holds(pod.raw, "Ready"), restarts_of(pod), pod.labels, pod.owner
