"""Marks the containers that were stuck when the dump was taken, so that the run does not heal them."""

from collections.abc import Iterable

from apiserver.model.core.pod import FINISHED_PHASES, STUCK
from apiserver.model.emulation.behaviour import DURATION, command_script
from apiserver.model.objects import EMPTY, Obj
from emulator.scenario.objects.dump.taken import unix_time
from emulator.scenario.objects.dumps import annotate

_ON_ITS_WAY = ("", "ContainerCreating", "PodInitializing")
_STUCK_AFTER_SECONDS = 600  # a Deployment's default progress deadline


def mark_stuck(pods: Iterable[Obj], now: float) -> None:
    """Annotate each pod with its containers that could not start, or that had long been unready."""
    for pod in pods:
        spec, status = pod.get("spec", EMPTY), pod.get("status", EMPTY)
        if status.get("phase") in FINISHED_PHASES or DURATION in pod["metadata"].get("annotations", ()):
            continue
        statuses = (*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ()))
        if names := {each.get("name") for each in statuses if _is_stuck(each, now)}:
            containers = (*spec.get("initContainers", ()), *spec.get("containers", ()))
            # A container whose command says how it fails goes on failing by itself.
            if stuck := [
                c["name"] for c in containers if c.get("name", "") in names and not command_script(c, None).exit_code
            ]:
                annotate(pod, STUCK, ",".join(stuck))


def _is_stuck(status: Obj, now: float) -> bool:
    state = status.get("state", EMPTY)
    if "waiting" in state:
        return state["waiting"].get("reason", "") not in _ON_ITS_WAY
    if "running" not in state or status.get("ready"):
        return False
    return 0 < unix_time(state["running"].get("startedAt")) < now - _STUCK_AFTER_SECONDS
