"""Kueue's API: the names, definitions, specs and statuses of its kinds, and its Configuration."""
