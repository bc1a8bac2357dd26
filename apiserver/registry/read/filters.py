"""Label and field selectors, which choose the objects that a list or a watch returns."""

import re
from typing import Any, NamedTuple

from msgspec.structs import replace

from apiserver.model import kinds
from apiserver.model.change import Change
from apiserver.model.emulation.shards import SHARD, Shard
from apiserver.model.errors import bad_request
from apiserver.model.kinds import Kind
from apiserver.model.objects import EMPTY, Obj
from apiserver.model.values.selectors import Selector, matches, parse_selector

_TERM = re.compile(r"(?:[^,\\]|\\.|\\$)+", re.DOTALL)
_OPERATOR = re.compile(r"!=|==|=")
_VALUE = re.compile(r"(?:[^,=\\]|\\[,=\\])*")
_ESCAPE = re.compile(r"\\(.)")

_REFERENCE = ("kind", "namespace", "name", "uid", "apiVersion", "resourceVersion", "fieldPath")
_SELECTABLE = {  # the fields that can be selected besides the name and the namespace
    kinds.PODS: (
        *("spec.nodeName", "spec.restartPolicy", "spec.schedulerName", "spec.serviceAccountName", "spec.hostNetwork"),
        *("status.phase", "status.podIP", "status.nominatedNodeName"),
    ),
    kinds.NODES: ("spec.unschedulable",),
    kinds.NAMESPACES: ("status.phase",),
    kinds.EVENTS: (*(f"involvedObject.{key}" for key in _REFERENCE), "reason", "reportingComponent", "source", "type"),
    kinds.EVENTS_V1: (*(f"regarding.{key}" for key in _REFERENCE), "reason", "reportingController", "type"),
    kinds.SECRETS: ("type",),
    kinds.SERVICES: ("spec.clusterIP", "spec.type"),
    kinds.REPLICATION_CONTROLLERS: ("status.replicas",),
    kinds.REPLICA_SETS: ("status.replicas",),
    kinds.JOBS: ("status.successful",),
    kinds.RESOURCE_SLICES: ("spec.nodeName", "spec.driver"),
}
_STORED_AS = {
    "status.successful": "status.succeeded",
    "source": "source.component",
    "reportingController": "reportingComponent",
    **{f"regarding.{key}": f"involvedObject.{key}" for key in _REFERENCE},
}
_WHEN_ABSENT = {"spec.unschedulable": "false", "spec.hostNetwork": "false", "status.successful": "0"}


class FieldTerm(NamedTuple):
    """One term of a field selector, such as `spec.nodeName!=a`."""

    path: tuple[str, ...]
    value: str
    equal: bool
    when_absent: str = ""

    def matches(self, obj: Obj) -> bool:
        found: Any = obj
        for step in self.path:
            found = found.get(step) if isinstance(found, dict) else None
        if type(found) is not str:
            found = self.when_absent if found is None else str(found).lower() if isinstance(found, bool) else str(found)
        return (found == self.value) is self.equal


class Filter(NamedTuple):
    """The label and field selectors of one list or watch."""

    labels: Selector
    fields: tuple[FieldTerm | Shard, ...]
    # Upstream shows an object that stops matching as it last matched. Components get its new state, to see why it left.
    shows_last_match: bool = False

    @classmethod
    def parse(cls, kind: Kind, options: dict[str, str], namespace: str = "") -> "Filter | None":
        """Read a request's selectors. Return None if every object matches."""
        try:
            labels = parse_selector(options.get("labelSelector", ""))
        except ValueError as error:
            raise bad_request(str(error)) from None
        fields = [FieldTerm(("metadata", "namespace"), namespace, True)] if namespace and kind.namespaced else []
        fields += [_field_term(kind, text) for text in _TERM.findall(options.get("fieldSelector", ""))]
        shard = [Shard.parse(options[SHARD])] if SHARD in options and kind.resource in (kinds.PODS, kinds.NODES) else []
        return cls(labels, (*fields, *shard)) if labels or fields or shard else None

    def matches(self, obj: Obj) -> bool:
        for term in self.fields:
            if not term.matches(obj):
                return False
        return not self.labels or matches(self.labels, obj["metadata"].get("labels") or EMPTY)

    def narrow(self, changes: list[Change]) -> list[Change]:
        """Return the changes as a watcher sees them: starting to match is ADDED, and ceasing to match is DELETED."""
        seen = []
        for change in changes:
            before = change.previous is not None and self.matches(change.previous)
            after = change.type != "DELETED" and self.matches(change.object)
            if before or after:
                type_ = "DELETED" if not after else "MODIFIED" if before else "ADDED"
                if self.shows_last_match and type_ == "DELETED" != change.type:
                    change = _last_match(change)
                seen.append(change if type_ == change.type else replace(change, type=type_))
        return seen


def _last_match(change: Change) -> Change:
    assert change.previous
    last = change.previous | {"metadata": change.previous["metadata"] | {"resourceVersion": str(change.version)}}
    return Change("DELETED", change.resource, change.key, last, change.version, change.time, change.previous)


def _field_term(kind: Kind, text: str) -> FieldTerm:
    operator = _OPERATOR.search(text)
    if not operator or not _VALUE.fullmatch(value := text[operator.end() :]):
        raise bad_request(f"invalid selector: can't understand {text!r}")
    label = text[: operator.start()].strip()
    if label not in ("metadata.name", "metadata.namespace", *_selectable(kind)):
        raise bad_request(f"field label not supported: {label}")
    path = label if kind.definition else _STORED_AS.get(label, label)
    return FieldTerm(
        tuple(path.split(".")), _ESCAPE.sub(r"\1", value).strip(), operator[0] != "!=", _WHEN_ABSENT.get(label, "")
    )


def _selectable(kind: Kind) -> tuple[str, ...]:
    if not kind.definition:
        return _SELECTABLE.get(kind.resource, ())
    versions = kind.definition["spec"]["versions"]
    return tuple(field["jsonPath"].lstrip(".") for each in versions for field in each.get("selectableFields") or ())
