"""The faults that are applied from inside the API server, on either clock."""

from apiserver.client.transports.link import Condition
from apiserver.registry.registry import Registry
from emulator.chaos.store import ImpairedStore


def impair_store(registry: Registry, condition: Condition) -> None:
    """Put the store in this condition. It is wrapped on first use, so that a run without faults pays nothing."""
    if not isinstance(registry.store, ImpairedStore):
        registry.store = ImpairedStore(registry.store, registry.clock)
    registry.store.put(condition)


def drop_watches(registry: Registry, compact: bool) -> None:
    """Disconnect every watch. With `compact`, a watcher that comes back gets 410 and has to list again."""
    if compact:
        registry.cache.forget_history()
    registry.cache.disconnect_all()
