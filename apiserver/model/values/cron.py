"""Cron schedules of five fields, as CronJobs, KEDA and Karpenter take them. croniter works out their times.

The fields are read here because croniter's dialect is not robfig/cron's: it takes `L`, `1#2` and `22-2`, refuses `?`
for a minute, and reads `5-5` as `*`.
"""

import math
import re
from datetime import UTC, datetime, tzinfo
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

from apiserver.model.values.duration import parse_duration

_MACROS = {"@hourly": "0 * * * *", "@daily": "0 0 * * *", "@midnight": "0 0 * * *", "@weekly": "0 0 * * 0"}
_MACROS |= {"@monthly": "0 0 1 * *", "@yearly": "0 0 1 1 *", "@annually": "0 0 1 1 *"}
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")
_NAMES = {name: number for names, first in ((_MONTHS, 1), (_DAYS, 0)) for number, name in enumerate(names, first)}
_RANGES = ((0, 59), (0, 23), (1, 31), (1, 12), (0, 7))
_ANY_DAY = ("*", "?", "*/1", "?/1")
_PART = re.compile(r"(?:[*?]|([0-9]{1,2})(?:-([0-9]{1,2}))?)(?:/([1-9][0-9]{0,8}))?")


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


class Every(NamedTuple):
    """The schedule `@every 90m`, which counts from its last time."""

    seconds: int

    def next_after(self, unix: float) -> float:
        return math.floor(unix) + self.seconds


Schedule = Cron | Every


def parse_time_zone(name: str | None) -> tzinfo:
    try:
        return UTC if name in (None, "UTC", "Etc/UTC") else ZoneInfo(name or "")
    except (KeyError, ValueError, OSError):
        raise ValueError(f"unknown time zone {name}") from None


@lru_cache(maxsize=1024)
def parse_job_schedule(text: str, time_zone: str | None = None) -> Schedule:
    """Read a CronJob's schedule. An old one may name its zone in a prefix, and Sunday is 0 but never 7."""
    if prefix := re.match(r"(?:CRON_)?TZ=(\S*) +", text):
        text, time_zone = text[prefix.end() :], prefix[1]
    if re.fullmatch("@every .*[hms]", text) and "d" not in text:
        return Every(max(1, int(parse_duration(text.removeprefix("@every ")))))
    schedule, words = parse_cron(text), text.split()
    if re.search("(?<![/0-9])0?7", words[-1]):
        raise ValueError("the days of the week go from 0 to 6")
    if len(words) == len(_RANGES):  # in the CronJob controller, a day such as */2 counts as given
        either_day = not any(part in _ANY_DAY for word in (words[2], words[4]) for part in word.split(","))
        schedule = schedule._replace(fields=(*schedule.fields[:4], _numbers(_numeric(words[4]), 0, 6)))
        schedule = schedule._replace(either_day=either_day)
    return schedule._replace(zone=parse_time_zone(time_zone))


def parse_cron(value: object) -> Cron:
    words = _numeric(_MACROS.get(str(value), str(value))).split()
    fields = [_numbers(word, *bounds) for word, bounds in zip(words, _RANGES, strict=False)]
    if len(words) != len(_RANGES) or not all(fields):
        raise ValueError(f"{value!r} is not a cron schedule, such as 0 9 * * mon-fri")
    return Cron(tuple(fields), words[2][0] not in "*?" and words[4][0] not in "*?")


def _numeric(text: str) -> str:
    """Replace the names of months and days by their numbers."""
    return re.sub("[a-z]{3}", lambda name: str(_NAMES.get(name[0], name[0])), text.lower())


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
