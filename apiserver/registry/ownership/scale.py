"""A Scale has no entries of its own. It shows those of its parent's entries that own the number of replicas."""

from apiserver.registry.ownership.entries import Entries, by_owner, fields_in, new_entry, owner_of, with_fields
from apiserver.registry.ownership.field_sets import Path, path_of
from apiserver.registry.read.views import SCALE

_REPLICAS = path_of("spec.replicas")


def entries_of_scale(parent: Entries, replicas: Path) -> Entries:
    owning = (entry for entry in parent.values() if replicas in fields_in(entry))
    return by_owner(with_fields(entry, {_REPLICAS}) | {"apiVersion": SCALE.api_version} for entry in owning)


def entries_of_parent(scale: Entries, parent: Entries, replicas: Path, api_version: str) -> Entries:
    """Return the parent's entries after a write to its Scale. As upstream, a new entry gets no time."""
    owning = {owner: entry for owner, entry in scale.items() if _REPLICAS in fields_in(entry)}
    entries = dict(parent)
    for owner, entry in parent.items():
        if not owning.pop(owner_of(entry | {"apiVersion": SCALE.api_version}), None):
            entries[owner] = with_fields(entry, fields_in(entry) - {replicas})
    return entries | by_owner(new_entry(owner, api_version, None, {replicas}) for owner in owning)
