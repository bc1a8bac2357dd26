"""Kubernetes as it is."""

from schedulers.concurrency.model import Model


class UncheckedBinding(Model):
    """Nobody looks at capacity before the kubelet does, so a clash there fails the later pod."""
