"""The selector of the default spread constraints, which comes from a pod's Services and its controller."""

from apiserver.model.core.pod import Pod
from apiserver.model.kinds import REPLICA_SETS, REPLICATION_CONTROLLERS, SERVICES, STATEFUL_SETS
from apiserver.model.objects import EMPTY, Labels
from apiserver.model.values.selectors import Selector, equalities, label_selector
from schedulers.engines.kube.state.catalog import Catalog

_OWNERS = {
    ("ReplicaSet", "apps/v1"): REPLICA_SETS,
    ("StatefulSet", "apps/v1"): STATEFUL_SETS,
    ("ReplicationController", "v1"): REPLICATION_CONTROLLERS,
}
WATCHED = (SERVICES, *_OWNERS.values())


class DefaultSelectors:
    """Derives the selector for a pod that has no spread constraints of its own, as upstream's DefaultSelector."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        # Selectors, by namespace and one label that they require.
        self._services: dict[tuple[str, str, str], list[Labels]] = {}
        self._version = 0

    def selector_for(self, pod: Pod) -> Selector:
        """Return the selector, which is empty if the pod has neither a Service nor a known controller."""
        if self._version != self._catalog.versions[SERVICES]:
            self._index_services()
        if not (self._services or pod.owner):
            return ()
        shared: Labels = {}
        for key, value in pod.labels.items() if self._services else ():
            for selector in self._services.get((pod.namespace, key, value), ()):
                if selector.items() <= pod.labels.items():
                    shared.update(selector)
        resource = pod.owner and _OWNERS.get((pod.owner.get("kind", ""), pod.owner.get("apiVersion", "")))
        owner = pod.owner and resource and self._catalog.get(resource, f"{pod.namespace}/{pod.owner['name']}")
        if not owner:
            return equalities(shared) if shared else ()
        owned = (owner.get("spec") or EMPTY).get("selector") or {}
        if resource == REPLICATION_CONTROLLERS:
            return equalities(shared | owned)
        return equalities(shared) + label_selector(owned)

    def _index_services(self) -> None:
        self._version, self._services = self._catalog.versions[SERVICES], {}
        for service in self._catalog.all(SERVICES):
            if selector := (service.get("spec") or EMPTY).get("selector"):
                key, value = min(selector.items())
                self._services.setdefault((service["metadata"]["namespace"], key, value), []).append(selector)
