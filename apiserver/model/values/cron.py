"""Cron schedules of five fields."""

import math
import re
from datetime import UTC, datetime, time, timedelta, tzinfo
from typing import NamedTuple

_MACROS = {"@hourly": "0 * * * *", "@daily": "0 0 * * *", "@midnight": "0 0 * * *", "@weekly": "0 0 * * 0"}
_MACROS |= {"@monthly": "0 0 1 * *", "@yearly": "0 0 1 1 *", "@annually": "0 0 1 1 *"}
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")
_NAMES = {name: number for names, first in ((_MONTHS, 1), (_DAYS, 0)) for number, name in enumerate(names, first)}
_RANGES = ((0, 59), (0, 23), (1, 31), (1, 12), (0, 7))
_PART = re.compile(r"(?:[*?]|([0-9]{1,2})(?:-([0-9]{1,2}))?)(?:/([1-9][0-9]?))?")
_FURTHEST_DAYS = 4 * 366


class Cron(NamedTuple):
    fields: tuple[tuple[int, ...], ...]
    either_day: bool  # the day of the month and the day of the week are both given, so one is enough
    zone: tzinfo = UTC

    def next_after(self, unix: float) -> float:
        minutes, hours, days, months, weekdays = self.fields
        today = datetime.fromtimestamp(max(0.0, unix), self.zone).date()
        for day in (today + timedelta(ahead) for ahead in range(_FURTHEST_DAYS)):
            named = day.day in days, day.isoweekday() in weekdays or day.isoweekday() % 7 in weekdays
            if day.month in months and (any if self.either_day else all)(named):
                times = (datetime.combine(day, time(h, m), self.zone).timestamp() for h in hours for m in minutes)
                if found := next((each for each in times if each > unix), None):
                    return found
        return math.inf


def parse_cron(value: object) -> Cron:
    text = _MACROS.get(str(value), str(value)).lower()
    words = re.sub("[a-z]{3}", lambda name: str(_NAMES.get(name[0], name[0])), text).split()
    fields = [_numbers(word, *bounds) for word, bounds in zip(words, _RANGES, strict=False)]
    if len(words) != len(_RANGES) or not all(fields):
        raise ValueError(f"{value!r} is not a cron schedule, such as 0 9 * * mon-fri")
    return Cron(tuple(fields), words[2][0] not in "*?" and words[4][0] not in "*?")


def _numbers(word: str, least: int, most: int) -> tuple[int, ...]:
    """None at all if the word is wrong."""
    found: set[int] = set()
    for match in map(_PART.fullmatch, word.split(",")):
        if not match:
            return ()
        first, last = int(match[1] or least), int(match[2] or (match[1] if match[1] and not match[3] else most))
        if not least <= first <= last <= most:
            return ()
        found.update(range(first, last + 1, int(match[3] or 1)))
    return tuple(sorted(found))
