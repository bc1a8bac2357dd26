"""Karpenter: its kinds, its scheduler, the life of a NodeClaim, and disruption."""
