"""Readies the dump of a cluster with Kueue, which may lack Kueue's own objects."""

from collections.abc import Iterator, Sequence

from apiserver.model.objects import EMPTY, controller_of, object_key
from apiserver.model.requests import Request
from emulator.addons.kueue.api import names
from emulator.addons.kueue.api.checks import check_rules


def ready_dump(dumped: Sequence[Request]) -> Iterator[tuple[str, str]]:
    """Yield the objects of Kueue that the dump needs.

    A job that runs without its Workload is taken out of its queue, as Kueue would stop it otherwise.
    """
    workloads = (each.body["metadata"] for each in dumped if each.resource == names.WORKLOADS)
    covered = {owner.get("uid") for metadata in workloads for owner in metadata.get("ownerReferences", ())}
    for request in dumped:
        metadata, spec = request.body["metadata"], request.body.get("spec")
        if not isinstance(spec, dict):
            continue
        if request.resource == names.LOCAL_QUEUES:
            yield names.CLUSTER_QUEUES, str(spec.get("clusterQueue", ""))
        if request.resource == names.CLUSTER_QUEUES:
            yield from (
                (names.ADMISSION_CHECKS, each.name) for each in check_rules(spec.get("admissionChecksStrategy"))
            )
        if not (queue := metadata.get("labels", EMPTY).get(names.QUEUE_NAME)):
            continue
        yield names.LOCAL_QUEUES, object_key(request.namespace, queue)
        policy = spec.get("runPolicy") if isinstance(spec.get("runPolicy"), dict) else spec
        uids = {metadata.get("uid"), (controller_of(request.body) or metadata).get("uid")}
        if policy and policy.get("suspend") is False and "schedule" not in spec and covered.isdisjoint(uids):
            metadata["labels"] = {key: value for key, value in metadata["labels"].items() if key != names.QUEUE_NAME}
            yield names.WORKLOADS, object_key(request.namespace, metadata.get("name", ""))
