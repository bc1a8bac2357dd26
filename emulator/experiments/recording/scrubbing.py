"""Removes from a real cluster's objects all that may be confidential and that scheduling does not depend on."""

import re
import secrets
from hashlib import blake2b
from typing import Any

from apiserver.model.emulation.commands import WITHHELD
from apiserver.model.emulation.node_devices import DEVICES
from apiserver.model.kinds import Kinds
from apiserver.model.objects import Obj
from emulator.experiments.recording.well_known import domain_pattern
from emulator.saving.redaction import COPY_OF_AN_OBJECT, Redactor

# These fields hand settings to a program or a storage driver, as arguments do.
_SETTINGS = re.compile(r"volumeAttributes|mountOptions|options|plugins|\w+Params|serveConfig\w*|userData|script")
_CREDENTIAL = re.compile(r"(?i).*(?:password|passwd|token|apikey|accesskey|secretkey|privatekey|connectionstring)")
_FREE_TEXT = ("message", "note", "error", "description")
_URL_WITH_SECRET = re.compile(r"://[^/\s]*@|(?:^/|://)\S*\?\S*=")

_PROSE = re.compile(r".*/(?:change-cause|description|.*snippet)")
_PLAIN_WORD = re.compile(r"[\w.:/+-]{0,63}")
_HOLDS_SETTINGS = re.compile(r"""(?i)(?:env|args|arguments|command|entrypoint|data|headers)\\*["']?\s*:""")


class Scrubber(Redactor):
    """A Redactor for an endless stream of objects that other people wrote.

    It remembers nothing: a placeholder is a hash under a key that is never saved. A message may quote a value from an
    object that has not been read yet, so messages are withheld whole.
    """

    def __init__(self, installed: Kinds) -> None:
        super().__init__()
        self._key = secrets.token_bytes(32)
        self._is_well_known = re.compile(rf"{domain_pattern(installed)}/.*").fullmatch

    def scrubbed(self, obj: Obj) -> Obj:
        metadata = {key: value for key, value in obj["metadata"].items() if key != "managedFields"}
        if annotations := metadata.get("annotations"):
            metadata["annotations"] = {key: value for key, value in annotations.items() if not _is_dropped(key)}
        result: Obj = self.redacted(obj | {"metadata": metadata})
        self.values.clear()
        return result

    def redacted(self, value: Any) -> Any:
        if isinstance(value, str) and "/" in value and _URL_WITH_SECRET.search(value):
            return f"/{self._placeholder(value)}" if value[0] == "/" else self._placeholder(value)
        result = super().redacted(value)
        if isinstance(value, dict) and value.get("type") == "PodScheduled" and value.get("reason") == "Unschedulable":
            return result | {key: value[key] for key in ("message",) if key in value}  # it only counts nodes
        return result

    def _field(self, kind: object, key: str, value: Any) -> Any:
        if isinstance(value, str):
            if value and key in _FREE_TEXT:
                return WITHHELD
            if _CREDENTIAL.fullmatch(key):
                return self._without_values(value)
        elif key == "annotations" and isinstance(value, dict):
            return {name: self._annotation(name, each) for name, each in value.items()}
        if _SETTINGS.fullmatch(key) or (key == "parameters" and not _is_reference(value)):
            return self._without_values(value)
        return super()._field(kind, key, value)

    def _annotation(self, key: str, value: Any) -> Any:
        """Keep a single word, and what Kubernetes or an add-on reads. Anything longer may hold a manifest."""
        if not isinstance(value, str):
            return self._without_values(value)
        is_private = _PROSE.fullmatch(key) or COPY_OF_AN_OBJECT.fullmatch(key) or _CREDENTIAL.fullmatch(key)
        is_read = self._is_well_known(key) and not _HOLDS_SETTINGS.search(value)
        if not is_private and (is_read or _PLAIN_WORD.fullmatch(value)):
            return self.redacted(value)
        return self._placeholder(value)

    def _placeholder(self, text: str) -> str:
        return f"{WITHHELD}-{int.from_bytes(blake2b(text.encode(), key=self._key, digest_size=6).digest())}"


def _is_dropped(annotation: str) -> bool:
    """kubectl would fail to parse a placeholder for an object's copy. A node's devices are also in its slices."""
    return annotation == DEVICES or bool(COPY_OF_AN_OBJECT.fullmatch(annotation))


def _is_reference(value: Any) -> bool:
    return isinstance(value, dict) and value.keys() == {"apiGroup", "kind", "name"}
