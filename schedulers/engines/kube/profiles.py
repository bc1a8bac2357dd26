"""Builds a framework for each profile of a configuration, all over one cell."""

from collections.abc import Callable
from dataclasses import replace
from math import inf

from apiserver.model.core.pod import Pod
from schedulers.engines.kube.config.configuration import Configuration
from schedulers.engines.kube.extenders.extender import HttpExtender, Offload
from schedulers.engines.kube.framework.cycle import Cycle
from schedulers.engines.kube.framework.framework import Framework
from schedulers.engines.kube.framework.handle import Handle
from schedulers.engines.kube.framework.plugin import Plugin
from schedulers.engines.kube.framework.status import AttemptError, plugin_error
from schedulers.engines.kube.queue.queued_pod import QueuedPod
from schedulers.extensions import FAILURES, load
from schedulers.view import View

_MAX_DOUBLINGS = 32


class Profiles:
    """The frameworks by scheduler name. It is also the queue's policy: it runs PreEnqueue and QueueSort."""

    def __init__(
        self, config: Configuration, handle: Handle, offload: Offload, on_error: Callable[[QueuedPod, str], None]
    ) -> None:
        self._config, self._on_error = config, on_error
        handle = replace(handle, extenders=[HttpExtender(settings, offload) for settings in config.extenders])
        handle.choose_node = self.choose_node
        by_profile = {settings.name: settings for settings in config.profiles.values()}
        made = {name: Framework(settings, handle) for name, settings in by_profile.items()}
        self.frameworks = {name: made[settings.name] for name, settings in config.profiles.items()}
        self._sorter = next(iter(made.values())).profile.queue_sort
        self.plugins = [plugin for each in made.values() for plugin in each.profile.plugins.values()]

    def choose_node(self, pod: Pod) -> tuple[str, str] | None:
        """Return the best node for a pod that is in no queue, or "" and why none fits. See `Handle.choose_node`."""
        if (framework := self.frameworks.get(pod.shape.scheduler)) is None:
            return None
        cycle = Cycle(pod, View(framework.handle.cell, 0.0))
        try:
            found = framework.examine(cycle)
            assert found.diagnosis
            if not found.rows.size:
                return "", found.diagnosis.message
            return cycle.cell.rows[found.rows.item(int(framework.totals(cycle, found).argmax()))].name, ""
        except AttemptError as error:
            return "", str(error)

    def gate(self, queued: QueuedPod) -> Plugin | None:
        for plugin in self.frameworks[queued.pod.shape.scheduler].profile.pre_enqueues:
            try:
                if plugin.pre_enqueue(queued.pod) is not None:
                    return plugin
            except FAILURES as error:
                self._report(queued, plugin_error(plugin, "PreEnqueue", error))
                return plugin
        return None

    def rank(self, queued: QueuedPod) -> tuple[float, ...]:
        """Return the pod's sort key. A pod for which the QueueSort plugin fails goes last."""
        try:
            return tuple(map(float, self._sorter.sort_key(queued.pod, queued.since)))
        except FAILURES as error:
            self._report(queued, plugin_error(self._sorter, "QueueSort", error))
            return (inf,)

    def backoff(self, failures: int) -> float:
        return min(self._config.initial_backoff << min(failures - 1, _MAX_DOUBLINGS), self._config.max_backoff)

    def _report(self, queued: QueuedPod, error: Exception) -> None:
        if not isinstance(error, AttemptError):
            raise error
        self._on_error(queued, str(error))


def watched_by(config: Configuration) -> list[str]:
    """Return the resources that the configuration's plugins watch."""
    sources = (source for settings in config.profiles.values() for source, _ in settings.plugins.values())
    return list(dict.fromkeys(resource for source in sources for resource in load(source).watches))
