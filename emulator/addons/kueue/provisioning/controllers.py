"""The controller of the admission checks that ask the Cluster Autoscaler for nodes. It works through the API alone."""

from collections import defaultdict

from apiserver.client.context import Context
from apiserver.model import requests
from apiserver.model.kinds import POD_TEMPLATES
from apiserver.model.objects import EMPTY, Obj, controller_of, controller_reference, key_of
from emulator.addons.kueue.api import names
from emulator.addons.kueue.api.checks import is_provisioning, provisioning_config
from emulator.addons.kueue.api.status import valid_states
from emulator.addons.kueue.controllers.framework import on_flavors
from emulator.addons.kueue.controllers.shapes import with_requests
from emulator.addons.kueue.provisioning import rules
from emulator.controllers.base.caches import Caches
from emulator.controllers.base.conditions import holds, status_of
from emulator.controllers.base.reconciler import Reconciler

_SOURCE = "kueue-provisioning-request-controller"


class CheckActivator(Reconciler):
    """Marks a provisioning check as active while its ProvisioningRequestConfig exists."""

    resource, source = names.ADMISSION_CHECKS, _SOURCE

    def __init__(self, context: Context, caches: Caches) -> None:
        super().__init__(context, caches)
        self._configs = caches.watch(names.PROVISIONING_CONFIGS, self._config_changed)
        self._config_changed(None, None)

    async def sync(self, check: Obj) -> None:
        if not is_provisioning(check):
            return
        config = provisioning_config(check, self._configs)
        status, reason, message = "True", "Active", "The admission check is active"
        if isinstance(config, str):
            status, reason, message = "False", "BadParametersRef", config
        if status_of(check, "Active") != status:
            condition = {"type": "Active", "status": status, "reason": reason, "message": message}
            await self.report(check, {"conditions": [condition | {"lastTransitionTime": self.clock.timestamp()}]})

    def _config_changed(self, old: Obj | None, new: Obj | None) -> None:
        for name in self.objects:
            self.enqueue(name)


class ProvisioningController(Reconciler):
    """Keeps a ProvisioningRequest for each such check of a Workload with quota, and copies its outcome to the check."""

    resource, source = names.WORKLOADS, _SOURCE

    def __init__(self, context: Context, caches: Caches) -> None:
        self._owned: dict[str, dict[str, Obj]] = defaultdict(dict)  # the requests, by their Workload's UID and name
        super().__init__(context, caches)
        self._checks = caches.watch(names.ADMISSION_CHECKS, self._input_changed)
        self._configs = caches.watch(names.PROVISIONING_CONFIGS, self._input_changed)
        self._flavors, self._templates = caches.watch(names.RESOURCE_FLAVORS), caches.watch(POD_TEMPLATES)
        for request in caches.watch(names.PROVISIONING_REQUESTS, self._request_changed).values():
            self._request_changed(None, request)
        self._input_changed(None, None)

    def changed(self, old: Obj | None, new: Obj | None) -> None:
        if new is None or valid_states(new) or new["metadata"]["uid"] in self._owned:
            super().changed(old, new)

    async def sync(self, workload: Obj) -> None:
        unused = dict(self._owned.get(workload["metadata"]["uid"], EMPTY))
        is_over = holds(workload, "Finished") or holds(workload, "Evicted")
        if not is_over and (workload.get("status") or EMPTY).get("admission"):
            states = [each | await self._follow(workload, each, unused) for each in valid_states(workload)]
            await self._store(workload, states)
        await self.change(workload, *(requests.delete(names.PROVISIONING_REQUESTS, each) for each in unused.values()))

    async def _follow(self, workload: Obj, state: Obj, unused: dict[str, Obj]) -> Obj:
        """Return the changes to a check's state. Its current request is taken out of `unused`, or is created."""
        if not is_provisioning(check := self._checks.get(state["name"], EMPTY)):
            return {}
        if isinstance(config := provisioning_config(check, self._configs), str):
            return {"state": "Pending", "message": "the check is not active"}
        if not (demands := rules.demands_of(workload, config)):
            return {"state": "Ready", "message": "the provisioning request is not needed"}
        wanted = rules.new_request(rules.request_name(workload, state), workload, config, demands)
        if (request := unused.get(name := wanted["metadata"]["name"])) is None:
            return await self._create(workload, wanted, demands) if state["state"] == "Pending" else {}
        if not rules.follows(request, wanted):
            return {}
        del unused[name]
        return rules.verdict(state, request, workload, config, demands)

    async def _create(self, workload: Obj, request: Obj, demands: list[rules.Demand]) -> Obj:
        """The PodTemplates must exist before the request does, and so the Workload owns them at first."""
        name = request["metadata"]["name"]
        templates = [self._pod_template(workload, name, each) for each in demands]
        stale = (self._templates.get(key_of(each)) for each in templates)
        await self.change(workload, *(requests.delete(POD_TEMPLATES, each) for each in stale if each))
        created = await self.write(workload, *(requests.create(POD_TEMPLATES, each) for each in templates))
        if not (reply := next((each for each in created if not each.ok), None)):
            (reply,) = await self.write(workload, requests.create(names.PROVISIONING_REQUESTS, request))
        if reply.code == 422:
            message = f'Error creating ProvisioningRequest "{name}": {reply.body["message"]}'
            self.event(workload, "FailedCreate", message, "Warning")
            return {"message": message}
        owners = {"metadata": {"ownerReferences": [controller_reference(reply.result())]}}
        await self.change(workload, *(requests.patch(POD_TEMPLATES, each.body, owners) for each in created))
        self.event(workload, "ProvisioningRequestCreated", f'Created ProvisioningRequest: "{name}"')
        return {}

    def _pod_template(self, workload: Obj, request: str, demand: rules.Demand) -> Obj:
        assignments = workload["status"]["admission"]["podSetAssignments"]
        assigned = next((each for each in assignments if each.get("name") == demand.pod_sets[0]), EMPTY)
        flavors = [self._flavors[name] for name in assigned.get("flavors", EMPTY).values() if name in self._flavors]
        spec = on_flavors(with_requests(demand.template["spec"]), [each["spec"] for each in flavors])
        metadata = rules.owned_metadata(rules.template_name(request, demand), workload)
        return {"metadata": metadata, "template": demand.template | {"spec": spec}}

    async def _store(self, workload: Obj, states: list[Obj]) -> None:
        """Write the states, unless another controller has changed the Workload meanwhile."""
        before = valid_states(workload)
        if states == before:
            return
        moved = [(old, new) for old, new in zip(before, states, strict=True) if old["state"] != new["state"]]
        for _, new in moved:
            new["lastTransitionTime"] = self.clock.timestamp()
        version = {"resourceVersion": workload["metadata"]["resourceVersion"]}
        changes = {"metadata": version, "status": {"admissionChecks": states}}
        await self.change(workload, requests.patch(self.resource, workload, changes, "status"))
        for old, new in moved:
            message = f"Admission check {new['name']} updated state from {old['state']} to {new['state']}"
            self.event(workload, "AdmissionCheckUpdated", f"{message} with message: {new['message']}")

    def _request_changed(self, old: Obj | None, new: Obj | None) -> None:
        request = new or old
        assert request
        if (owner := controller_of(request)) and owner.get("kind") == "Workload":
            owned, metadata = self._owned[owner["uid"]], request["metadata"]
            owned[metadata["name"]] = request
            if new is None:
                del owned[metadata["name"]]
            if not owned:
                del self._owned[owner["uid"]]
            self.enqueue(f"{metadata['namespace']}/{owner['name']}")

    def _input_changed(self, old: Obj | None, new: Obj | None) -> None:
        for workload in self.objects.values():
            self.changed(None, workload)
