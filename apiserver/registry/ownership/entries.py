"""The entries of `metadata.managedFields`. Stored entries are shared, so a change makes new ones."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from apiserver.model.objects import Obj
from apiserver.registry.ownership import field_sets
from apiserver.registry.ownership.field_sets import Fields

MANAGED_FIELDS = "managedFields"
APPLY, UPDATE = "Apply", "Update"
MAX_UPDATERS = 10

_OLDEST_UPDATERS = "ancient-changes"


class Owner(NamedTuple):
    """What tells one entry from another."""

    manager: str
    operation: str
    api_version: str  # empty for an applier, which has one entry whichever version it uses
    subresource: str = ""

    def __str__(self) -> str:
        through = f' with subresource "{self.subresource}"' if self.subresource else ""
        return f'"{self.manager}"{through}{f" using {self.api_version}" if self.api_version else ""}'


Entries = dict[Owner, Obj]


def owner_of(entry: Obj) -> Owner:
    api_version = entry["apiVersion"] if entry["operation"] == UPDATE else ""
    return Owner(entry.get("manager", ""), entry["operation"], api_version, entry.get("subresource", ""))


def by_owner(entries: Iterable[Obj]) -> Entries:
    return {owner_of(entry): entry for entry in entries}


def fields_in(entry: Obj | None) -> Fields:
    return set(field_sets.decoded(entry["fieldsV1"])) if entry else set()


def new_entry(owner: Owner, api_version: str, time: str | None, fields: Fields) -> Obj:
    entry = {
        "manager": owner.manager,
        "operation": owner.operation,
        "apiVersion": api_version,
        "time": time,
        "fieldsType": "FieldsV1",
        "fieldsV1": field_sets.encoded(fields),
        "subresource": owner.subresource,
    }
    return {key: value for key, value in entry.items() if value or key == "fieldsV1"}


def with_fields(entry: Obj, fields: Fields) -> Obj:
    return entry | {"fieldsV1": field_sets.encoded(fields)}


def listed(entries: Entries) -> list[Obj]:
    """Return the entries that own anything, in upstream's order."""
    owners = sorted(entries, key=lambda owner: (owner.operation, entries[owner].get("time", ""), owner))
    return [entries[owner] for owner in owners if entries[owner]["fieldsV1"]]


def sent_entries(sent: Any) -> list[Obj] | None:
    """Return the entries that a client has written itself, or None if the stored ones stay.

    As upstream, an empty list or one empty entry clears them, and a list with a malformed entry is ignored.
    """
    if sent in ([], [{}]):
        return []
    try:
        entries: list[Obj] = [{"fieldsV1": {}} | {key: value for key, value in each.items() if value} for each in sent]
        for entry in entries:
            if (
                entry["operation"] not in (APPLY, UPDATE)
                or entry["fieldsType"] != "FieldsV1"
                or not entry["apiVersion"]
            ):
                return None
            list(map(field_sets.spelled, fields_in(entry)))
    except (TypeError, ValueError, KeyError, AttributeError):
        return None
    return entries


def capped(entries: Entries) -> Entries:
    """Merge the oldest updaters of each version, until few enough are left."""
    updaters = [owner for owner, entry in entries.items() if owner.operation == UPDATE and entry["fieldsV1"]]
    excess, entries, oldest = len(updaters) - MAX_UPDATERS, dict(entries), {}
    for owner in sorted(updaters, key=lambda owner: (entries[owner].get("time", ""), owner)):
        bucket = Owner(_OLDEST_UPDATERS, UPDATE, owner.api_version)
        if excess <= 0:
            break
        if owner.api_version not in oldest:
            oldest[owner.api_version] = owner
        elif owner != bucket:
            entry, earlier = entries.pop(owner), entries.pop(bucket if bucket in entries else oldest[owner.api_version])
            fields = fields_in(earlier) | fields_in(entry)
            entries[bucket] = new_entry(bucket, owner.api_version, entry.get("time"), fields)
            excess -= 1
    return entries


def with_entries(obj: Obj, entries: Sequence[Obj]) -> Obj:
    metadata = {key: value for key, value in obj["metadata"].items() if key != MANAGED_FIELDS}
    return obj | {"metadata": metadata | {MANAGED_FIELDS: entries} if entries else metadata}


def differs_only_in_times(new: Obj, old: Obj) -> bool:
    """Tell whether a write would change nothing but the times of entries, which is no reason to store it."""

    def timeless(obj: Obj) -> Entries:
        return by_owner(entry | {"time": ""} for entry in obj["metadata"].get(MANAGED_FIELDS, ()))

    return with_entries(new, ()) == with_entries(old, ()) and timeless(new) == timeless(old)
