"""Which objects a list or a watch asks for."""

import re
from typing import Any, NamedTuple

from msgspec.structs import replace

from apiserver.model.change import Change
from apiserver.model.errors import bad_request
from apiserver.model.objects import EMPTY, Obj
from apiserver.model.selectors import Selector, matches, parse_selector

_FIELD_TERM = re.compile(r"\s*([\w.]+)\s*(==|!=|=)(.*)")


class FieldTerm(NamedTuple):
    path: tuple[str, ...]
    value: str
    equal: bool

    def matches(self, obj: Obj) -> bool:
        found: Any = obj
        for step in self.path:
            found = found.get(step) if isinstance(found, dict) else None
        text = "" if found is None else str(found).lower() if isinstance(found, bool) else str(found)
        return (text == self.value) == self.equal


class Filter(NamedTuple):
    labels: Selector
    fields: tuple[FieldTerm, ...]

    @classmethod
    def parse(cls, options: dict[str, str], namespace: str = "") -> "Filter | None":
        """None if it lets everything through."""
        try:
            labels = parse_selector(options.get("labelSelector", ""))
        except ValueError as error:
            raise bad_request(str(error)) from None
        fields = [FieldTerm(("metadata", "namespace"), namespace, True)] if namespace else []
        for text in filter(None, options.get("fieldSelector", "").split(",")):
            if not (match := _FIELD_TERM.fullmatch(text)):
                raise bad_request(f"invalid field selector: {text!r}")
            fields.append(FieldTerm(tuple(match[1].split(".")), match[3].strip(), match[2] != "!="))
        return cls(labels, tuple(fields)) if labels or fields else None

    def matches(self, obj: Obj) -> bool:
        labels = obj["metadata"].get("labels") or EMPTY
        return matches(self.labels, labels) and all(term.matches(obj) for term in self.fields)

    def narrow(self, changes: list[Change]) -> list[Change]:
        """The changes as this watcher sees them: entering the filter adds, and leaving deletes."""
        seen = []
        for change in changes:
            before = change.previous is not None and self.matches(change.previous)
            after = change.type != "DELETED" and self.matches(change.object)
            if before or after:
                type_ = "DELETED" if not after else "MODIFIED" if before else "ADDED"
                seen.append(change if type_ == change.type else replace(change, type=type_))
        return seen
