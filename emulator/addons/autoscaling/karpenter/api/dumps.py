"""Readies the dump of a cluster with Karpenter, whose names and hashes are not those that this Karpenter makes."""

from collections.abc import Sequence
from contextlib import suppress

from apiserver.model.input.fields import InputError
from apiserver.model.kinds import NODES
from apiserver.model.objects import EMPTY, Labels, Obj, key_of
from apiserver.model.requests import Request
from emulator.addons.autoscaling.karpenter.api.drift import HASH, HASH_VERSION, hash_annotations
from emulator.addons.autoscaling.karpenter.api.kinds import (
    CLAIM,
    NODE_CLAIMS,
    NODE_POOLS,
    NodeSpec,
    parse_node_claim,
    parse_node_pool,
)
from emulator.addons.autoscaling.karpenter.api.requirements import NODE_POOL_LABEL


def ready_dump(dumped: Sequence[Request]) -> list[tuple[str, str]]:
    """Change the NodeClaims and their nodes in place, and return the NodePools that the claims need."""
    nodes, pools, claims = (
        {
            key_of(each.body): each.body
            for each in dumped
            if each.resource == resource and "name" in each.body["metadata"]
        }
        for resource in (NODES, NODE_POOLS, NODE_CLAIMS)
    )
    needed = []
    for claim in claims.values():
        name = claim["metadata"].get("labels", EMPTY).get(NODE_POOL_LABEL, "")
        needed += [(NODE_POOLS, name)] if name else []
        with suppress(InputError):  # the dry run reports an invalid pool or claim, with its place
            if name in pools:
                _rehash(claim, pools[name])
        status = claim.get("status")
        if isinstance(status, dict) and (node := nodes.get(str(status.get("nodeName")))):
            _join(claim, node)
    return needed


def _rehash(claim: Obj, raw_pool: Obj) -> None:
    """Give a claim that matched its pool the hash that the pool has here. Any other claim keeps its own, and drifts."""
    pool, own, theirs = parse_node_pool(raw_pool), _annotations(claim), _annotations(raw_pool)
    # As upstream, hashes are compared only if both are there and have the same version.
    are_comparable = HASH in own and HASH in theirs and own.get(HASH_VERSION, "") == theirs.get(HASH_VERSION)
    has_drifted = are_comparable and own[HASH] != theirs[HASH]
    if not has_drifted and _comes_from(parse_node_claim(claim), pool.template):
        claim["metadata"]["annotations"] = {**own, **hash_annotations(pool)}


def _comes_from(claim: NodeSpec, template: NodeSpec) -> bool:
    """Whether the claim has what it would have copied. An edit of the dump's file leaves the pool's hash stale."""
    has_tags = (
        template.labels.items() <= claim.labels.items() and template.annotations.items() <= claim.annotations.items()
    )
    return has_tags and set(claim.taints) == set(template.taints)


def _join(claim: Obj, node: Obj) -> None:
    """Give the claim its node's name. The node loses its owner, so that it is drained when the claim is deleted."""
    metadata = node["metadata"]
    claim["metadata"]["name"] = metadata["name"]
    metadata["annotations"] = {**_annotations(node), CLAIM: metadata["name"]}
    if "ownerReferences" in metadata:
        metadata["ownerReferences"] = [each for each in metadata["ownerReferences"] if each.get("kind") != "NodeClaim"]


def _annotations(obj: Obj) -> Labels:
    annotations: Labels = obj["metadata"].get("annotations", EMPTY)
    return annotations
