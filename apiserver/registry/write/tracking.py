"""Keeps `managedFields` up to date for one write.

Only an object that a client has created or applied has entries, so the components' own objects cost nothing. Once an
object has entries, every write to it is tracked.
"""

from functools import partial
from typing import Any

from apiserver.model import errors
from apiserver.model.errors import Problem
from apiserver.model.kinds import DEPLOYMENTS, HPAS, Kind
from apiserver.model.objects import EMPTY, Obj
from apiserver.model.requests import FIELD_MANAGER, Request
from apiserver.registry.ownership import scale, structure
from apiserver.registry.ownership.entries import (
    MANAGED_FIELDS,
    Entries,
    by_owner,
    fields_in,
    listed,
    sent_entries,
    with_entries,
    with_fields,
)
from apiserver.registry.ownership.field_sets import Path, path_of, within
from apiserver.registry.ownership.structure import Structure
from apiserver.registry.ownership.tracker import BEFORE_FIRST_APPLY, Tracker
from apiserver.registry.read.views import SCALE, View, scale_paths, view_for
from apiserver.registry.state.head import Head
from apiserver.registry.write import decoding, schemas

MAX_MANAGER_LENGTH = 128

_UNNAMED_COMPONENT = "kube-controller-manager"
_METADATA, _SPEC, _STATUS = map(path_of, ("metadata", "spec", "status"))


def is_tracked(request: Request, old: Obj | None) -> bool:
    if request.verb == "patch" and request.patch_type == "apply":
        return True
    return MANAGED_FIELDS in old["metadata"] if old else FIELD_MANAGER in request.options


def check_options(request: Request) -> None:
    manager, is_apply = request.options.get(FIELD_MANAGER, ""), request.patch_type == "apply"
    if is_apply and not manager:
        problem = Problem(FIELD_MANAGER, "Required value: is required for apply patch")
    elif len(manager.encode()) > MAX_MANAGER_LENGTH:
        problem = Problem(FIELD_MANAGER, f"Too long: may not be more than {MAX_MANAGER_LENGTH} bytes")
    elif not manager.isprintable():
        problem = Problem(FIELD_MANAGER, f"Invalid value: {manager!r}: has a character that cannot be printed")
    elif request.verb == "patch" and not is_apply and "force" in request.options:
        problem = Problem("force", "Forbidden: may not be specified for non-apply patch")
    else:
        return
    raise errors.invalid_for(f"{request.verb.capitalize()}Options", "meta.k8s.io", "", [problem])


class Tracking:
    """The owners of one object's fields, as a request finds them and as it leaves them."""

    def __init__(self, head: Head, kind: Kind, view: View | None, request: Request, old: Obj | None) -> None:
        """`kind` is the one in which the object is stored."""
        self._head, self._kind, self._view, self._request, self._old = head, kind, view, request, old
        self._shown = shown = view.shown if view else kind
        self._empty: Obj = {"apiVersion": shown.api_version, "kind": shown.name, "metadata": {}}
        self._live = self._outward(old) if old else self._empty
        self._stored = by_owner(old["metadata"].get(MANAGED_FIELDS, ()) if old else ())
        self._is_decided = False
        self.entries: list[Obj] = []  # after the write
        manager = request.options.get(FIELD_MANAGER) or _UNNAMED_COMPONENT
        self._tracker = Tracker(
            self._structure_of(shown), shown.api_version, manager, request.subresource, head.clock.timestamp()
        )
        if shown is not SCALE:
            self._tracker.ignored = _reset_fields(kind, request.subresource)
            if kind.resource in (HPAS, "events"):
                self._tracker.convert = self._converted

    def apply(self, configuration: Obj) -> Obj:
        """Return the object that an apply asks for, in the shape that the client sees."""
        if MANAGED_FIELDS in (configuration.get("metadata") or EMPTY):
            if configuration["metadata"][MANAGED_FIELDS] is not None:
                raise errors.bad_request("metadata.managedFields must be nil")
            configuration = with_entries(configuration, ())
        if not self._old and (uid := (configuration.get("metadata") or EMPTY).get("uid")):
            cause = f"uid mismatch: the provided object specified UID {uid}, and no existing object was found"
            raise errors.conflict(self._kind.resource, self._request.name, cause)
        entries = self._found()
        # The runtime writes schedlab's own kinds, whose settings any client may override.
        if self._old and not entries and self._kind.group != "schedlab":
            entries = self._tracker.updated(self._empty, self._live, entries, BEFORE_FIRST_APPLY)
        force = self._request.options.get("force", "false").lower() not in ("0", "false")
        obj, entries = self._tracker.applied(self._live, configuration, entries, force)
        self._decide(entries)
        return obj

    def update(self, new: Obj, sent: Any = None) -> None:
        """Track any other write. `new` is in the stored shape, with its defaults, and `sent` is its `managedFields`.

        Only the first call counts, so nobody owns what a webhook changes afterwards.
        """
        if self._is_decided:
            return
        entries = self._found()
        if sent is not None and FIELD_MANAGER in self._request.options and not self._request.subresource:
            given = sent_entries(sent)
            entries = entries if given is None else by_owner(given)
        if entries or not self._old:
            if schema := schemas.schema_of(self._kind, self._request.version):
                new = schemas.pruned_and_defaulted(new, schema)
            entries = self._tracker.updated(self._live, self._outward(new), entries)
        self._decide(entries)

    def _found(self) -> Entries:
        if self._shown is SCALE:
            return scale.entries_of_scale(self._stored, self._replicas())
        if not self._kind.definition:
            return self._stored
        cut = partial(within, structure=self._tracker.structure)
        return {owner: with_fields(entry, set(map(cut, fields_in(entry)))) for owner, entry in self._stored.items()}

    def _decide(self, entries: Entries) -> None:
        if self._shown is SCALE:
            parent = self._kind._replace(version=self._request.version or self._kind.version)
            entries = scale.entries_of_parent(entries, self._stored, self._replicas(), parent.api_version)
        self.entries, self._is_decided = listed(entries), True

    def _replicas(self) -> Path:
        return path_of(scale_paths(self._kind)["specReplicasPath"])

    def _outward(self, stored: Obj) -> Obj:
        return with_entries(self._view.outward(stored) if self._view else stored, ())

    def _converted(self, obj: Obj, api_version: str) -> tuple[Obj, Structure]:
        stored = self._view.inward(obj, self._old or EMPTY) if self._view else obj
        group, _, version = api_version.rpartition("/")
        asked = self._head.kinds.get(f"{self._kind.plural}.{group}", self._kind)
        if view := view_for(asked, version):
            return view.outward(stored), self._structure_of(view.shown)
        return stored, self._structure_of(self._kind)

    def _structure_of(self, shown: Kind) -> Structure:
        if message := decoding.message_of(shown):
            return structure.of_message(message)
        cache, key = self._head.derived, ("structure", shown.resource, shown.version)
        if key not in cache:
            cache[key] = structure.of_custom_kind(schemas.schema_of(shown, shown.version))
        found: Structure = cache[key]
        return found


def with_status_tracked(head: Head, request: Request, new: Obj, old: Obj) -> Obj:
    """Track a status that a fast path writes to an object with entries."""
    tracking = Tracking(head, head.kinds[request.resource], None, request, old)
    tracking.update(new)
    return with_entries(new, tracking.entries)


def _reset_fields(kind: Kind, subresource: str) -> tuple[Path, ...]:
    """Return the fields that a write to a subresource leaves as they are, and therefore never owns."""
    if subresource != "status":
        return (_STATUS,) if kind.has_status else ()
    if kind.definition:
        return _SPEC, _METADATA
    return (_SPEC, path_of("metadata.labels")) if kind.resource == DEPLOYMENTS else (_SPEC,)
