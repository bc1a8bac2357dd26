"""Computes the fair-share factor of each user, from 0 to 1."""

from collections.abc import Callable
from itertools import groupby
from math import inf

from schedulers.engines.slurm.accounting import Member

UsageOf = Callable[[Member], float]


def fair_tree(root: Member, usage: UsageOf) -> dict[Member, float]:
    """Return the factors by Fair Tree, which ranks users: all of a better-served account come after the others'."""
    users = sum(member.rules.is_user for member in root.walk())
    factors: dict[Member, float] = {}

    def level(member: Member) -> float:
        assert member.parent
        shares = sum(each.rules.shares for each in member.parent.children.values())
        if not member.rules.shares:
            return 0.0
        used = usage(member)
        return round(member.rules.shares / shares * usage(member.parent) / used, 9) if used else inf

    def rank(members: list[Member], tied_at: float | None) -> None:
        """Rank the members' users. The first has the factor `tied_at`, if a user ties with the members' parent."""
        levels = {member: level(member) for member in members}
        for _, group in groupby(sorted(members, key=lambda member: -levels[member]), key=levels.__getitem__):
            tied, factor = list(group), tied_at or (users - len(factors)) / users
            factors.update(own := {member: factor for member in tied if member.rules.is_user})
            rank([child for member in tied for child in member.children.values()], factor if own else tied_at)
            tied_at = None

    if users:
        rank(list(root.children.values()), None)
    return factors


def classic(root: Member, usage: UsageOf, dampening: float) -> dict[Member, float]:
    """Return the factors by the classic formula, 2^(-effective usage / share / dampening)."""
    total = usage(root) or 1.0
    shares, effective = {root: 1.0}, {root: 1.0}
    for parent in root.walk():
        siblings = sum(child.rules.shares for child in parent.children.values()) or 1
        for child in parent.children.values():
            part, used = child.rules.shares / siblings, usage(child) / total
            shares[child] = shares[parent] * part
            effective[child] = used if parent is root else used + (effective[parent] - used) * part
    return {
        member: 2 ** (-effective[member] / share / dampening) if share else 0.0
        for member, share in shares.items()
        if member.rules.is_user
    }
