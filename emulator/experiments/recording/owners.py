"""Owners of a kind that schedlab does not know, such as an operator's. Only their outline is kept.

Any field of such an object may be confidential, and none has an effect.
"""

from apiserver.model.kinds import Kind
from apiserver.model.objects import Obj


def outline(obj: Obj) -> Obj:
    """Return the object's metadata and its count of replicas, which disruption budgets and autoscalers ask for."""
    kept = {key: obj[key] for key in ("apiVersion", "kind", "metadata")}
    for part in ("spec", "status"):
        if isinstance(obj.get(part), dict) and isinstance(replicas := obj[part].get("replicas"), int):
            kept[part] = {"replicas": replicas}
    return kept


def definition_of(kind: Kind) -> Obj:
    """Return a CustomResourceDefinition under which the outlines of this kind can be loaded."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    version: Obj = {"name": kind.version, "served": True, "storage": True, "schema": schema}
    if "scale" in kind.subresources:
        paths = {"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas"}
        version["subresources"] = {"scale": paths}
    metadata: Obj = {"name": kind.resource}
    if f".{kind.group}".endswith((".k8s.io", ".kubernetes.io")):
        metadata["annotations"] = {"api-approved.kubernetes.io": "unapproved, an outline in a snapshot"}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": metadata,
        "spec": {
            "group": kind.group,
            "scope": "Namespaced" if kind.namespaced else "Cluster",
            "names": {"plural": kind.plural, "kind": kind.name},
            "versions": [version],
        },
    }
