"""Shortcuts for the commonest writes. Each stores the same values as the full path, and obeys `fast_paths`."""
