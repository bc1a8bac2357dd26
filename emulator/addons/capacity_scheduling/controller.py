"""The status of CapacityScheduling's ElasticQuotas."""

from collections import defaultdict

from apiserver.client.context import Context
from apiserver.model.apis.quota_kinds import ELASTIC_QUOTAS
from apiserver.model.core.pod import Pod
from apiserver.model.objects import EMPTY, Obj
from apiserver.model.values.quantity import Resources, add_resources, format_resources
from emulator.controllers.base.caches import Caches
from emulator.controllers.base.reconciler import Reconciler
from emulator.controllers.workloads.pod_owner import STATUS_BATCH_SECONDS


class ElasticQuotaController(Reconciler):
    """Writes `status.used`: the requests of the namespace's running pods. The plugin keeps a count of its own."""

    resource, source = ELASTIC_QUOTAS, "ElasticQuotaController"

    def __init__(self, context: Context, caches: Caches) -> None:
        super().__init__(context, caches)
        self._used: dict[str, Resources] = defaultdict(dict)  # by namespace
        caches.pod_handlers.append(self._pod_changed)
        for pod in caches.pods.values():
            self._pod_changed(None, pod)

    async def sync(self, obj: Obj) -> None:
        spec, running = obj.get("spec") or EMPTY, self._used[obj["metadata"]["namespace"]]
        used = dict.fromkeys([*spec.get("min", ()), *spec.get("max", ())], 0)
        used |= {name: amount for name, amount in running.items() if amount and name != "pods"}
        before = (obj.get("status") or EMPTY).get("used") or ()
        await self.report(obj, {"used": dict.fromkeys(before) | format_resources(used)})

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if old and new and old.phase == new.phase and old.shape is new.shape:
            return
        for pod, change in ((old, -1), (new, 1)):
            if pod and pod.phase == "Running":
                add_resources(self._used[pod.namespace], pod.shape.requests, change)
                for key in self.objects:
                    if key.partition("/")[0] == pod.namespace:
                        self.enqueue(key, STATUS_BATCH_SECONDS)
