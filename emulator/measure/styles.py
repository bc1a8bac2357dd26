"""How a figure is written as text: as a time, a percentage or a plain number."""

from collections.abc import Callable

UNKNOWN = "-"

Style = Callable[[float | None], str]


def seconds(value: float | None) -> str:
    if value is None:
        return UNKNOWN
    if 0 < value < 1:
        return f"{value * 1000:.3g} ms" if value < 0.9995 else "1 s"
    return f"{value:.3g} s" if value < 100 else f"{value:,.0f} s"


def percent(share: float | None) -> str:
    if share is None:
        return UNKNOWN
    return "<0.1%" if 0 < share < 0.0005 else f"{share:.1%}"


def number(value: float | None) -> str:
    return UNKNOWN if value is None else f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


STYLES: dict[str, Style] = {style.__name__: style for style in (seconds, percent, number)}
