"""The scenario's client limits, as the real programs take them."""

from apiserver.model.objects import Obj
from emulator.scenario.scenario import Scenario

# Requests a second and at once, by the component's key under `controlPlane`.
DEFAULT_LIMITS = {"scheduler": (50.0, 100), "controllerManager": (20.0, 30), "kubelet": (50.0, 100)}


def controller_manager_flags(scenario: Scenario) -> list[str]:
    return []


def client_connection(scenario: Scenario, own: Obj) -> Obj:
    """For a kube-scheduler whose configuration has `own` as its `clientConnection`."""
    return own
