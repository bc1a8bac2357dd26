"""Cron schedules of five fields, as KEDA and Karpenter take them. croniter works out their times.

The fields are read here because croniter's dialect is not robfig/cron's: it takes `L`, `1#2` and `22-2`, refuses `?`
for a minute, and reads `5-5` as `*`.
"""

import math
import re
from datetime import UTC, datetime, tzinfo
from typing import NamedTuple

_MACROS = {"@hourly": "0 * * * *", "@daily": "0 0 * * *", "@midnight": "0 0 * * *", "@weekly": "0 0 * * 0"}
_MACROS |= {"@monthly": "0 0 1 * *", "@yearly": "0 0 1 1 *", "@annually": "0 0 1 1 *"}
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")
_NAMES = {name: number for names, first in ((_MONTHS, 1), (_DAYS, 0)) for number, name in enumerate(names, first)}
_RANGES = ((0, 59), (0, 23), (1, 31), (1, 12), (0, 7))
_PART = re.compile(r"(?:[*?]|([0-9]{1,2})(?:-([0-9]{1,2}))?)(?:/([1-9][0-9]?))?")


class Cron(NamedTuple):
    """A schedule in a time zone. Its `repr` is hashed into the metric name in a KEDA trigger's stored HPA."""

    fields: tuple[tuple[int, ...], ...]  # the minutes, hours, days of the month, months and days of the week
    either_day: bool  # both the day of the month and the day of the week are given, so a match of either is enough
    zone: tzinfo = UTC

    def next_after(self, unix: float) -> float:
        """Return the first scheduled Unix time after `unix`, or infinity for a date that never comes."""
        from croniter import CroniterBadDateError, croniter  # slow to import, and few runs have a schedule

        expression = " ".join(",".join(map(str, numbers)) for numbers in self.fields)
        start = datetime.fromtimestamp(max(0, math.floor(unix)), self.zone)
        try:
            return croniter(expression, start, day_or=self.either_day).get_next(float)
        except CroniterBadDateError:
            return math.inf


def parse_cron(value: object) -> Cron:
    text = _MACROS.get(str(value), str(value)).lower()
    words = re.sub("[a-z]{3}", lambda name: str(_NAMES.get(name[0], name[0])), text).split()
    fields = [_numbers(word, *bounds) for word, bounds in zip(words, _RANGES, strict=False)]
    if len(words) != len(_RANGES) or not all(fields):
        raise ValueError(f"{value!r} is not a cron schedule, such as 0 9 * * mon-fri")
    return Cron(tuple(fields), words[2][0] not in "*?" and words[4][0] not in "*?")


def _numbers(word: str, least: int, most: int) -> tuple[int, ...]:
    """Return the numbers that one field stands for, or an empty tuple if the field is malformed."""
    found: set[int] = set()
    for match in map(_PART.fullmatch, word.split(",")):
        if not match:
            return ()
        first, last = int(match[1] or least), int(match[2] or (match[1] if match[1] and not match[3] else most))
        if not least <= first <= last <= most:
            return ()
        found.update(range(first, last + 1, int(match[3] or 1)))
    return tuple(sorted(found))
