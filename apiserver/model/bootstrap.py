"""The objects that every cluster has."""

from apiserver.model import requests
from apiserver.model.kinds import NAMESPACES, PRIORITY_CLASSES
from apiserver.model.requests import Request

SYSTEM_NAMESPACES = ("default", "kube-system", "kube-public", "kube-node-lease")
SYSTEM_PRIORITIES = {"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}


def system_objects() -> list[Request]:
    """Return the requests that create the system namespaces and priority classes."""
    namespaces = [requests.create(NAMESPACES, {"metadata": {"name": name}}) for name in SYSTEM_NAMESPACES]
    classes = [{"metadata": {"name": name}, "value": value} for name, value in SYSTEM_PRIORITIES.items()]
    return namespaces + [requests.create(PRIORITY_CLASSES, each) for each in classes]
