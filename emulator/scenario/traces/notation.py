"""Reads a table's numbers and dates in the notation of any locale.

Where a cell could mean two things, the table's other cells decide. If they cannot, the cell is an error.
"""

import re
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from functools import cached_property

Cells = Callable[[], Iterable[tuple[int, str]]]

UNIX_TIMES = 1e9  # seconds; larger times are Unix times, which count from the table's first row

_FIGURE = re.compile(r"([-+]?)([0-9][0-9.,'\u2019 \xa0\u202f]*[0-9])([eE][-+]?[0-9]+|[A-Za-zµ]{0,2})")
_PLAIN = re.compile(r"[0-9]+(?:\.(?![0-9]{3}$)[0-9]+)?")
_AMBIGUOUS = re.compile(r"[1-9][0-9]{0,2}([.,])[0-9]{3}")
_PADDED = re.compile(r"(?:0|[0-9]{4,})([.,])000")
_DECIMAL = re.compile(r"[0-9]+(?P<mark>[.,])[0-9]+")
_GROUPED = re.compile(
    r"[1-9][0-9]{0,2}(?P<group>[^0-9])[0-9]{3}(?:(?P=group)[0-9]{3})*(?:(?!(?P=group))(?P<mark>[.,])[0-9]+)?"
)
_GROUPS, _DAY_FIRST, _MONTH_FIRST = "groups with ", "day first", "month first"
_OTHER = {".": ",", ",": "."}
_NAMES = {".": "point", ",": "comma"}
_DATE = re.compile(
    r"([0-9]{1,4})([-./])([0-9]{1,2})\2([0-9]{1,4})"
    r"(?:,?[ T]+([0-9]{1,2}):([0-9]{2})(?::([0-9]{2}(?:[.,][0-9]+)?))?\s*([AaPp][Mm])?)?"
)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DAY, _MONTH, _YEAR = r"(?P<day>[0-9]{1,2})", r"(?P<month>[A-Za-z]{3})[a-z]*\.?", r"(?P<year>[0-9]{4}|[0-9]{2})\b"
_NAMED_DATES = re.compile(f"{_DAY}[- /]{_MONTH}[- /]{_YEAR}"), re.compile(f"{_MONTH} {_DAY},? {_YEAR}(?!:)")


def _in_numbers(text: str) -> str:
    """Rewrite a date such as `13-Mar-24` or `March 13, 2024` as `2024/3/13`, and keep its time."""
    for form in _NAMED_DATES:
        if (match := form.match(text)) and (month := match["month"].lower()) in _MONTHS:
            year = int(match["year"]) if len(match["year"]) == 4 else _in_full(int(match["year"]))
            return f"{year}/{_MONTHS.index(month) + 1}/{match['day']}{text[match.end() :]}"
    return text


def _in_full(year: int) -> int:
    return year + (2000 if year < 69 else 1900)  # as POSIX reads a year of two digits


def is_date(text: str) -> bool:
    """Return whether the text is a date, or looks like an attempt at one."""
    return bool(_DATE.match(text)) or text[4:6] == "-W" or _in_numbers(text) != text or (" " in text and ":" in text)


class Notation:
    """The decimal mark and the date order of one table, inferred from its unambiguous cells."""

    def __init__(self, cells: Cells, warn: Callable[[str], None] | None = None, counts: Cells | None = None):
        """`cells` yields each number or date with its line. `warn` is told of a `1.234` that stays ambiguous.

        `counts` yields the cells that hold whole numbers, in a table whose points may mark thousands.
        """
        self._cells, self._warn, self._counts = cells, warn, counts

    def count(self, text: str) -> str:
        """Return a whole number as `figure` does, except that `1.000` is 1 only if other counts are padded so."""
        if self._counts and (match := _AMBIGUOUS.fullmatch(text)):
            mark, seen = match[1], self._conventions
            if mark not in self._padding and not (_GROUPS + mark in seen and mark not in seen):
                ways = [text.replace(mark, ""), *[text[:-4]] * text.endswith("000")]
                raise ValueError(
                    f"{text!r} is ambiguous: the {_NAMES[mark]} may mark thousands or decimals. "
                    f"Write {' or '.join(ways)}"
                )
        return self.figure(text)

    def figure(self, text: str) -> str:
        """Return the number with a decimal point, no thousands marks, and its unit kept.

        Raises ValueError if the number is ambiguous.
        """
        if _PLAIN.fullmatch(text) or not (match := _FIGURE.fullmatch(text)):
            return text
        sign, digits, unit = match.groups()
        if ambiguous := _AMBIGUOUS.fullmatch(digits):
            mark = self._decimal_mark(text, ambiguous[1])
        elif form := _DECIMAL.fullmatch(digits) or _GROUPED.fullmatch(digits):
            mark = form["mark"] or ""
        else:
            return text
        return sign + re.sub(f"[^0-9{mark}]", "", digits).replace(",", ".") + unit

    def instant(self, text: str) -> float:
        """Return a date as Unix time, or raise ValueError.

        A time with no zone is read as UTC, so that a run does not depend on the machine's zone.
        """
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            moment = self._local_date(text)
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()

    def _decimal_mark(self, text: str, mark: str) -> str:
        seen, other = self._conventions, _OTHER[mark]
        if _GROUPS + mark in seen and mark not in seen:
            return other
        if other not in seen and (mark in seen or mark == "."):
            if mark not in seen and self._warn:
                self._warn(f"{text!r} is read with a decimal point. If the point marks thousands, remove it")
                self._warn = None
            return mark
        beside = f", and line {seen[other]} has a decimal {_NAMES[other]}" if other in seen else ""
        raise ValueError(
            f"{text!r} is ambiguous: the {_NAMES[mark]} may mark thousands or decimals{beside}. "
            f"Write {text.replace(mark, '')} or {text.replace(mark, other if other in seen else '.')}"
        )

    def _local_date(self, text: str) -> datetime:
        match, no_time = (
            _DATE.fullmatch(_in_numbers(text)),
            ValueError(f"{text!r} is not a time, such as 2024-03-01T09:30:00"),
        )
        if not match or not (4 in (len(match[1]), len(match[4])) or (match[2] != "-" and len(match[4]) == 2)):
            raise no_time
        year, month, day = int(match[1]), int(match[3]), int(match[4])
        if len(match[1]) < 4:
            year, day = day, year
            if len(match[4]) == 2:
                year = _in_full(year)
            if match[2] != "." and not self._is_day_first(text):
                month, day = day, month
        hour, half = int(match[5] or 0), (match[8] or "").lower()
        second = float((match[7] or "0").replace(",", "."))
        hour = hour % 12 + 12 * (half == "pm") if half else hour
        try:
            return datetime(year, month, day, hour, int(match[6] or 0), int(second), int(second % 1 * 1e6))
        except ValueError:
            raise no_time from None

    def _is_day_first(self, text: str) -> bool:
        if (_DAY_FIRST in self._conventions) == (_MONTH_FIRST in self._conventions):
            raise ValueError(f"{text!r} is ambiguous: the day or the month may be first. Write dates as 2024-03-01")
        return _DAY_FIRST in self._conventions

    @cached_property
    def _padding(self) -> set[str]:
        """Return the marks after which the table pads its whole numbers with zeros, as in `0.000` and `4000.000`."""
        return {match[1] for _, cell in (self._counts or tuple)() if (match := _PADDED.fullmatch(cell))}

    @cached_property
    def _conventions(self) -> dict[str, int]:
        """Return the conventions that the unambiguous cells show, each with the first line that shows it."""
        seen: dict[str, int] = {}
        for line, cell in self._cells():
            for convention in () if cell.isdecimal() else _conventions_of(cell):
                seen.setdefault(convention, line)
        return seen


def _conventions_of(cell: str) -> list[str]:
    if (figure := _FIGURE.fullmatch(cell)) and not _AMBIGUOUS.fullmatch(figure[2]):
        if decimal := _DECIMAL.fullmatch(figure[2]):
            return [decimal["mark"]]
        if grouped := _GROUPED.fullmatch(figure[2]):
            return [_GROUPS + grouped["group"], grouped["mark"] or _OTHER.get(grouped["group"], "")]
    if (date := _DATE.fullmatch(cell)) and len(date[1]) < 4:
        return [_DAY_FIRST] * (int(date[1]) > 12) + [_MONTH_FIRST] * (int(date[3]) > 12)
    return []
