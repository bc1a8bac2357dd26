"""The hash in a ReplicaSet's name. It is the same for a template whose values a save has withheld.

So a saved scenario names its pods as its first run did, and no name can be used to check a guess at a password.
"""

from collections.abc import Collection
from itertools import count

from apiserver.model.objects import Obj
from emulator.controllers.workloads.deployment.rollout import ReplicaSet
from emulator.controllers.workloads.templates import essence, template_hash
from emulator.saving.redaction import Redactor


def replica_set_hash(template: Obj, collisions: int, sets: Collection[ReplicaSet]) -> str:
    """Templates that differ only in withheld values are numbered, and each takes the first number that is free."""
    redactor = Redactor(numbered=False)
    outline, own = redactor.redacted(template), essence(template)
    hashes = (template_hash(outline | {"variant": number or None}, collisions) for number in count())

    def is_taken(hash_: str) -> bool:
        rivals = (each.raw["spec"]["template"] for each in sets if each.name.endswith(hash_) and each.template != own)
        return any(essence(redactor.redacted(rival)) == essence(outline) for rival in rivals)

    return next(hash_ for hash_ in hashes if not is_taken(hash_))
