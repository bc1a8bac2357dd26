"""Amounts that change in steps, summed over the measured part of a run."""

from apiserver.model.values.quantity import Resources


class Areas:
    """Sums amounts over time. A step adds its amount from its time to the end, so steps may come in any order."""

    def __init__(self, start: float) -> None:
        self._start = start
        self._levels: dict[str, int] = {}
        self._missed: dict[str, float] = {}  # by key: what to subtract from level * time, as steps came after the start
        # Identical pods often step one after another. Such steps are gathered here, and multiplied out once.
        self._amounts: Resources = {}
        self._times, self._late = 0, 0.0

    @property
    def levels(self) -> dict[str, int]:
        self._multiply_out()
        return self._levels

    def step(self, amounts: Resources, times: int, when: float) -> None:
        """Add `times` times the amounts from `when` on. The caller must not change `amounts` afterwards."""
        if amounts is not self._amounts:
            self._multiply_out()
            self._amounts = amounts
        self._times += times
        if when > self._start:
            self._late += (when - self._start) * times

    def area(self, resource: str, end: float) -> float:
        return max(0.0, self.levels.get(resource, 0) * max(0.0, end - self._start) - self._missed.get(resource, 0.0))

    def _multiply_out(self) -> None:
        levels, missed, times, late = self._levels, self._missed, self._times, self._late
        for name, amount in self._amounts.items():
            levels[name] = levels.get(name, 0) + amount * times
            missed[name] = missed.get(name, 0.0) + amount * late
        self._times, self._late = 0, 0.0
