"""The readouts as the registry's readers, so that a Client gets them on either clock."""

from collections.abc import Callable
from functools import partial

from apiserver.model.emulation.named_metrics import METRIC_FEED
from apiserver.model.kinds import NODES, PODS
from apiserver.model.objects import Obj
from apiserver.model.requests import Request
from apiserver.model.use import NODE_METRICS, POD_METRICS
from apiserver.registry.registry import Registry
from emulator.measure.recorder import Recorder
from emulator.readouts.cgroup_files import cgroup_files
from emulator.readouts.feed import Feed
from emulator.readouts.logs import container_log
from emulator.readouts.metrics import node_metrics, pod_metrics
from emulator.readouts.sources import Sources
from emulator.readouts.summary import stats_summary

_READOUTS: dict[tuple[str, str], Callable[[Sources, Request], Obj]] = {  # by resource and subresource
    (POD_METRICS, ""): pod_metrics,
    (NODE_METRICS, ""): node_metrics,
    (PODS, "log"): container_log,
    (PODS, "cgroups"): cgroup_files,
    (NODES, "stats"): stats_summary,
}


def add_readers(registry: Registry, recorder: Recorder) -> None:
    sources = Sources(recorder.usage, registry.cache, registry.clock)
    registry.readers[METRIC_FEED, ""] = Feed(sources, recorder.autoscaling)
    registry.readers.update({key: partial(read, sources) for key, read in _READOUTS.items()})
