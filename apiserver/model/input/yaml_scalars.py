"""Reads an unquoted YAML scalar as kubectl does, and keeps its spelling for fields that expect a name."""

import re
import struct
from contextlib import suppress
from math import isfinite
from typing import Any

TRUTH = {
    spelling: truth
    for truth, words in ((True, "y yes true on"), (False, "n no false off"))
    for word in words.split()
    for spelling in (word, word.title(), word.upper())
}

_NULLS = frozenset(("", "~", "null", "Null", "NULL"))
_INTEGER = re.compile(r"[-+]?(?:0|[1-9][0-9]{0,18}|0[xX][0-9a-fA-F]{1,16}|0[oO][0-7]{1,22}|0[bB][01]{1,64})")
_OCTAL = re.compile(r"[-+]?0[0-7]{1,22}")
_FLOAT = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?")


class Word(str):
    """An unquoted `y`, `no`, `on` or the like: a boolean in an object, as kubectl reads it, but text as a name."""


class Numeral:
    """A number that would be printed otherwise than it was written, such as `010`, `1.10` or `1e3`."""

    written: str
    read_as_text = False  # once this is set, a saved scenario has to keep the spelling

    @property
    def number(self) -> int | float:
        return int(self) if isinstance(self, int) else float(str(self))

    @property
    def is_octal(self) -> bool:
        """Whether a leading zero makes this another number than it looks like, as `010` is 8."""
        return bool(_OCTAL.fullmatch(self.written)) and int(self.written) != self.number


class _WholeNumeral(Numeral, int):
    pass


class _DecimalNumeral(Numeral, float):
    pass


def read_scalar(text: str) -> Any:
    if text in _NULLS:
        return None
    if text in TRUTH:
        return TRUTH[text] if text.lower() in ("true", "false") else Word(text)
    if (number := _number(text)) is None:
        return text
    if isinstance(number, float) and number.is_integer() and abs(number) < 2**63:
        number = int(number)
    if str(number) == text:
        return number
    numeral = _WholeNumeral(number) if isinstance(number, int) else _DecimalNumeral(number)
    numeral.written = text
    return numeral


def plain_scalar(value: Any) -> Any:
    return TRUTH[value] if type(value) is Word else value.number if isinstance(value, Numeral) else value


def key_in_json(text: str) -> str:
    """Return a key as kubectl sends it.

    kubectl reads a key as a value and prints it, so `on` becomes `true` and `010` becomes `8`.
    """
    if text in TRUTH:
        return str(TRUTH[text]).lower()
    if (number := _number(text)) is None:
        return text
    return str(number) if isinstance(number, int) else _as_go_prints_32_bits(number) or text


def _number(text: str) -> int | float | None:
    if not text or text[0] not in "0123456789+-." or text.startswith("._"):
        return None
    digits = text.replace("_", "")
    if _INTEGER.fullmatch(digits):
        return int(digits, 0)
    if _OCTAL.fullmatch(digits):
        return int(digits, 8)
    return float(digits) if _FLOAT.fullmatch(digits) and isfinite(float(digits)) else None


def _as_go_prints_32_bits(number: float) -> str | None:
    with suppress(OverflowError):
        for places in range(9):
            text = f"{number:.{places}e}"
            if struct.pack("<f", float(text)) == struct.pack("<f", number):
                return f"{float(text):.9g}" if -4 <= int(text.partition("e")[2]) < 6 else text
    return None
