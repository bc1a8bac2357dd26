"""Upstream's own control plane: scenarios played on it, and our nodes attached to it."""
