"""Upstream's ResourceClaim controller: one half works on pods, and the other on claims."""
