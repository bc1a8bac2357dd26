"""Kinds from outside Kubernetes' core that engines read: gangs, Volcano's kinds and offers."""
