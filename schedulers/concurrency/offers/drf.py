"""One allocation by dominant resource fairness, over roles and then over each role's frameworks, as Mesos does it."""

from bisect import insort
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from operator import add, attrgetter
from typing import TypeVar


@dataclass(slots=True, eq=False)
class Client:
    """What a DRF sorter orders: a role or a framework."""

    shares: list[float]  # of each resource, offered room included
    allocations: int  # how many times it has been offered an agent, which breaks a tie in shares
    rank: float  # breaks the ties that are left
    order: tuple[float, int, float] = field(init=False)

    def __post_init__(self) -> None:
        self.order = max(self.shares, default=0.0), self.allocations, self.rank

    def allocate(self, shares: Sequence[float]) -> None:
        self.shares = list(map(add, self.shares, shares))
        self.allocations += 1
        self.order = max(self.shares) if shares else 0.0, self.allocations, self.rank


@dataclass(slots=True, eq=False)
class Framework(Client):
    """A framework that wants offers."""

    filtered: Sequence[bool]  # by agent
    offered: list[int] = field(default_factory=list)  # the agents that this allocation gives the framework


@dataclass(slots=True, eq=False)
class Role(Client):
    """A role with the frameworks in it that want offers."""

    frameworks: list[Framework] = field(default_factory=list)


C = TypeVar("C", bound=Client)

_ORDER = attrgetter("order")


def allocate(roles: list[Role], agents: Iterable[tuple[int, Sequence[float]]]) -> None:
    """Give each agent's free room (as shares of the cluster) to the first framework that does not filter the agent."""
    roles.sort(key=_ORDER)
    for role in roles:
        role.frameworks.sort(key=_ORDER)
    for agent, shares in agents:
        if found := _first_eligible(roles, agent):
            role, framework = found
            framework.offered.append(agent)
            _charge(framework, role.frameworks, shares)
            _charge(role, roles, shares)


def _charge(client: C, sorter: list[C], shares: Sequence[float]) -> None:
    if len(sorter) > 1:  # a single client needs no order
        client.allocate(shares)
        sorter.remove(client)
        insort(sorter, client, key=_ORDER)


def _first_eligible(roles: list[Role], agent: int) -> tuple[Role, Framework] | None:
    for role in roles:
        for framework in role.frameworks:
            if not framework.filtered[agent]:
                return role, framework
    return None
