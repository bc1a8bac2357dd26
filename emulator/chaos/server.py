"""What chaos does from inside the API server, on either clock."""

from apiserver.client.transports.link import Condition
from apiserver.registry.registry import Registry
from emulator.chaos.store import ImpairedStore


def impair_store(registry: Registry, condition: Condition) -> None:
    """The store is wrapped only now, so that a run without faults does not pay for it."""
    if not isinstance(registry.store, ImpairedStore):
        registry.store = ImpairedStore(registry.store, registry.clock)
    registry.store.put(condition)


def drop_watches(registry: Registry, compact: bool) -> None:
    """After a compaction, a watcher that comes back gets 410, and has to list again."""
    if compact:
        registry.cache.forget_history()
    registry.cache.disconnect_all()
