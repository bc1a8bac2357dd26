"""Karpenter's own scheduler, which packs pods onto the nodes that exist and onto nodes that it could launch."""
