"""The scenario's client limits, as the real programs take them."""

from apiserver.model.objects import Obj
from emulator.scenario.scenario import Scenario
from schedulers.settings import SchedulerSpec

# Requests a second and at once, by the component's key under `controlPlane`.
DEFAULT_LIMITS = {"scheduler": (50.0, 100), "controllerManager": (20.0, 30), "kubelet": (50.0, 100)}


def controller_manager_flags(scenario: Scenario) -> list[str]:
    return []


def client_connection(scenario: Scenario, scheduler: SchedulerSpec) -> Obj:
    """It is laid over the `clientConnection` of the scheduler's own configuration."""
    return {}
