"""Deletes a workload's Deployment once its `duration` has passed, counted from its first running pod."""

from apiserver.client.context import Context
from apiserver.model.core.pod import JOB, Pod
from apiserver.model.kinds import DEPLOYMENTS
from emulator.checkpoints import Checkpoints, checkpoint_name
from emulator.controllers.base.retries import send_once
from emulator.scenario.sections.timeline import deletion


class Lifetimes:
    """Times the Deployments. A running lifetime has a checkpoint, so that a restart neither renews nor forgets it."""

    def __init__(self, context: Context, checkpoints: Checkpoints) -> None:
        self._context, self._checkpoints = context, checkpoints
        self._waiting: dict[tuple[str, str], float] = {}  # the lifetimes of Deployments that have yet to start a pod

    def resume(self) -> None:
        for _, saved in self._checkpoints.of_type("lifetime"):
            end = max(0.0, self._checkpoints.on_clock(saved["end"]))
            self._context.clock.call_at(end, self._end, saved["namespace"], saved["deployment"])

    def expect(self, namespace: str, name: str, seconds: float) -> None:
        if not self._checkpoints.get(_checkpoint(namespace, name)):
            self._waiting[namespace, name] = seconds

    def forget(self, namespace: str, name: str) -> None:
        self._waiting.pop((namespace, name), None)

    def pod_runs(self, pod: Pod) -> None:
        name, checkpoints = pod.labels.get(JOB, ""), self._checkpoints
        if (seconds := self._waiting.pop((pod.namespace, name), None)) is not None:
            end = checkpoints.now() + seconds
            checkpoints.save(_checkpoint(pod.namespace, name), namespace=pod.namespace, deployment=name, end=end)
            self._context.clock.call_later(seconds, self._end, pod.namespace, name)

    def _end(self, namespace: str, name: str) -> None:
        self._context.log("deleting Deployment %s/%s, as its duration has passed", namespace, name)
        send_once(self._context.client, deletion(DEPLOYMENTS, namespace, name))
        self._checkpoints.remove(_checkpoint(namespace, name))


def _checkpoint(namespace: str, name: str) -> str:
    return checkpoint_name("lifetime", f"{namespace}/{name}")
