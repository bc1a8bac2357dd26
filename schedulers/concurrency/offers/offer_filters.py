"""The room that one framework has declined, and is not to be offered again for a while."""

from dataclasses import dataclass

import numpy as np

from apiserver.model.apis.offer import Terms
from schedulers.cell import Mask, Rows
from schedulers.columns import Column

REFUSE_SECONDS = 5.0  # Mesos' default for Filters.refuse_seconds

_ROUNDING = 1e-6  # seconds by which a timer may run before the time that it was set for


@dataclass(slots=True)
class _Refusal:
    rows: Rows
    amounts: dict[str, Column]
    since: float
    ask: str  # the name of the Offer that was declined
    seconds: float


class OfferFilters:
    """One framework's filters. A filter holds an agent back while it has no more of any resource than was declined."""

    def __init__(self, allocation_interval: float) -> None:
        self._shortest = allocation_interval
        self._refusals: list[_Refusal] = []

    def add(self, ask: str, rows: Rows, amounts: dict[str, Column], now: float) -> None:
        self._refusals.append(_Refusal(rows, amounts, now, ask, max(REFUSE_SECONDS, self._shortest)))

    def follow(self, terms: Terms) -> None:
        """Apply the terms of a new ask, which revive offers or say how long the last decline is to hold."""
        if terms.revive:
            self._refusals.clear()
        for refusal in self._refusals:
            if refusal.ask == terms.declined:
                refusal.seconds = max(terms.refuse_seconds, self._shortest)

    def clear_agent(self, row: int) -> None:
        for refusal in self._refusals:
            refusal.amounts["pods"][refusal.rows == row] = -1  # any free room is more than this

    def expire(self, now: float) -> None:
        self._refusals = [each for each in self._refusals if each.since + each.seconds > now + _ROUNDING]

    def expiries(self) -> list[float]:
        return [each.since + each.seconds for each in self._refusals]

    def filtered(self, free: dict[str, Column]) -> Mask:
        mask = np.zeros(len(free["pods"]), bool)
        for refusal in self._refusals:
            within = [column[refusal.rows] <= refusal.amounts.get(resource, 0) for resource, column in free.items()]
            mask[refusal.rows] |= np.logical_and.reduce(within)
        return mask
