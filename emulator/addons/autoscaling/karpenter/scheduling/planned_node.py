"""A node that is yet to be launched. Each pod that joins it narrows its labels and its instance types."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from apiserver.model.core.gpu_allocation import choose
from apiserver.model.core.gpus.values import WHOLE
from apiserver.model.core.node import Node, tolerated
from apiserver.model.core.pod import Pod
from apiserver.model.core.shape import HostPort
from apiserver.model.values.quantity import Resources, add_resources
from emulator.addons.autoscaling.karpenter.api.requirements import Requirements, conflict, narrowed
from emulator.addons.autoscaling.karpenter.scheduling.instance_types import Option, Template, fits, unmet_min_values
from emulator.addons.autoscaling.karpenter.scheduling.preferences import Rules
from emulator.addons.autoscaling.karpenter.scheduling.topology import Bearing, within_domains


class Attempt(NamedTuple):
    """A pod at one step of relaxing."""

    pod: Pod
    rules: Rules
    bearing: Bearing
    volumes: list[Requirements]  # a node must meet one of these


@dataclass(eq=False)
class PlannedNode:
    """What upstream's scheduler calls a NodeClaim."""

    template: Template
    requirements: Requirements
    options: list[Option]
    min_values: dict[str, int]
    node: Node | None = None  # a sample under the name that it will get
    pods: list[Pod] = field(default_factory=list)
    requests: Resources = field(default_factory=dict)
    most_room: Resources | None = None  # of each resource, over the options

    def add(self, attempt: Attempt, relaxes_min_values: bool = False) -> str:
        """Add the pod, or return why it does not fit."""
        pod, rules = attempt.pod, attempt.rules
        if (most := self.most_room) and any(n > most.get(name, 0) for name, n in pod.shape.requests.items()):
            return "no instance type has enough resources"
        for taint in self.template.pool.template.taints:
            if not tolerated(taint, rules.tolerations):
                return f"did not tolerate taint {taint.key}={taint.value}:{taint.effect}"
        if key := conflict(self.requirements, rules.requirements, is_open=True):
            return f"incompatible requirements, key {key}"
        base, why = narrowed(self.requirements, rules.requirements), ""
        for volumes in attempt.volumes:
            if key := conflict(base, volumes, is_open=True):
                why = f"incompatible volume requirements, key {key}"
                continue
            labels = within_domains(attempt.bearing, rules, narrowed(base, volumes), is_open=True)
            if not (why := labels if isinstance(labels, str) else self._take(pod, labels, relaxes_min_values)):
                break
        return why

    def _take(self, pod: Pod, requirements: Requirements, relaxes_min_values: bool) -> str:
        options = self.options
        if keys := [key for key in options[0].offer.labels if requirements.get(key) != self.requirements.get(key)]:
            options = [each for each in options if each.offer.meets(requirements, keys)]
        if not options:
            return "no instance type met all requirements"
        add_resources(requests := dict(self.requests), pod.shape.requests)
        options = [each for each in options if fits(requests, each.room)]
        if pod.shape.gpu:
            options = [each for each in options if has_gpus(each.offer.node, None, [*self.pods, pod])]
        if not options:
            return "no instance type has enough resources"
        if not (options := [each for each in options if has_ports(pod, each.ports, self.pods)]):
            return "a host port is taken"
        unmet = unmet_min_values([each.offer for each in options], self.min_values) if self.min_values else {}
        if unmet and not relaxes_min_values:
            return f"minValues requirement is not met for label(s) {', '.join(unmet)}"
        self.requirements, self.options, self.requests = requirements, options, requests
        self.min_values = self.min_values | unmet
        self.most_room = {
            name: amount - requests.get(name, 0) for name, amount in largest(each.room for each in options).items()
        }
        self.pods.append(pod)
        return ""


def largest(sizes: Iterable[Resources]) -> Resources:
    most: Resources = {}
    for size in sizes:
        for name, amount in size.items():
            if amount > most.get(name, 0):
                most[name] = amount
    return most


def has_ports(pod: Pod, taken: Iterable[HostPort], beside: Iterable[Pod]) -> bool:
    if not pod.shape.ports:
        return True
    ports = (*taken, *(port for other in beside for port in other.shape.ports))
    return not any(own.clashes(port) for own in pod.shape.ports for port in ports)


def has_gpus(node: Node, free_now: Sequence[int] | None, pods: list[Pod]) -> bool:
    """Return whether the node's devices hold the pods, when they come in this order. None stands for an empty node."""
    if node.gpus is None:
        return True
    free = [WHOLE] * len(node.gpus.healthy) if free_now is None else list(free_now)
    for request in filter(None, (pod.shape.gpu for pod in pods)):
        if not (shares := choose(request, node.gpus, free)):
            return False
        for device, milli in shares:
            free[device] -= milli
    return True
