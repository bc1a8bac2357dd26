"""Builds objects as the dump of a real cluster has them."""

from apiserver.model.objects import controller_reference, merge_patch
from tests.support.builders import node, pod

THEN, NOW = "2026-06-01T00:00:00Z", "2026-07-01T12:00:30Z"


def running(since=THEN, **container):
    state = {"name": "main", "ready": True, "restartCount": 0, "state": {"running": {"startedAt": since}}} | container
    ready = {"type": "Ready", "status": str(state["ready"]), "lastTransitionTime": since}
    return {"phase": "Running", "startTime": since, "conditions": [ready], "containerStatuses": [state]}


def dumped(obj, owner=None, **metadata):
    name = metadata.get("name", obj["metadata"]["name"])
    owners = [controller_reference(owner)] if owner else None
    stored = {
        "uid": f"uid-{obj['kind']}-{name}".lower(),
        "resourceVersion": "7",
        "creationTimestamp": THEN,
        "ownerReferences": owners,
    }
    return merge_patch(obj, {"metadata": stored | metadata})


def dumped_node(name, ready="True", **options):
    """Its heartbeat dates the dump."""
    conditions = [{"type": "Ready", "status": ready, "lastHeartbeatTime": NOW}]
    return merge_patch(dumped(node(name, **options)), {"status": {"conditions": conditions}})


def pod_of(owner, name, on, status=None, **labels):
    template = owner["spec"]["template"]
    labels = template["metadata"]["labels"] | {key.replace("_", "-"): value for key, value in labels.items()}
    return dumped(pod(name, on=on, labels=labels, spec=template["spec"], status=status or running()), owner)


def replica_set_of(deployment, hash_, **spec):
    label = {"pod-template-hash": hash_}
    parts = {"selector": {"matchLabels": label}, "template": {"metadata": {"labels": label, "creationTimestamp": None}}}
    raw = merge_patch(merge_patch(deployment, {"kind": "ReplicaSet", "spec": parts}), {"spec": spec})
    name = f"{deployment['metadata']['name']}-{hash_}"
    return dumped(raw, deployment, name=name, labels=raw["spec"]["template"]["metadata"]["labels"])
