"""One allocation by dominant resource fairness, over roles and then over each role's frameworks, as Mesos does it."""

from bisect import insort
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from operator import add, attrgetter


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
        self.__post_init__()


@dataclass(slots=True, eq=False)
class Framework(Client):
    """A framework that wants offers."""

    filtered: Sequence[bool]  # by agent
    offered: list[int] = field(default_factory=list)  # the agents that this allocation gives it


@dataclass(slots=True, eq=False)
class Role(Client):
    """A role with the frameworks in it that want offers."""

    frameworks: list[Framework] = field(default_factory=list)


_ORDER = attrgetter("order")


def allocate(roles: list[Role], agents: Iterable[tuple[int, Sequence[float]]]) -> None:
    """Each agent's free room, given as shares of the cluster, goes whole to the first who does not filter it."""
    roles.sort(key=_ORDER)
    for role in roles:
        role.frameworks.sort(key=_ORDER)
    for agent, shares in agents:
        if found := _first_taker(roles, agent):
            role, framework = found
            framework.offered.append(agent)
            framework.allocate(shares)
            role.allocate(shares)
            role.frameworks.remove(framework)
            insort(role.frameworks, framework, key=_ORDER)
            roles.remove(role)
            insort(roles, role, key=_ORDER)


def _first_taker(roles: list[Role], agent: int) -> tuple[Role, Framework] | None:
    for role in roles:
        for framework in role.frameworks:
            if not framework.filtered[agent]:
                return role, framework
    return None
