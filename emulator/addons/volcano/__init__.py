"""Volcano's Job controller. Its scheduler is the `volcano` engine."""
