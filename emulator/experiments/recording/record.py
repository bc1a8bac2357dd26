"""Records a cluster: lists it, and then follows each kind until the time is up."""

import asyncio
import math
import signal
import time
from collections.abc import Callable

from apiserver.model.input.fields import InputError
from apiserver.model.kinds import Kind
from apiserver.model.run_errors import RunError
from emulator.experiments.recording.discovery import METRICS
from emulator.experiments.recording.journal import Journal
from emulator.experiments.recording.out_file import OutFile
from emulator.experiments.recording.source import ESSENTIAL, FORBIDDEN, SourceCluster
from emulator.runtime.upstream.api.reader import Backoff, ReadError

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_NEW_OUTAGE_SECONDS = 90  # longer than any pause between two tries
_SOUND_WATCH_SECONDS = 1  # a watch that lasted this long, or brought events, is opened again without backoff


class Follower:
    """Watches one kind, through whatever goes wrong."""

    def __init__(
        self, source: SourceCluster, kind: Kind, journal: Journal, failure: str, failing: Callable[[], None]
    ) -> None:
        self.kind = kind
        self.failure = failure  # why changes are not arriving now, if they are not
        self._source, self._journal, self._failing = source, journal, failing
        self._version: str | None = source.listed[kind]  # None once it has expired
        self._is_open = False

    async def run(self) -> None:
        backoff = Backoff()
        while True:
            version, pause, began = self._version, 0.0, time.monotonic()
            try:
                await self._watch(await self._list_again() if version is None else version)
            except ReadError as error:
                pause = error.retry_after
                if error.code == 410:
                    self._version = None
                elif not self._is_open:
                    self._fail(error)
            except InputError as error:  # the credentials could not be renewed
                self._fail(error)
            has_lasted = time.monotonic() - began >= _SOUND_WATCH_SECONDS
            if self._is_open and self._version is not None and (has_lasted or self._version != version):
                backoff = Backoff()
            self._is_open = False
            await backoff.wait(pause)

    @property
    def is_behind(self) -> bool:
        return bool(self.failure) or self._version is None

    async def _watch(self, version: str) -> None:
        async for event in self._source.reader.watch(self.kind, version, self._opened):
            if event.type != "BOOKMARK":
                self._journal.event(self.kind, event.type, event.object)
            self._version = event.object["metadata"]["resourceVersion"]

    async def _list_again(self) -> str:
        fresh = f"fresh {self.kind.resource}"
        self._version = await self._source.list_into(fresh, self.kind)
        self._journal.gap(self.kind)
        self._journal.differences(self.kind, fresh)
        self._source.inventory.clear(fresh)
        return self._version

    def _opened(self) -> None:
        self._is_open, self.failure = True, ""

    def _fail(self, error: Exception) -> None:
        self.failure = str(error)
        self._failing()


class Recording:
    """One run of `schedlab record`. `prepare` and `follow` raise RunError."""

    def __init__(self, source: SourceCluster, out: OutFile, warn: Callable[[str], None]) -> None:
        self._source, self._out, self._warn = source, out, warn
        self._followers: list[Follower] = []
        self._last_failure = -math.inf

    async def prepare(self) -> Journal:
        """List the cluster, and write the recording up to its first change."""
        await self._source.list_all()
        tried = {kind: await self._try_watch(kind) for kind in self._source.listed if kind != METRICS}
        journal = Journal(self._source, self._out)
        journal.begin()
        self._followers = [
            Follower(self._source, kind, journal, failure, self._failing)
            for kind, failure in tried.items()
            if failure is not None
        ]
        return journal

    async def follow(self, journal: Journal, seconds: float | None, started: Callable[[], None]) -> None:
        """Write changes until the time is up or a signal comes."""
        loop, stop = asyncio.get_running_loop(), asyncio.Event()
        for number in _STOP_SIGNALS:
            if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                loop.add_signal_handler(number, stop.set)
        started()
        tasks = [asyncio.create_task(each) for each in (stop.wait(), *(each.run() for each in self._followers))]
        timeout = None if seconds is None else max(0, seconds - journal.now())
        done, pending = await asyncio.wait(tasks, timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
        for task in pending:
            task.cancel()
        await asyncio.gather(*pending, return_exceptions=True)
        for task in done:
            task.result()
        behind = [each for each in self._followers if each.is_behind]
        for follower in behind:
            journal.gap(follower.kind)
        if lost := next((each for each in behind if each.failure and each.kind.resource in ESSENTIAL), None):
            raise RunError(
                f"lost the {lost.kind.resource} of {self._source.reader.url}: {lost.failure}. "
                f"The recording up to then is in {self._out.path}"
            )
        journal.end()

    async def _try_watch(self, kind: Kind) -> str | None:
        """Return None if the kind may not be watched. Otherwise return any failure, which a later try may get past."""
        try:
            await self._source.reader.check_watch(kind, self._source.listed[kind])
        except ReadError as error:
            if error.code not in (403, 405):
                return str(error)
            if kind.resource in ESSENTIAL:
                raise RunError(f"cannot watch the {kind.resource} of {self._source.reader.url}: {error}") from None
            self._source.unread[kind.resource] = f"listed once, but {FORBIDDEN} to watch"
            return None
        return ""

    def _failing(self) -> None:
        """Warn once for each outage, and not for each kind and try."""
        if time.monotonic() - self._last_failure > _NEW_OUTAGE_SECONDS:
            first = next(each for each in self._followers if each.failure)
            self._warn(f"cannot watch {first.kind.resource} for now: {first.failure}. Trying again")
        self._last_failure = time.monotonic()
