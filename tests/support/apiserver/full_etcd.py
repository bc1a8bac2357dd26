"""Fills an etcd that has a small quota."""

from itertools import count

QUOTA = "--quota-backend-bytes=4000000"
DEFAULT = "/api/v1/namespaces/default"
MAPS = f"{DEFAULT}/configmaps"


def create(served, name, size=1):
    return served.request("POST", MAPS, {"metadata": {"name": name}, "data": {"x": "x" * size}})


def names(served, path=MAPS):
    return [item["metadata"]["name"] for item in served.get(path)["items"]]


def fill(served):
    """Return the message of the first refusal."""
    for number in count():
        code, status = create(served, f"big-{number}", 500_000)
        if code != 201:
            return status["message"]
