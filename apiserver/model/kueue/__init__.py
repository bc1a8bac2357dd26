"""Kueue's API: its names, the fields of its kinds, and its Configuration."""
