"""Makes a dump's workloads recognise their own pods, so that none of them starts a rollout."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress

from apiserver.model.kinds import CONTROLLER_REVISIONS, DEPLOYMENTS, PODS, REPLICA_SETS
from apiserver.model.objects import EMPTY, Obj, controller_of, controller_reference, merge_patch
from apiserver.model.requests import Request
from apiserver.model.schema.conformance import WrongTypeError, conform
from apiserver.registry.defaults import with_defaults
from emulator.controllers.workloads.templates import TEMPLATE_HASH
from emulator.scenario.objects.field_types import POD_TEMPLATE


def default_revisions(dumped: Sequence[Request]) -> None:
    """Give each ControllerRevision's template the defaults that its owner's template gets, so that the two match."""
    for revision in (each.body for each in dumped if each.resource == CONTROLLER_REVISIONS):
        with suppress(KeyError, TypeError, WrongTypeError):  # a revision's data may be anything
            template = with_defaults(conform(revision["data"]["spec"]["template"], POD_TEMPLATE).value, POD_TEMPLATE)
            revision["data"] = revision["data"] | {"spec": {"template": template | {"$patch": "replace"}}}


def missing_replica_sets(dumped: Sequence[Request]) -> Iterator[tuple[Request, Request]]:
    """Yield each Deployment that was dumped with its pods but without ReplicaSets, and the ReplicaSet that it had."""
    has_set = {
        (each.namespace, (controller_of(each.body) or EMPTY).get("name"))
        for each in dumped
        if each.resource == REPLICA_SETS
    }
    bare = {
        key: each
        for each in dumped
        if each.resource == DEPLOYMENTS and (key := (each.namespace, each.body["metadata"].get("name"))) not in has_set
    }
    pods: dict[tuple[str, str], list[Obj]] = defaultdict(list)
    for pod in (each for each in dumped if bare and each.resource == PODS):
        owner, hash_ = controller_of(pod.body) or EMPTY, pod.body["metadata"].get("labels", EMPTY).get(TEMPLATE_HASH)
        if owner.get("kind") == "ReplicaSet" and owner.get("name", "").endswith(f"-{hash_}"):
            pods[pod.namespace, owner["name"].removesuffix(f"-{hash_}")].append(pod.body)
    for key, deployment in bare.items():
        if key in pods and "template" in deployment.body.get("spec", EMPTY):
            newest = max(pods[key], key=lambda pod: pod["metadata"].get("creationTimestamp", ""))
            body = _replica_set(deployment.body, newest)
            yield deployment, Request("create", REPLICA_SETS, deployment.namespace, body=body, restore=True)


def _replica_set(deployment: Obj, pod: Obj) -> Obj:
    reference, spec = controller_of(pod) or EMPTY, deployment["spec"]
    label = {TEMPLATE_HASH: pod["metadata"]["labels"][TEMPLATE_HASH]}
    own = {key: spec[key] for key in ("replicas", "minReadySeconds", "selector", "template") if key in spec}
    own = merge_patch(own, {"selector": {"matchLabels": label}, "template": {"metadata": {"labels": label}}})
    metadata = {
        "name": reference["name"],
        "namespace": deployment["metadata"]["namespace"],
        "uid": reference.get("uid") or f"{deployment['metadata']['uid']}-{label[TEMPLATE_HASH]}",
        "labels": own["template"]["metadata"]["labels"],
        "ownerReferences": [controller_reference(deployment)],
    }
    return {"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": metadata, "spec": own}
