"""Installs the readouts as the registry's readers, so that a Client can read them on either clock."""

from collections.abc import Iterable
from functools import partial

from apiserver.model.kinds import NODES, PODS
from apiserver.model.objects import Obj
from apiserver.model.requests import Request
from apiserver.model.use import NODE_METRICS, POD_METRICS
from apiserver.registry.registry import Registry
from emulator.measure.recorder import Recorder
from emulator.readouts.cgroup_files import cgroup_files
from emulator.readouts.logs import container_log
from emulator.readouts.metrics import node_metrics, pod_metrics
from emulator.readouts.sources import Reader, Sources
from emulator.readouts.summary import stats_summary

_BUILT_IN = (
    Reader(POD_METRICS, "", pod_metrics),
    Reader(NODE_METRICS, "", node_metrics),
    Reader(PODS, "log", container_log),
    Reader(PODS, "cgroups", cgroup_files),
    Reader(NODES, "stats", stats_summary),
)


def readers_with(more: Iterable[Reader]) -> dict[tuple[str, str], Reader]:
    """Return the built-in readers and `more`, by resource and subresource."""
    return {(each.resource, each.subresource): each for each in (*_BUILT_IN, *more)}


def add_readers(registry: Registry, recorder: Recorder, more: Iterable[Reader]) -> None:
    """Install the built-in readers and those of the add-ons."""

    def answer(reader: Reader, request: Request) -> Obj:
        return reader.read(Sources(recorder, registry.cache, registry.clock), request)

    registry.readers.update({key: partial(answer, reader) for key, reader in readers_with(more).items()})
