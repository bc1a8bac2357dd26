"""Mends what format 1 stored of dynamic resource allocation. It checked only types, and nothing had any effect."""

import json
from collections.abc import Iterator
from copy import deepcopy

from apiserver.model import kinds
from apiserver.model.objects import EMPTY, Obj, merge_patch
from apiserver.registry.extension import NO_EXTENSION
from apiserver.registry.kinds import strategies_with
from apiserver.registry.validation.pod_claims import check_claim_statuses, check_pod_claims
from apiserver.registry.write.decoding import decoded
from apiserver.storage.store import Tables
from emulator.runtime.server.migration import INVALID_SPEC

_NONE = "invalid.schedlab"
_UNSATISFIABLE = {"devices": {"requests": [{"name": "invalid", "exactly": {"deviceClassName": _NONE}}]}}
_HARMLESS_SPECS: dict[str, Obj] = {
    kinds.DEVICE_CLASSES: {"selectors": [{"cel": {"expression": "false"}}]},
    kinds.RESOURCE_CLAIMS: _UNSATISFIABLE,
    kinds.RESOURCE_CLAIM_TEMPLATES: {"spec": _UNSATISFIABLE},
    kinds.RESOURCE_SLICES: {"driver": _NONE, "nodeName": _NONE, "pool": {"name": _NONE, "resourceSliceCount": 1}},
}
_WITH_POD_TEMPLATES = (
    *(kinds.DEPLOYMENTS, kinds.REPLICA_SETS, kinds.REPLICATION_CONTROLLERS, kinds.STATEFUL_SETS, kinds.DAEMON_SETS),
    kinds.JOBS,
)


def complete_device_objects(stored: Tables) -> Iterator[tuple[str, Obj]]:
    """Give each object its defaults. An invalid one offers or gets no device, and keeps its spec in an annotation."""
    for resource, harmless in _HARMLESS_SPECS.items():
        strategy = strategies_with(NO_EXTENSION)[resource]
        assert strategy.prepare and strategy.validate
        for old in stored[resource].values():
            new = strategy.prepare(decoded(strategy.kind, old), None)
            if next(iter(strategy.validate(new, None)), None):
                noted = merge_patch(old, {"metadata": {"annotations": {INVALID_SPEC: json.dumps(old.get("spec"))}}})
                new = decoded(strategy.kind, noted | {"spec": harmless, "status": None})
            if new != old:
                yield resource, new


def drop_invalid_pod_claims(stored: Tables) -> Iterator[tuple[str, Obj]]:
    """Remove the claims of each pod and pod template that would now be refused because of them."""
    for resource in (kinds.PODS, *_WITH_POD_TEMPLATES):
        for old in stored[resource].values():
            if _has_invalid_claims(old if resource == kinds.PODS else old["spec"]["template"]):
                new = deepcopy(old)
                _drop_claims(new if resource == kinds.PODS else new["spec"]["template"])
                yield resource, new


def _has_invalid_claims(pod: Obj) -> bool:
    return any(check_pod_claims(pod["spec"], "")) or ("status" in pod and any(check_claim_statuses(pod)))


def _drop_claims(pod: Obj) -> None:
    spec = pod["spec"]
    spec.pop("resourceClaims", None)
    pod.get("status", {}).pop("resourceClaimStatuses", None)
    for holder in (spec, *spec.get("containers", ()), *spec.get("initContainers", ())):
        if "claims" in holder.get("resources", EMPTY):
            del holder["resources"]["claims"]
