"""Upstream's own control plane: scenarios played on it, our nodes attached to it, and forecasts checked against it."""
