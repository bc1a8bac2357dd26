"""Karpenter's kinds: how they are read, checked, hashed and migrated."""
