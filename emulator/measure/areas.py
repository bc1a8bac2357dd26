"""Amounts that change in steps, summed over the measured part of a run."""

from apiserver.model.quantity import Resources


class Areas:
    """A step adds its amount from its time to the end, so no step needs to know the one before."""

    def __init__(self, start: float) -> None:
        self.levels: dict[str, int] = {}
        self._start = start
        self._missed: dict[str, float] = {}  # the area that each level lacks for not having stood from the start

    def step(self, amounts: Resources, times: int, when: float) -> None:
        levels, missed = self.levels, self._missed
        late = (when - self._start) * times if when > self._start else 0.0
        for name, amount in amounts.items():
            levels[name] = levels.get(name, 0) + amount * times
            missed[name] = missed.get(name, 0.0) + amount * late

    def area(self, resource: str, end: float) -> float:
        return max(0.0, self.levels.get(resource, 0) * max(0.0, end - self._start) - self._missed.get(resource, 0.0))
