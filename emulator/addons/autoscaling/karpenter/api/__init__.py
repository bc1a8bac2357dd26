"""Karpenter's kinds and settings: how they are read, checked, hashed and migrated."""
