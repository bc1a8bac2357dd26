"""Kubernetes' own model: every replica sees every node, and the API server accepts any Binding."""

from schedulers.concurrency import remedies
from schedulers.concurrency.optimistic import Optimistic
from schedulers.model import Traits


class UncheckedBinding(Optimistic):
    """The kubelet is the first to check capacity, so a conflict fails the later pod there."""

    # Fallbacks are of no use where no commit is ever lost.
    traits = Traits(allows_external=True, remedies=tuple(key for key in remedies.KEYS if key != "fallbacks"))
