"""Kubernetes as it is."""

from schedulers.concurrency.optimistic import Optimistic


class UncheckedBinding(Optimistic):
    """Nobody looks at capacity before the kubelet does, so a clash there fails the later pod."""
