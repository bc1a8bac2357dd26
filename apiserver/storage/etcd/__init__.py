"""The etcd store: fenced group commits of msgpack values. docs/internals/durability.md gives the layout."""

from apiserver.storage.etcd.maintenance import COMPACT_SECONDS
from apiserver.storage.etcd.scratch import ScratchEtcdStore
from apiserver.storage.etcd.store import EtcdStore

__all__ = ["COMPACT_SECONDS", "EtcdStore", "ScratchEtcdStore"]
