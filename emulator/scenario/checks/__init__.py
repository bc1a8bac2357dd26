"""Checks of a scenario as a whole, made before anything starts."""
