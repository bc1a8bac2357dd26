"""Brings Karpenter's objects in a store of format 1 to format 2."""

from collections.abc import Iterator

from apiserver.model.input.fields import InputError
from apiserver.model.objects import EMPTY, Obj, merge_patch
from apiserver.model.values.randomness import stable_hash
from apiserver.storage.store import Tables
from emulator.addons.autoscaling.karpenter.api.drift import HASH, HASH_VERSION, hash_annotations
from emulator.addons.autoscaling.karpenter.api.kinds import (
    NODE_CLAIMS,
    NODE_POOLS,
    NodePool,
    parse_node_pool,
)
from emulator.addons.autoscaling.karpenter.api.requirements import NODE_POOL_LABEL


def version_hashes(stored: Tables) -> Iterator[tuple[str, Obj]]:
    """Give each NodeClaim's hash a version. A claim that matched its pool gets the new hash, and so does not drift."""
    for claim in stored[NODE_CLAIMS].values():
        annotations, labels = (claim["metadata"].get(key) or EMPTY for key in ("annotations", "labels"))
        raw_pool = stored[NODE_POOLS].get(labels.get(NODE_POOL_LABEL, ""))
        if raw_pool and HASH in annotations and HASH_VERSION not in annotations:
            try:
                pool, old = parse_node_pool(raw_pool), annotations[HASH]
            except InputError:  # format 1 stored some fields unchecked. The pool's status will name the fault
                continue
            new = hash_annotations(pool) | ({} if old == _unversioned_hash(pool) else {HASH: old})
            yield NODE_CLAIMS, merge_patch(claim, {"metadata": {"annotations": new}})


def _unversioned_hash(pool: NodePool) -> str:
    template = pool.template
    taints = [each._asdict() for each in template.taints]
    parts = sorted(template.labels.items()), sorted(template.annotations.items()), taints
    return str(stable_hash(repr(parts)))
