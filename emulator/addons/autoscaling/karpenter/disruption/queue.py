"""Carries out commands: a node is drained only once all its replacements are initialized."""

from typing import NamedTuple

from emulator.addons.autoscaling.karpenter.cluster import Cluster, Machine
from emulator.addons.autoscaling.karpenter.disruption.simulation import Command
from emulator.addons.autoscaling.karpenter.evictability import DISRUPTED
from emulator.addons.autoscaling.karpenter.lifecycle import Lifecycle
from emulator.addons.autoscaling.karpenter.provisioner import Provisioner
from emulator.addons.autoscaling.karpenter.termination import Terminator

_TIMEOUT_SECONDS = 600.0


class _Waiting(NamedTuple):
    command: Command
    replacements: list[Machine]


class Queue:
    """The commands that wait for their replacements. One is called off if they are deleted, or take too long."""

    def __init__(
        self, cluster: Cluster, provisioner: Provisioner, lifecycle: Lifecycle, terminator: Terminator
    ) -> None:
        self._cluster, self._provisioner = cluster, provisioner
        self._lifecycle, self._terminator = lifecycle, terminator
        self._waiting: dict[str, _Waiting] = {}  # by the name of the first candidate
        cluster.listeners.append(self._check)

    def start(self, command: Command) -> None:
        cluster, name = self._cluster, command.candidates[0].node.name
        for each in command.candidates:
            each.machine.disruption = command.reason
            cluster.context.log("disrupting node %s: %s", each.node.name, command.reason)
            cluster.event(each.node.raw, "DisruptionTerminating", f"Disrupting Node: {command.reason}")
        waiting = self._waiting[name] = _Waiting(command, self._provisioner.carry_out(command.results))
        if waiting.replacements:
            self._mark(command, True)
            cluster.clock.call_later(_TIMEOUT_SECONDS, self._call_off, name, waiting, background=True)
        cluster.changed()

    def _mark(self, command: Command, is_disrupted: bool) -> None:
        for each in command.candidates:
            if not each.machine.is_terminating:
                self._lifecycle.touch(each.node.name)
                self._cluster.clock.spawn(
                    self._cluster.cloud.set_taint(each.node.name, DISRUPTED._asdict(), is_disrupted)
                )

    def _check(self) -> None:
        for name, waiting in list(self._waiting.items()):
            if any(each.is_terminating or each.name not in self._cluster.machines for each in waiting.replacements):
                self._call_off(name, waiting)
            elif all(each.is_initialized for each in waiting.replacements) and name in self._waiting:
                del self._waiting[name]  # first, as a termination calls this method again
                for candidate in waiting.command.candidates:
                    self._terminator.terminate(candidate.machine)

    def _call_off(self, name: str, waiting: _Waiting) -> None:
        if self._waiting.get(name) is waiting:
            del self._waiting[name]
            for each in waiting.command.candidates:
                each.machine.disruption = ""
            self._mark(waiting.command, False)
            self._cluster.changed()
