"""What an engine decides in one attempt."""

from dataclasses import dataclass, field
from typing import NamedTuple

from apiserver.client.client import Client
from apiserver.model.core.pod import Pod
from apiserver.model.requests import Reply, Request
from schedulers.view import View


class Place(NamedTuple):
    pod: Pod
    node: str


@dataclass(slots=True)
class Proposal:
    """Placements are assumed as they are added, so the rest of the turn sees them."""

    view: View
    jobs: list[str] = field(default_factory=list)  # those attempted: each costs thinkTime.job
    tasks: int = 0  # each costs thinkTime.task
    groups: list[list[Place]] = field(default_factory=list)  # each lands whole or not at all
    writes: list[Request] = field(default_factory=list)  # statuses, evictions: sent with the commit
    held: int = 0  # tasks for which it has found room
    unsent_writes: int = 0  # that the real scheduler would make besides, and that count towards its limit
    victims: dict[str, list[Pod]] = field(default_factory=dict)  # by the placed pod's UID: removed inside the commit
    refused: tuple[str, ...] = ()  # once it is settled: the UIDs of the pods whose binding a webhook has refused

    def place(self, pod: Pod, row: int) -> None:
        self.groups.append([self.hold(pod, row)])

    def hold(self, pod: Pod, row: int) -> Place:
        """Keep room without committing: until the Place joins a group, or is released."""
        cell = self.view.cell
        node = cell.rows[row].name
        cell.assume(pod, node)
        self.held += 1
        return Place(pod, node)

    def release(self, held: Place) -> None:
        self.view.cell.forget(held.pod.uid)

    def placements(self) -> list[Place]:
        return [place for group in self.groups for place in group]


def submit_advisory(client: Client, write: Request) -> None:
    """A webhook or a terminating namespace may refuse it, and that stops no scheduler. Only an invalid one does."""
    write.quiet = True
    client.submit(write, _raise_if_invalid)


def _raise_if_invalid(reply: Reply) -> None:
    if reply.code == 422:
        reply.result()
