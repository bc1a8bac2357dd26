"""The ClusterSettings object, through which a run configures the API server. The server never reads a scenario."""

from collections.abc import Mapping

from apiserver.model.kinds import CLUSTER_SETTINGS, KINDS
from apiserver.model.objects import Obj
from apiserver.model.requests import Request

NAME = "cluster"


def settings_requests(check_bindings: bool, of_add_ons: Mapping[str, object]) -> list[Request]:
    """Return the requests that store the settings. The patches replace the settings of an earlier start."""
    kind, spec = KINDS[CLUSTER_SETTINGS], {"checkBindings": check_bindings}
    settings = {"apiVersion": kind.api_version, "kind": kind.name, "metadata": {"name": NAME}, "spec": spec}
    given = {key: value for key, value in of_add_ons.items() if value}
    return [
        Request("create", CLUSTER_SETTINGS, body=settings),
        Request("patch", CLUSTER_SETTINGS, name=NAME, body={"spec": spec | dict.fromkeys(of_add_ons)}),
        *([Request("patch", CLUSTER_SETTINGS, name=NAME, body={"spec": given})] if given else ()),
    ]


def checks_bindings(stored: dict[str, Obj]) -> bool:
    """Whether a plain Binding must fit its node. `stored` has the ClusterSettings objects by name."""
    spec = stored[NAME].get("spec") if NAME in stored else None
    return isinstance(spec, dict) and spec.get("checkBindings") is True
