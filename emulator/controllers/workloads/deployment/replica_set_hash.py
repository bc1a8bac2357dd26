"""The hash in a ReplicaSet's name, which ignores the values that saving a scenario redacts.

A saved scenario therefore names its pods as its first run did, and no name can confirm a guess at a password.
"""

from collections.abc import Collection
from itertools import count

from apiserver.model.objects import Obj
from emulator.controllers.workloads.deployment.rollout import ReplicaSet
from emulator.controllers.workloads.templates import canonical_form, template_hash
from emulator.saving.redaction import Redactor


def replica_set_hash(template: Obj, collisions: int, sets: Collection[ReplicaSet]) -> str:
    """Return the template's hash. Templates that differ only in redacted values take the first free variant number."""
    redactor = Redactor(numbered=False)
    redacted, own = redactor.redacted(template), canonical_form(template)
    hashes = (template_hash(redacted | {"variant": number or None}, collisions) for number in count())

    def is_taken(hash_: str) -> bool:
        others = (each.raw["spec"]["template"] for each in sets if each.name.endswith(hash_) and each.template != own)
        return any(canonical_form(redactor.redacted(other)) == canonical_form(redacted) for other in others)

    return next(hash_ for hash_ in hashes if not is_taken(hash_))
