"""Predicted against real, as an SVG image that a Markdown page can show."""

import math
from collections.abc import Iterator, Mapping, Sequence

Point = tuple[float, float]  # real, predicted

_SIDE, _MARGIN = 300, 60


def plot(panels: Mapping[str, Sequence[Point]]) -> str:
    """A panel for each title, with logarithmic axes. A point on the diagonal is a forecast without error."""
    step = _SIDE + 2 * _MARGIN
    groups = (
        f'<g transform="translate({index * step + _MARGIN},{_MARGIN / 2})">{"".join(_panel(title, points))}</g>'
        for index, (title, points) in enumerate(panels.items())
    )
    size = f'width="{step * len(panels)}" height="{step - _MARGIN / 2}"'
    style = 'font-family="sans-serif" font-size="12" text-anchor="middle"'
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} {style}><rect {size} fill="white"/>{"".join(groups)}</svg>\n'
    )


def _panel(title: str, points: Sequence[Point]) -> Iterator[str]:
    shown = [point for point in points if min(point) > 0]
    powers = [math.log10(value) for point in shown for value in point] or [0.0]
    low, high = math.floor(min(powers)), math.floor(max(powers)) + 1

    def place(value: float) -> float:
        return round(_SIDE * (math.log10(value) - low) / (high - low), 1)

    yield f'<text x="{_SIDE / 2}" y="-10" font-weight="bold">{title}</text>'
    for tick in (10.0**power for power in range(low, high + 1)):
        at = place(tick)
        yield f'<path d="M{at} 0V{_SIDE}M0 {_SIDE - at}H{_SIDE}" stroke="#ddd"/>'
        yield f'<text x="{at}" y="{_SIDE + 16}">{tick:g}</text>'
        yield f'<text x="-6" y="{_SIDE - at + 4}" text-anchor="end">{tick:g}</text>'
    yield f'<path d="M0 {_SIDE}L{_SIDE} 0" stroke="#888"/>'
    yield f'<text x="{_SIDE / 2}" y="{_SIDE + 36}">real</text>'
    yield f'<text transform="translate(-44,{_SIDE / 2}) rotate(-90)">predicted</text>'
    for real, predicted in shown:
        yield f'<circle cx="{place(real)}" cy="{_SIDE - place(predicted)}" r="4" fill="#1f77b4" fill-opacity="0.7"/>'
