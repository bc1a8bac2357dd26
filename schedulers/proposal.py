"""What an engine decides in one attempt."""

from dataclasses import dataclass, field
from typing import NamedTuple

from apiserver.client.client import Client
from apiserver.model.core.gpus.values import Shares
from apiserver.model.core.pod import Pod
from apiserver.model.requests import Reply, Request
from schedulers.view import View


class Place(NamedTuple):
    """A pod and the node that it is to be bound to."""

    pod: Pod
    node: str


@dataclass(slots=True)
class Proposal:
    """The outcome of one attempt. Placements are assumed as they are added, so the rest of the turn sees them."""

    view: View
    jobs: list[str] = field(default_factory=list)  # the jobs attempted: each costs thinkTime.job
    tasks: int = 0  # each costs thinkTime.task
    groups: list[list[Place]] = field(default_factory=list)  # each lands whole or not at all
    writes: list[Request] = field(default_factory=list)  # statuses, evictions: sent with the commit
    held: int = 0  # how many tasks the attempt found room for
    unsent_writes: int = 0  # further writes that the real scheduler would make; they count towards the limit
    victims: dict[str, list[Pod]] = field(default_factory=dict)  # by the placed pod's UID: removed inside the commit
    refused: tuple[str, ...] = ()  # after the commit: the UIDs of the pods whose binding a webhook has refused
    pod: str = ""  # the key of the pod that was attempted, if the engine takes one pod at a time

    def place(self, pod: Pod, row: int, gpus: Shares | None = None) -> None:
        """Place the pod on the row's node, in a group of its own."""
        self.groups.append([self.hold(pod, row, gpus)])

    def hold(self, pod: Pod, row: int, gpus: Shares | None = None) -> Place:
        """Keep room for the pod without committing it, until the Place is added to a group or released."""
        cell = self.view.cell
        node = cell.rows[row].name
        if pod.shape.gpu:
            self.view.assume(pod, row, gpus)
        else:
            cell.assume(pod, node)
        self.held += 1
        return Place(pod, node)

    def release(self, held: Place) -> None:
        self.view.cell.forget(held.pod.uid)

    def placements(self) -> list[Place]:
        return [place for group in self.groups for place in group]


def submit_advisory(client: Client, write: Request) -> None:
    """Send a write that a webhook or a terminating namespace may refuse. Only an invalid write stops the scheduler."""
    write.quiet = True
    client.submit(write, _raise_if_invalid)


def _raise_if_invalid(reply: Reply) -> None:
    if reply.code == 422:
        reply.result()
