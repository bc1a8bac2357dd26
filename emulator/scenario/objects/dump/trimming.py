"""Leaves out of a dump what belongs to the machinery of its own cluster, and lets its objects share equal parts."""

from hashlib import blake2b
from typing import Any

from msgspec import msgpack

from apiserver.model import kinds
from apiserver.model.devices.objects import CLAIM_FINALIZER
from apiserver.model.devices.pod_claims import consumers_of
from apiserver.model.objects import EMPTY, Obj
from apiserver.model.requests import Request

# The holders of the Leases do not run here, events.k8s.io repeats the core API's Events, and the
# others describe another run of schedlab.
_OF_THE_SOURCE = (kinds.LEASES, kinds.EVENTS_V1, kinds.CLUSTER_SETTINGS, kinds.OFFERS)
_POD_OWNERS = (
    *(kinds.DEPLOYMENTS, kinds.REPLICA_SETS, kinds.REPLICATION_CONTROLLERS, kinds.STATEFUL_SETS, kinds.DAEMON_SETS),
    *(kinds.JOBS, kinds.CRON_JOBS),
)
_TOKEN_VOLUME = "kube-api-access-"
_CONTAINER_IDS = ("containerID", "imageID", "volumeMounts", "user")


def is_left_out(dumped: Request) -> bool:
    """Return whether the object has no place in the run. That includes one that only finalizers still kept."""
    metadata = dumped.body["metadata"]
    if "deletionTimestamp" in metadata and dumped.resource == kinds.PODS:
        return bool(metadata.get("deletionGracePeriodSeconds") == 0)
    if "deletionTimestamp" in metadata and dumped.resource == kinds.RESOURCE_CLAIMS:
        return not consumers_of(dumped.body)
    if calls_out(dumped) or selects_nodes_by_device(dumped):
        return True
    return dumped.resource in _OF_THE_SOURCE or ("deletionTimestamp" in metadata and dumped.resource in _POD_OWNERS)


def calls_out(dumped: Request) -> bool:
    """Return whether the object would have the run call a webhook of the dumped cluster."""
    is_configuration = dumped.resource in (kinds.MUTATING_WEBHOOKS, kinds.VALIDATING_WEBHOOKS)
    return is_configuration and any("url" in each.get("clientConfig", ()) for each in dumped.body.get("webhooks", ()))


def selects_nodes_by_device(dumped: Request) -> bool:
    """Return whether the object is a slice that needs the alpha feature of partitionable devices."""
    return dumped.resource == kinds.RESOURCE_SLICES and "perDeviceNodeSelection" in dumped.body.get("spec", EMPTY)


def drop_null_times(obj: Obj) -> None:
    """Remove in place the null that upstream prints in each of a pod's conditions, which makes type checks slow."""
    for condition in obj["status"].get("conditions") or () if obj["kind"] == "Pod" and obj.get("status") else ():
        if condition.get("lastProbeTime", "") is None:
            del condition["lastProbeTime"]


def trim(resource: str, obj: Obj) -> None:
    """Remove from a dumped object, in place, what would act or take memory to no purpose."""
    finalizers = obj["metadata"].pop("finalizers", ())  # most of the controllers that would remove them do not run here
    if resource == kinds.RESOURCE_CLAIMS:
        obj["metadata"] |= {"finalizers": [CLAIM_FINALIZER]} if CLAIM_FINALIZER in finalizers else {}
        obj.get("status", {}).pop("devices", None)  # what the real drivers reported
    elif resource == kinds.NAMESPACES:
        obj.pop("status", None)  # a namespace that was terminating stays, with all that the dump has in it
    elif resource == kinds.PODS:
        obj["metadata"].pop("managedFields", None)
        _drop_token_volume(obj.get("spec", {}))
        status = obj.get("status", EMPTY)
        for container in (*status.get("containerStatuses", ()), *status.get("initContainerStatuses", ())):
            for key in _CONTAINER_IDS:
                container.pop(key, None)


def _drop_token_volume(spec: Obj) -> None:
    """Drop the service account's volume, whose random name is all that tells most pods' specs from their siblings'."""
    names = [
        v["name"] for v in spec.get("volumes", ()) if "projected" in v and v.get("name", "").startswith(_TOKEN_VOLUME)
    ]
    if not names:
        return
    containers = (each for key in ("containers", "initContainers", "ephemeralContainers") for each in spec.get(key, ()))
    for holder, key in ((spec, "volumes"), *((each, "volumeMounts") for each in containers)):
        holder[key] = [each for each in holder.get(key, ()) if each.get("name") not in names]
        if not holder[key]:
            del holder[key]


class SharedParts:
    """Keeps one copy of each part that a file's objects have in common. Nobody may change such a part afterwards."""

    def __init__(self) -> None:
        self._parts: dict[str | bytes, Any] = {}  # a string by itself, and anything else by its digest
        self._encode = msgpack.Encoder().encode

    def share(self, obj: Obj) -> None:
        """Replace, in place, each member of the object's spec and status, and its labels, by an equal earlier one."""
        for part in (obj.get("spec"), obj.get("status")):
            if type(part) is dict:
                for key, member in part.items():
                    part[key] = self._shared(member)
        for key in ("labels", "ownerReferences", "namespace", "generateName", "creationTimestamp"):
            if key in (metadata := obj["metadata"]):
                metadata[key] = self._shared(metadata[key])

    def _shared(self, value: Any) -> Any:
        """Return an equal earlier value. A new list or mapping still shares its members."""
        if type(value) is str:
            return self._parts.setdefault(value, value)
        if type(value) not in (dict, list):
            return value
        known = self._parts.setdefault(blake2b(self._encode(value), digest_size=16).digest(), value)
        if known is value:
            for place, member in value.items() if type(value) is dict else enumerate(value):
                value[place] = self._shared(member)
        return known
