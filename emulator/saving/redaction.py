"""Removes from Kubernetes objects what may be confidential: Secrets' data, env values, commands and arguments.

Objects are searched by their fields' names and not by their kinds, as any custom object may embed a pod template.
"""

import re
from base64 import b64decode
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache
from typing import Any

from apiserver.model.emulation.behaviour import command_script
from apiserver.model.emulation.commands import WITHHELD
from apiserver.model.objects import Obj

# JSON or YAML without any of these fragments holds nothing to withhold, except what its messages may quote.
_FRAGMENTS = (
    b"env Env args Args rguments ommand ntrypoint httpHeaders ecret stringData pplied original change-cause "
    b"managedFields"
).split()

_OWNERS = "managedFields"  # its paths quote the items of sets, and a custom kind may declare its arguments as one
_COMMAND = ("command", "args")
_PRIVATE_FIELD = re.compile(
    r"(?:env|envs|envVars|environment|args|arguments|commands?|entrypoint|httpHeaders|stringData"
    r"|[a-z]\w*(?:Env|Envs|EnvVars|EnvYAML|Args|Arguments|Command))"
)
_NAMES_NO_VALUE = ("name", "valueFrom", "secretRef", "configMapRef")
_LABELS = re.compile(r"labels|selector|\w+(?:Labels|Selector)")
COPY_OF_AN_OBJECT = re.compile(r".*(?:last-applied.*|/applied|/original)")  # an annotation's key
_SHORTEST_MANIFEST = 16
_EMBEDDED_MANIFEST = re.compile(
    r"""\bstringData\\?["']?\s*:|\bkind\\?["']?\s*:\s*\\?["']?Secret\b"""
    r"""|\bcontainers\\?["']?\s*:.*\b(?:env|args|command)\\?["']?\s*:""",
    re.DOTALL,
)


def may_be_confidential(text: bytes) -> bool:
    return any(map(text.__contains__, _FRAGMENTS))  # several times quicker than a regular expression


class Redactor:
    """Replaces confidential values with placeholders.

    Equal values get equal placeholders, so templates that were equal stay equal, and different ones stay different.
    """

    def __init__(self, numbered: bool = True) -> None:
        """Without `numbered`, all values get one placeholder, so an object and its saved copy are redacted alike."""
        self._numbered = numbered
        self.values: set[str] = set()  # every value that has been removed
        self._placeholders: dict[str, str] = {}

    def redacted(self, value: Any) -> Any:
        """Return a redacted copy of an object, or of any part of an object."""
        if isinstance(value, list):
            return [self.redacted(each) for each in value]
        if isinstance(value, str) and len(value) >= _SHORTEST_MANIFEST and _EMBEDDED_MANIFEST.search(value):
            return self._placeholder(value)
        if not isinstance(value, dict):
            return value
        kind = value.get("kind")
        if kind == "SecretList":  # the list's items have no `kind` of their own
            value = value | {"items": [_as_secret(each) for each in value.get("items") or ()]}
        elif patches_a_secret(value):
            value = value | {"with": _as_secret(value["with"])}
        copy = {key: self._field(kind, str(key), each) for key, each in value.items() if key != _OWNERS}
        if words := {key: value[key] for key in _COMMAND if key in value and _is_words(value[key])}:
            copy[list(words)[-1]] += _same_behaviour(words)
        return copy

    def _field(self, kind: object, key: str, value: Any) -> Any:
        if kind == "Secret" and key in ("data", "stringData") and isinstance(value, dict):
            for text in map(str, value.values()):
                self.values.update(_readings(text))
            return dict.fromkeys(value, "")
        if kind == "CustomResourceDefinition" and key == "spec":  # a schema names fields, and holds no values
            return value
        if isinstance(value, dict):
            if key == "annotations":
                kept = {name: each for name, each in value.items() if not COPY_OF_AN_OBJECT.fullmatch(str(name))}
                return {name: self.redacted(each) for name, each in kept.items()}
            if is_labels(key, value) or (kind == "ConfigMap" and key == "data"):  # the user chose their keys
                return {name: self.redacted(each) for name, each in value.items()}
        if not _is_private(key):
            return self.redacted(value)
        if key in _COMMAND and _is_words(value):
            self.values.update(map(str, value))
            return [self._placeholder(" ".join(map(repr, value)))]
        return self._without_values(value)

    def _without_values(self, value: Any) -> Any:
        """Replace every value with a placeholder. The structure stays, and so does the name in each entry of a list."""
        if isinstance(value, dict):
            return {key: self._without_values(each) for key, each in value.items()}
        if isinstance(value, list):
            return [
                {key: part if key in _NAMES_NO_VALUE else self._without_values(part) for key, part in each.items()}
                if isinstance(each, dict)
                else self._without_values(each)
                for each in value
            ]
        if value is None or value == "" or isinstance(value, bool):
            return value
        self.values.add(str(value))
        return self._placeholder(str(value))

    def _placeholder(self, text: str) -> str:
        if not self._numbered:
            return WITHHELD
        return self._placeholders.setdefault(text, f"{WITHHELD}-{len(self._placeholders) + 1}")


def patches_a_secret(value: Obj) -> bool:
    """Return whether this is a timeline's `patch` of a Secret."""
    return "with" in value and str(value.get("target")).lower().startswith(("secret/", "secrets/"))


@lru_cache(maxsize=4096)
def _is_private(field: str) -> bool:
    return bool(_PRIVATE_FIELD.fullmatch(field))


def is_labels(key: str, value: Obj) -> bool:
    return bool(_LABELS.fullmatch(key)) and not any(isinstance(each, dict | list) for each in value.values())


def _as_secret(value: Any) -> Any:
    return {"kind": "Secret", **value} if isinstance(value, dict) else value


def _is_words(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and not any(isinstance(each, dict | list) for each in value)


def _same_behaviour(command: Obj) -> list[str]:
    """Return shell words that make a container run as long as this command does, and exit with the same code."""
    script = command_script(command, None)
    if script.duration is None:
        return []
    sleep = f"; sleep {Decimal(repr(script.duration)).normalize():f}"
    return [f"{sleep}; exit {script.exit_code}" if script.exit_code else sleep]


def _readings(text: str) -> Iterator[str]:
    """Yield a Secret's value as it is written and, if it is base64, decoded."""
    yield text
    with suppress(ValueError):
        yield b64decode(text, validate=True).decode()
