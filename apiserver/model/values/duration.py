"""Durations as Go writes them (1h30m, 250ms), with days added. A bare number is seconds."""

import re
from functools import lru_cache

MAX_SECONDS = 100 * 365 * 86400

_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600, "d": 86400}
_NUMBER = r"(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)"
_PART = re.compile(rf"({_NUMBER})(ns|us|µs|ms|s|m|h|d)")
_WITH_UNITS = re.compile(rf"(?:{_PART.pattern})+")
_BARE = re.compile(rf"{_NUMBER}(?:[eE][+-]?[0-9]+)?")


@lru_cache(maxsize=4096)
def _seconds(text: str) -> float:
    if single := _PART.fullmatch(text):
        seconds = float(single[1]) * _SECONDS[single[2]]
    elif _BARE.fullmatch(text):
        seconds = float(text)
    elif _WITH_UNITS.fullmatch(text):
        seconds = sum(float(number) * _SECONDS[unit] for number, unit in _PART.findall(text))
    else:
        raise ValueError(f"{text!r} is not a duration, such as 250ms, 30s or 1h30m")
    if seconds > MAX_SECONDS:
        raise ValueError(f"{text!r} is longer than the limit of 100 years")
    return round(seconds, 9)


def parse_duration(value: object) -> float:
    return _seconds(str(value).strip())


def format_duration(seconds: float) -> str:
    return f"{seconds:.6f}".rstrip("0").rstrip(".") + "s"
