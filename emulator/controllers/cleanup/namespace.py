"""The namespace controller, which also does the work of upstream's ServiceAccount controller."""

from apiserver.client.context import Context
from apiserver.model import requests
from apiserver.model.core.pod import Pod
from apiserver.model.kinds import NAMESPACES, SERVICE_ACCOUNTS
from apiserver.model.objects import EMPTY, Obj, object_key
from apiserver.model.requests import Request
from emulator.controllers.base.caches import Caches
from emulator.controllers.base.catalog import Catalog
from emulator.controllers.base.reconciler import Reconciler, is_deleted

FINALIZER = "kubernetes"
DEFAULT_ACCOUNT = "default"

_BATCH_SECONDS = 0.5


class NamespaceController(Reconciler):
    """Creates each namespace's default ServiceAccount, and deletes the contents of a terminating namespace."""

    resource, source = NAMESPACES, "namespace-controller"
    workers = 10

    def __init__(self, context: Context, caches: Caches, catalog: Catalog) -> None:
        super().__init__(context, caches)
        self._catalog = catalog
        self._accounts = caches.watch(SERVICE_ACCOUNTS)
        self._terminating: set[str] = set()
        catalog.watch_all(self._object_changed)
        caches.removed_handlers.append(self._pod_removed)

    def changed(self, old: Obj | None, new: Obj | None) -> None:
        super().changed(old, new)
        if new is not None and is_deleted(new):
            self._terminating.add(new["metadata"]["name"])
        elif old is not None:
            self._terminating.discard(old["metadata"]["name"])

    async def sync(self, obj: Obj) -> None:
        name = obj["metadata"]["name"]
        if is_deleted(obj):
            await self._empty(obj)
        elif object_key(name, DEFAULT_ACCOUNT) not in self._accounts:
            account = {"metadata": {"name": DEFAULT_ACCOUNT, "namespace": name}}
            await self.change(obj, requests.create(SERVICE_ACCOUNTS, account))

    async def _empty(self, namespace: Obj) -> None:
        name, finalizers = namespace["metadata"]["name"], (namespace.get("spec") or EMPTY).get("finalizers") or []
        if FINALIZER not in finalizers:
            return
        resources = [kind.resource for kind in self._catalog.kinds.values() if kind.namespaced]
        if occupied := await self._occupied(name, resources):
            options = {"propagationPolicy": "Background"}
            await self.change(namespace, *(Request("deletecollection", each, name, body=options) for each in occupied))
        if not await self._occupied(name, occupied):
            rest = {"finalizers": [each for each in finalizers if each != FINALIZER]}
            await self.change(
                namespace, Request("update", NAMESPACES, "", name, namespace | {"spec": rest}, "finalize")
            )

    async def _occupied(self, namespace: str, resources: list[str]) -> list[str]:
        """Return the resources that have objects in the namespace. The server is asked, as the caches may be behind."""
        answers = {each: self.context.client.send(Request("list", each, namespace)) for each in resources}
        return [each for each, answer in answers.items() if (reply := await answer).ok and reply.body["items"]]

    def _object_changed(self, resource: str, old: Obj | None, new: Obj | None) -> None:
        if new is None and old is not None:
            namespace = old["metadata"].get("namespace")
            if namespace in self._terminating or resource == SERVICE_ACCOUNTS:
                self.enqueue(namespace, _BATCH_SECONDS)

    def _pod_removed(self, pod: Pod) -> None:
        if pod.namespace in self._terminating:
            self.enqueue(pod.namespace, _BATCH_SECONDS)
