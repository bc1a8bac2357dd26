"""The etcd store: fenced group commits of msgpack values. docs/durability.md gives the layout."""

from apiserver.storage.etcd.store import EtcdStore, ScratchEtcdStore

__all__ = ["EtcdStore", "ScratchEtcdStore"]
