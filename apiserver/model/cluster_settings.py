"""The ClusterSettings object, through which a run configures the API server. The server never reads a scenario."""

from apiserver.model.kinds import CLUSTER_SETTINGS, KINDS
from apiserver.model.objects import Obj
from apiserver.model.requests import Request

NAME = "cluster"


def settings_requests(check_bindings: bool, kueue: Obj | None = None) -> list[Request]:
    """Return the requests that store the settings. The patches replace the settings of an earlier start."""
    kind, spec = KINDS[CLUSTER_SETTINGS], {"checkBindings": check_bindings}
    settings = {"apiVersion": kind.api_version, "kind": kind.name, "metadata": {"name": NAME}, "spec": spec}
    return [
        Request("create", CLUSTER_SETTINGS, body=settings),
        Request("patch", CLUSTER_SETTINGS, name=NAME, body={"spec": spec | {"kueue": None}}),
        *([Request("patch", CLUSTER_SETTINGS, name=NAME, body={"spec": {"kueue": kueue}})] if kueue else ()),
    ]


def checks_bindings(stored: dict[str, Obj]) -> bool:
    """Whether a plain Binding must fit its node. `stored` has the ClusterSettings objects by name."""
    spec = stored[NAME].get("spec") if NAME in stored else None
    return isinstance(spec, dict) and spec.get("checkBindings") is True
