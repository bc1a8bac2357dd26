"""The recorder of a live API server, whose input comes from any client and may be malformed."""

import asyncio
import logging
from collections.abc import Callable
from typing import Any

from apiserver.model.change import Change
from apiserver.model.objects import Obj
from apiserver.model.samples import Sample
from apiserver.registry.commit.commits import Commit
from apiserver.registry.read.watch_cache import WatchCache
from emulator.measure.meter import Meters
from emulator.measure.recorder import Recorder
from emulator.spec.plan import Plan

_GATHER_SECONDS = 0.02


class LiveRecorder(Recorder):
    """A recorder that survives a failing meter. The result is then marked incomplete, and says why.

    The meters get their input a moment late, so that the answers to writes, and the watches, do not wait for them.
    """

    def __init__(self, plan: Plan, cache: WatchCache, meters: Meters = ()) -> None:
        super().__init__(plan, cache, meters, batched=True)
        self._first_failure = ""
        self._catching_up = False

    def observe(self, commits: list[Commit], changes: list[Change]) -> None:
        self._deliver_soon()
        super().observe(commits, changes)

    def record(self, sample: Sample) -> None:
        self._deliver_soon()
        super().record(sample)

    def catch_up(self, missed: list[Change]) -> None:
        self._deliver()
        self._catching_up = True
        self._attempt(missed, super().catch_up, missed)
        self._deliver()
        self._catching_up = False

    def figures(self, end: float) -> Obj:
        figures = super().figures(end)
        if not self._first_failure:
            return figures
        return figures | {"incomplete": True, "notes": [self._first_failure, *figures["notes"]]}

    def _deliver_soon(self) -> None:
        if not (self._batch or self._catching_up):
            asyncio.get_running_loop().call_later(_GATHER_SECONDS, self._deliver)

    def _deliver_write(self, commits: list[Commit], changes: list[Change]) -> None:
        """At a start and after a failure, changes go singly, so that a bad change cannot hide the rest."""
        deliver = super()._deliver_write
        if not (self._catching_up or self._first_failure):
            self._attempt(changes, deliver, commits, changes)
            return
        self._attempt([], deliver, commits, [])
        for change in changes:
            self._attempt([change], deliver, [], [change])

    def _deliver_sample(self, sample: Sample) -> None:
        self._attempt([], super()._deliver_sample, sample)

    def _attempt(self, changes: list[Change], work: Callable[..., None], *arguments: Any) -> None:
        try:
            work(*arguments)
        except Exception as error:
            if not self._first_failure:
                what = ", ".join(f"{each.resource} {each.key}" for each in changes[:3]) or "a commit or a sample"
                self._first_failure = f"The recorder failed on {what} ({error!r}), so the figures have a gap."
                logging.getLogger(__name__).exception(self._first_failure)
