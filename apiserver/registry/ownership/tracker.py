"""Works out who owns each field after an update, and what an apply makes of an object."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby, islice

from apiserver.model.errors import ApiError
from apiserver.model.objects import Obj
from apiserver.registry.ownership import last_applied, values
from apiserver.registry.ownership.entries import (
    APPLY,
    UPDATE,
    Entries,
    Owner,
    capped,
    fields_in,
    new_entry,
    with_fields,
)
from apiserver.registry.ownership.field_sets import Fields, Path, outside, path_of, spelled, with_declared_parents
from apiserver.registry.ownership.structure import Structure
from apiserver.registry.ownership.values import Difference
from apiserver.registry.validation.problems import MAX_PROBLEMS

BEFORE_FIRST_APPLY = "before-first-apply"

_NEVER_OWNED_METADATA = ("name", "namespace", "uid", "creationTimestamp", "selfLink", "generation", "resourceVersion")
_NEVER_OWNED = {
    *map(path_of, ("apiVersion", "kind", "metadata")),
    *(path_of(f"metadata.{name}") for name in _NEVER_OWNED_METADATA),
}

Conflicts = dict[Owner, Fields]


@dataclass(slots=True)
class Tracker:
    """Tracks one write. The objects that it takes are in the version that the writer uses, without `managedFields`."""

    structure: Structure
    api_version: str
    manager: str
    subresource: str
    time: str
    ignored: tuple[Path, ...] = ()  # the fields that a write to this subresource cannot change
    # Returns an object as another version shows it, and that version's structure. It is None if all versions are alike.
    convert: Callable[[Obj, str], tuple[Obj, Structure]] | None = None

    def updated(self, live: Obj, new: Obj, entries: Entries, manager: str = "") -> Entries:
        """Give the writer every field that it has changed, and take those fields from all others."""
        entries, change = dict(entries), self._difference(live, new)
        for owner, (written, removed) in self._losses(live, new, change, entries).items():
            entries[owner] = with_fields(entries[owner], fields_in(entries[owner]) - written - removed)
        if change.written:
            owner = Owner(manager or self.manager, UPDATE, self.api_version, self.subresource)
            entries[owner] = new_entry(
                owner, self.api_version, self.time, fields_in(entries.get(owner)) | change.written
            )
        return capped(entries)

    def applied(self, live: Obj, configuration: Obj, entries: Entries, force: bool) -> tuple[Obj, Entries]:
        """Merge a configuration into an object, and remove what the applier has given up. Raises ApiError."""
        if faults := list(islice(values.faults(configuration, self.structure), MAX_PROBLEMS)):
            raise ApiError(500, "", f"failed to create typed patch object: {'; '.join(faults)}")
        applier, entries = Owner(self.manager, APPLY, "", self.subresource), dict(entries)
        earlier, live = entries.pop(applier, None), values.with_zeros(live, self.structure)
        owned = outside(values.fields_of(configuration, self.structure), self.ignored)
        new = values.merged(live, configuration, self.structure)
        if earlier:
            new = self._pruned(new, fields_in(earlier), owned.union(*map(fields_in, entries.values())))
        change = self._seen(values.difference(live, new, self.structure))
        losses = self._losses(live, new, change, entries)
        if not force:
            self._refuse_conflicts(live, {owner: loss.written for owner, loss in losses.items()})
        for owner, (written, removed) in losses.items():
            entries[owner] = with_fields(entries[owner], fields_in(entries[owner]) - written - removed)
        time = self.time if new != live else earlier and earlier.get("time")
        entries[applier] = new_entry(applier, self.api_version, time or None, owned - _NEVER_OWNED)
        return last_applied.kept_current(new, configuration) if self.manager == last_applied.KUBECTL else new, entries

    def _pruned(self, merged: Obj, earlier: Fields, owned: Fields) -> Obj:
        """Remove the fields that the applier had and that nobody owns now, together with their parts."""
        structure = self.structure

        def present(obj: Obj | None) -> Fields:
            return with_declared_parents(values.fields_of(obj, structure), structure)

        earlier, owned = with_declared_parents(earlier, structure), with_declared_parents(owned, structure)
        whole = present(merged)
        unowned = whole - present(values.without(merged, structure, earlier)) - owned
        gone = whole - present(values.without(merged, structure, unowned))
        pruned: Obj = values.without(merged, structure, gone & earlier)
        return pruned

    def _difference(self, live: Obj, new: Obj, structure: Structure | None = None) -> Difference:
        structure = structure or self.structure
        changed = [key for key in live | new if live.get(key) != new.get(key)]  # a status write skips the spec
        live, new = ({key: obj[key] for key in changed if key in obj} for obj in (live, new))
        return self._seen(
            values.difference(values.with_zeros(live, structure), values.with_zeros(new, structure), structure)
        )

    def _seen(self, change: Difference) -> Difference:
        return Difference(*(outside(fields - _NEVER_OWNED, self.ignored) for fields in change))

    def _losses(self, live: Obj, new: Obj, change: Difference, entries: Entries) -> dict[Owner, Difference]:
        """Return the fields of each owner that the change writes or removes."""
        losses = {}
        for owner, entry in entries.items():
            seen = change
            if self.convert and (version := entry["apiVersion"]) != self.api_version:
                (before, structure), (after, _) = self.convert(live, version), self.convert(new, version)
                seen = self._difference(before, after, structure)
            if any(path[0] in entry["fieldsV1"] for fields in seen for path in fields):
                owned = fields_in(entry)
                if any(lost := Difference(owned & seen.written, owned & seen.removed)):
                    losses[owner] = lost
        return losses

    def _refuse_conflicts(self, live: Obj, conflicts: Conflicts) -> None:
        if self.manager == last_applied.KUBECTL:
            # A scenario's objects have no entries, and count as applied by kubectl on the client's side.
            own = last_applied.unchanged_fields(live, self.structure)
            conflicts = {owner: each - own for owner, each in conflicts.items() if owner.manager != BEFORE_FIRST_APPLY}
        found = sorted((owner, spelled(path)) for owner, fields in conflicts.items() for path in fields)
        if not found:
            return
        if len(found) == 1:
            message = "1 conflict: conflict with {}: {}".format(*found[0])
        else:
            lists = (
                f"conflicts with {owner}:" + "".join(f"\n- {field}" for _, field in group)
                for owner, group in groupby(found, key=lambda conflict: conflict[0])
            )
            message = f"{len(found)} conflicts: " + "\n".join(lists)
        causes = [
            {"reason": "FieldManagerConflict", "message": f"conflict with {owner}", "field": field}
            for owner, field in found
        ]
        raise ApiError(409, "Conflict", f"Apply failed with {message}", {"causes": causes})
