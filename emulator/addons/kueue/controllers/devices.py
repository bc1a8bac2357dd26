"""The quota that a pod's ResourceClaimTemplates take, by the `deviceClassMappings` of their classes."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from itertools import islice

from apiserver.model.devices.objects import DeviceId, Option, parse_claim, parse_class, parse_slice
from apiserver.model.kinds import DEVICE_CLASSES, RESOURCE_CLAIM_TEMPLATES, RESOURCE_SLICES
from apiserver.model.objects import Obj, object_key
from emulator.addons.kueue.quota.workload import PodSet, Workload
from emulator.controllers.base.caches import Caches


class _InadmissibleError(Exception):
    """A workload's claims cannot be counted."""


class DeviceQuota:
    """Counts the devices of waiting workloads, and has those that cannot be counted reviewed when an input changes."""

    def __init__(self, caches: Caches, review: Callable[[Workload], None]) -> None:
        self._review = review
        self._refused: dict[Workload, None] = {}
        self._templates, self._classes, self._slices = (
            caches.watch(each, self._changed) for each in (RESOURCE_CLAIM_TEMPLATES, DEVICE_CLASSES, RESOURCE_SLICES)
        )

    def count(self, workload: Workload, mappings: Mapping[str, str]) -> str:
        """Add the devices to the workload's pod sets. Return why the workload is inadmissible, or an empty string."""
        if not any("resourceClaims" in each.shape.spec for each in workload.pod_sets):
            return ""
        try:
            workload.pod_sets = tuple(
                self._with_devices(each, workload.namespace, mappings) for each in workload.pod_sets
            )
        except _InadmissibleError as error:
            self._refused[workload] = None
            return str(error)
        return ""

    def _changed(self, old: Obj | None, new: Obj | None) -> None:
        if new is not None:
            refused, self._refused = self._refused, {}
            for workload in (each for each in refused if each.local_queue):
                self._review(workload)

    def _with_devices(self, pod_set: PodSet, namespace: str, mappings: Mapping[str, str]) -> PodSet:
        counts: Counter[str] = Counter()
        for entry in pod_set.shape.spec.get("resourceClaims", ()):
            if not (name := entry.get("resourceClaimTemplateName")):
                raise _InadmissibleError("KueueDRAIntegration feature does not support use of resource claims")
            if (template := self._templates.get(object_key(namespace, name))) is None:
                raise _InadmissibleError(f"ResourceClaimTemplate {name} of podset {pod_set.name} is not found")
            for option in self._counted(name, template):
                if option.device_class not in mappings:
                    unmapped = f"DeviceClass {option.device_class} is not mapped in DRA configuration"
                    raise _InadmissibleError(f"{unmapped} for podset {pod_set.name}")
                counts[mappings[option.device_class]] += option.wanted or 0
        return pod_set._replace(devices=tuple(counts.items()))

    def _counted(self, name: str, template: Obj) -> Iterator[Option]:
        """Yield the template's requests that take quota. Those with selectors must find devices, free or not."""
        matched: set[DeviceId] = set()
        for option, *_ in parse_claim({"metadata": {"name": name}, "spec": template["spec"]["spec"]}).requests:
            if "/" in option.name or (option.wanted is None and not option.admin_access):
                what = "FirstAvailable device selection" if "/" in option.name else "AllocationMode 'All'"
                raise _InadmissibleError(f"ResourceClaimTemplate {name}: {what} is not supported")
            if option.selectors:
                found = list(
                    islice((each for each in self._matching(option) if each not in matched), option.wanted or 0)
                )
                matched.update(found)
                if len(found) < (option.wanted or 0):
                    raise _InadmissibleError(
                        f"ResourceClaimTemplate {name}: insufficient matching devices for CEL selector in DeviceClass "
                        f"{option.device_class}: {len(found)} device(s) match in the cluster "
                        f"but {option.wanted} requested"
                    )
            if not option.admin_access:
                yield option

    def _matching(self, option: Option) -> Iterator[DeviceId]:
        from apiserver.model.devices.cel.selectors import evaluate  # CEL is loaded only for a selector

        if (raw := self._classes.get(option.device_class)) is None:
            raise _InadmissibleError(f"DeviceClass {option.device_class} is not found")
        expressions = (*parse_class(raw).selectors, *option.selectors)
        for device in (device for each in self._slices.values() for device in parse_slice(each).devices):
            verdicts = (evaluate(each, device.described) for each in expressions)
            if isinstance(verdict := next((each for each in verdicts if each is not True), True), str):
                raise _InadmissibleError(f"CEL evaluation failed for DeviceClass {option.device_class}: {verdict}")
            if verdict:
                yield device.id
