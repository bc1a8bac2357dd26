"""The NamespaceLifecycle plugin: it guards terminating namespaces and those of the system."""

from apiserver.model import errors
from apiserver.model.kinds import NAMESPACES
from apiserver.model.objects import Obj
from apiserver.registry.state.head import Head

_IMMORTAL = ("default", "kube-system", "kube-public")


def check_open(head: Head, resource: str, metadata: Obj) -> None:
    """Refuse a new object unless its namespace exists and is not terminating."""
    namespace = metadata["namespace"]
    if "deletionTimestamp" in head.get(NAMESPACES, "", namespace)["metadata"]:
        message = f"namespace {namespace} is being terminated"
        raise errors.forbidden(
            resource,
            metadata.get("name") or metadata.get("generateName", ""),
            f"unable to create new content in namespace {namespace} because it is being terminated",
            causes=[{"reason": "NamespaceTerminating", "message": message, "field": "metadata.namespace"}],
        )


def check_deletable(head: Head, namespace: str) -> None:
    if namespace in _IMMORTAL:
        raise errors.forbidden(NAMESPACES, namespace, "this namespace may not be deleted")
