"""The scenario's client rate limits, in the form in which the real programs take them."""

from apiserver.model.emulation.control_plane import ControlPlane, RateLimit
from apiserver.model.objects import Obj
from emulator.spec.scenario import Scenario
from schedulers.settings import SchedulerSpec

_NO_LIMIT = RateLimit(100_000, 100_000)
_USUAL = ControlPlane()
DEFAULT_LIMITS = {  # by the component's key under `controlPlane`
    "scheduler": _USUAL.scheduler or _NO_LIMIT,
    "controllerManager": _USUAL.controller_manager or _NO_LIMIT,
    "kubelet": _USUAL.kubelet or _NO_LIMIT,
}


def controller_manager_flags(scenario: Scenario) -> list[str]:
    qps, burst = scenario.control_plane.controller_manager or _NO_LIMIT
    return [f"--kube-api-qps={qps}", f"--kube-api-burst={burst}"]


def client_connection(scheduler: SchedulerSpec) -> Obj:
    return (scheduler.limit or _NO_LIMIT)._asdict()
