"""Whether a NodeClaim still is what its NodePool describes."""

from apiserver.model.objects import Labels
from apiserver.model.values.randomness import stable_hash
from emulator.addons.autoscaling.karpenter.api.kinds import NodePool, NodeSpec
from emulator.addons.autoscaling.karpenter.api.requirements import conflict, of_labels

HASH, HASH_VERSION = "karpenter.sh/nodepool-hash", "karpenter.sh/nodepool-hash-version"


def hash_annotations(pool: NodePool) -> Labels:
    """Return what both a pool and its claims are annotated with. As upstream, lists are hashed as sets."""
    template = pool.template
    taints = sorted(repr(taint._asdict()) for taint in template.taints)
    parts = sorted(template.labels.items()), sorted(template.annotations.items()), taints, template.expire_after
    return {HASH: str(stable_hash(repr(parts))), HASH_VERSION: "v3"}


def drift_of(claim: NodeSpec, labels: Labels, pool: NodePool) -> str:
    """Return upstream's reason for the drift of a claim whose node has these labels, or ""."""
    template = pool.template
    # Stored hashes do not cover the last three fields, so those are compared with the claim's copies.
    if {HASH, HASH_VERSION} <= claim.annotations.keys() and (
        claim.annotations[HASH] != hash_annotations(pool)[HASH]
        or set(claim.startup_taints) != set(template.startup_taints)
        or claim.grace_period != template.grace_period
        or claim.node_class not in ("", template.node_class)
    ):
        return "NodePoolDrifted"
    return "RequirementsDrifted" if conflict(of_labels(labels), template.requirements) else ""
