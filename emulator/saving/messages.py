"""Removes withheld values from the messages that quote them."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from msgspec import json

from apiserver.model.emulation.commands import WITHHELD
from emulator.saving.redaction import is_labels

_MARK = f"[{WITHHELD}]"
_WORD = re.compile(r"[\w+-]+")
_FREE_TEXT = ("message", "note", "error")
_CHANGE_CAUSE = "kubernetes.io/change-cause"  # the kubectl command, with its arguments
_ENCODED_TEXT = re.compile(rf'"(?:{"|".join((*_FREE_TEXT, _CHANGE_CAUSE))})"\s*:\s*("(?:[^"\\]|\\.)*")'.encode())
_TEXT_KEYS = [f'{key}"'.encode() for key in (*_FREE_TEXT, _CHANGE_CAUSE)]
# A real kubelet quotes a command, or its output, after these phrases in a message.
QUOTES_A_COMMAND = re.compile(r"probe (?:failed|errored|warning): |lifecycle hook \(|exec: \\?\"|command '")
# After these words, a kubectl command may hold an env value or an argument that no object holds any more.
_SETS_VALUES = re.compile(r"\bkubectl\b.*?(?: set env | patch | --env[ =]| --from-literal[ =]| --overrides[ =]| -- )")
_SHORTEST_PHRASE, _SHORTEST_CODE, _SHORTEST_NUMBER, _SHORTEST_PLAIN_WORD = 6, 4, 6, 12


class MessageFilter:
    """Replaces withheld values in messages with a mark.

    Objects' names stay, since they are in the files anyway. So does a short plain word such as `node`, which gives
    nothing away.
    """

    def __init__(self, values: Iterable[str], names: Iterable[str] = ()) -> None:
        public = {word for name in names for word in (name, *_WORD.findall(name))}
        self._words: set[str] = set()
        self._phrases: dict[str, list[str]] = defaultdict(list)  # by their longest word
        for value in sorted({each.strip() for each in values} - public):
            if words := _WORD.findall(value):
                self._words.update(word for word in words if _is_distinctive(word) and word not in public)
                if len(value) >= _SHORTEST_PHRASE:
                    self._phrases[max(words, key=len)].append(value)

    def text(self, message: str) -> str:
        if quote := QUOTES_A_COMMAND.search(message) or _SETS_VALUES.search(message):
            message = message[: quote.end()] + _MARK
        words = _WORD.findall(message) if self._words or self._phrases else ()
        for phrase in sorted((each for word in words for each in self._phrases.get(word, ())), key=len, reverse=True):
            message = message.replace(phrase, _MARK)
        if self._words.isdisjoint(words):
            return message
        return _WORD.sub(lambda word: _MARK if word[0] in self._words else word[0], message)

    def encoded(self, obj: bytes) -> bytes:
        """Apply `within` to an object as JSON. The JSON is decoded only if one of its messages may change."""
        if not any(map(obj.__contains__, _TEXT_KEYS)):  # far quicker than the regular expression
            return obj
        texts = (json.decode(each) for each in _ENCODED_TEXT.findall(obj))
        if any(b'"terminated"' in obj or self.text(each) != each for each in texts):
            return json.encode(self.within(json.decode(obj)))
        return obj

    def within(self, value: Any, holder: str = "") -> Any:
        """Return a copy of an object with its messages filtered. `holder` is the key under which `value` stands.

        The message of a terminated container is withheld whole, because it is the container's last output.
        """
        if isinstance(value, list):
            return [self.within(each) for each in value]
        if not isinstance(value, dict):
            return value
        if holder == "annotations" and isinstance(cause := value.get(_CHANGE_CAUSE), str):
            return value | {_CHANGE_CAUSE: self.text(cause)}
        if holder == "annotations" or is_labels(holder, value):
            return value
        return {
            key: (_MARK if holder == "terminated" else self.text(each))
            if key in _FREE_TEXT and isinstance(each, str) and each
            else self.within(each, str(key))
            for key, each in value.items()
        }


def _is_distinctive(word: str) -> bool:
    if word.isdecimal():
        return len(word) >= _SHORTEST_NUMBER
    return len(word) >= (_SHORTEST_PLAIN_WORD if word.isalpha() else _SHORTEST_CODE)
