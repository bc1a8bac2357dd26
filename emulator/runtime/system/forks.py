"""An Executor that runs each call in a forked process, which starts in far less time than Ray does."""

import multiprocessing
import os
import signal
import sys
import traceback
from collections.abc import Callable, Generator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from itertools import islice
from typing import Any

from pebble import ProcessExpired, concurrent

from emulator.runtime.executor import Calls, Failure, check_workers
from emulator.runtime.system.children import die_with_parent

_POLL_SECONDS = 0.1
_PROCESS_NAME = "schedlab-run"


def in_forks(calls: Calls, workers: int | None, on_poll: Callable[[], None]) -> Generator[tuple[int, Any], None, None]:
    """Run `workers` calls at a time, by default one for each CPU. Closing the generator kills those under way.

    `on_poll` is called in this process several times a second, and before each outcome is yielded.
    """
    check_workers(workers)
    width, numbered, running = workers or len(os.sched_getaffinity(0)), enumerate(calls), dict[Future[Any], int]()
    try:
        while True:
            for index, call in islice(numbered, width - len(running)):
                running[_in_child(call)] = index
            if not running:
                return
            ended, _ = wait(running, _POLL_SECONDS, FIRST_COMPLETED)
            on_poll()
            for future in ended:
                yield running.pop(future), _outcome(future)
    finally:
        # Futures are not cancelled: pebble prints a traceback if a process ends just after its future's cancellation.
        for child in multiprocessing.active_children():
            if child.name == _PROCESS_NAME:
                child.kill()


@concurrent.process(name=_PROCESS_NAME, mp_context=multiprocessing.get_context("fork"))
def _in_child(call: Callable[[], Any]) -> Any:
    die_with_parent()
    multiprocessing.current_process().daemon = False  # a daemon may not start processes, and a plugin may want to
    try:
        return call()
    finally:
        sys.stdout.flush()  # a plugin may have printed, and pebble ends this process once it has the value


def _outcome(future: Future[Any]) -> Any:
    if (error := future.exception()) is None:
        return future.result()
    if not isinstance(error, ProcessExpired):
        traceback.print_exception(error.__cause__ or error)
        return Failure(f"the run stopped with {error!r}")
    if error.exitcode == -signal.SIGKILL:
        return Failure("the run was killed. If memory ran out, try --workers 1")
    return Failure(f"the run stopped with exit code {error.exitcode}")
