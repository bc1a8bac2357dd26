"""Shortcuts for the commonest writes. Each stores what the full path would store."""
