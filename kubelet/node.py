"""One node's kubelet: it admits the pods bound to it, and runs each for its duration."""

from dataclasses import dataclass

from apiserver.client.clock import Timer
from apiserver.client.context import Context
from apiserver.model import requests
from apiserver.model.behaviour import behaviour_of
from apiserver.model.fit import NodeLoad, misfit
from apiserver.model.kinds import PODS
from apiserver.model.node import Node
from apiserver.model.objects import Obj, parse_timestamp
from apiserver.model.pod import Pod
from kubelet import status

SIGTERM_EXIT_CODE = 143


@dataclass(slots=True)
class _Admitted:
    pod: Pod
    started: str = ""
    timer: Timer | None = None


class Kubelet:
    def __init__(self, context: Context, node: Node, start_latency: float) -> None:
        self.node = node
        self._context, self._start_latency = context, start_latency
        self._load = NodeLoad()
        self._admitted: dict[str, _Admitted] = {}

    def add(self, pod: Pod) -> None:
        """A pod that is new to this kubelet. A rejection is final."""
        if pod.terminating:
            self._context.client.submit(requests.delete(PODS, pod.raw, grace=0))
        elif rejection := misfit(pod, self.node, self._load):
            self._report(pod, status.rejected(rejection, self._context.clock.timestamp()))
            self._context.emit_event(pod.raw, "Warning", rejection.reason, rejection.message, "kubelet")
        else:
            self._admit(pod)

    def update(self, pod: Pod) -> None:
        admitted = self._admitted.get(pod.uid)
        if admitted and pod.finished:
            self.remove(pod)
        elif admitted and pod.terminating:
            self._finish(admitted, SIGTERM_EXIT_CODE)
        elif admitted:
            if pod.annotations != admitted.pod.annotations:
                self._load.remove(admitted.pod)
                self._load.add(pod)
            admitted.pod = pod
        if pod.terminating:
            self._context.client.submit(requests.delete(PODS, pod.raw, grace=0))

    def remove(self, pod: Pod) -> None:
        if admitted := self._admitted.pop(pod.uid, None):
            self._load.remove(admitted.pod)
            if admitted.timer:
                admitted.timer.cancel()

    def shut_down(self) -> None:
        for admitted in list(self._admitted.values()):
            self.remove(admitted.pod)

    def _admit(self, pod: Pod) -> None:
        clock = self._context.clock
        admitted = self._admitted[pod.uid] = _Admitted(pod)
        self._load.add(pod)
        if pod.phase == "Running":  # it was started before this kubelet was
            admitted.started = pod.raw["status"].get("startTime") or clock.timestamp()
            self._run(admitted, max(0.0, clock.unix_time() - parse_timestamp(admitted.started)))
        elif self._start_latency:
            admitted.timer = clock.call_later(self._start_latency, self._start, admitted)
        else:
            self._start(admitted)

    def _start(self, admitted: _Admitted) -> None:
        admitted.started = self._context.clock.timestamp()
        self._report(admitted.pod, status.running(admitted.pod, admitted.started))
        self._run(admitted, 0.0)

    def _run(self, admitted: _Admitted, elapsed: float) -> None:
        duration, exit_code = behaviour_of(admitted.pod)
        if duration is not None:
            admitted.timer = self._context.clock.call_later(duration - elapsed, self._finish, admitted, exit_code)

    def _finish(self, admitted: _Admitted, exit_code: int) -> None:
        self.remove(admitted.pod)  # first: whoever hears of the end may count on the room
        now = self._context.clock.timestamp()
        self._report(admitted.pod, status.finished(admitted.pod, exit_code, admitted.started or now, now))

    def _report(self, pod: Pod, new_status: Obj) -> None:
        self._context.client.submit(requests.patch_status(PODS, pod.raw, new_status))
