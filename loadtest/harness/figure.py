"""One measured figure, with the bound that it must keep."""

from typing import NamedTuple


class Figure(NamedTuple):
    """A measured value, with its unit and the bounds that it must keep."""

    what: str
    value: float
    unit: str = ""
    at_most: float | None = None
    at_least: float | None = None

    @property
    def holds(self) -> bool:
        return (self.at_most is None or self.value <= self.at_most) and (
            self.at_least is None or self.value >= self.at_least
        )

    def __str__(self) -> str:
        bounds = [
            f"{word} {bound:,g}"
            for word, bound in (("at most", self.at_most), ("at least", self.at_least))
            if bound is not None
        ]
        verdict = f"  ({', '.join(bounds)}{'' if self.holds else ': MISSED'})" if bounds else ""
        value = f"{self.value:,.0f}" if self.value >= 100 else f"{self.value:.3g}"
        return f"{self.what:64} {value:>9} {self.unit}{verdict}"
