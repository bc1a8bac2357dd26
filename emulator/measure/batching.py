"""Tells the recorder in batches. Its code then runs from the CPU's cache, and twice as fast."""

from collections.abc import Callable
from functools import partial
from typing import Any

from apiserver.model.change import Change
from apiserver.model.requests import Request
from apiserver.model.samples import Sample
from apiserver.registry.commit.commits import Commit
from apiserver.registry.registry import Registry
from emulator.measure.recorder import Recorder

_BATCH = 2000  # changes and samples


class Batching:
    """It takes the recorder's place at the registry, and keeps the order. Read the recorder through `recorder()`."""

    def __init__(self, registry: Registry, recorder: Recorder) -> None:
        self._recorder = recorder
        self._waiting: list[tuple[list[Commit], list[Change]] | Sample] = []
        self._size = 0
        self._on_news: Callable[[Recorder], None] | None = None
        registry.observers = [self if each is recorder else each for each in registry.observers]
        registry.readers = {route: partial(self._read, reader) for route, reader in registry.readers.items()}

    def recorder(self) -> Recorder:
        recorder, waiting, self._waiting, self._size = self._recorder, self._waiting, [], 0
        for entry in waiting:
            if isinstance(entry, tuple):
                recorder.observe(*entry)
            else:
                recorder.record(entry)
        return recorder

    def end_batches(self, on_news: Callable[[Recorder], None]) -> None:
        """From now on the recorder is told everything at once, and `on_news` is called after it."""
        self._on_news = on_news

    def observe(self, commits: list[Commit], changes: list[Change]) -> None:
        self._waiting.append((commits, changes))
        self._size += len(changes)
        if self._on_news:
            self._on_news(self.recorder())
        elif self._size > _BATCH:
            self.recorder()

    def catch_up(self, missed: list[Change]) -> None:
        self.recorder().catch_up(missed)

    def record(self, sample: Sample) -> None:
        self._waiting.append(sample)
        self._size += 1
        if self._on_news:
            self._on_news(self.recorder())
        elif self._size > _BATCH:
            self.recorder()

    def _read(self, reader: Callable[[Request], Any], request: Request) -> Any:
        self.recorder()
        return reader(request)
