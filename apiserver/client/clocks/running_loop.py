"""Runs an event loop in a thread where another is running already, as one always is in a notebook."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def as_running_loop(loop: asyncio.AbstractEventLoop | None) -> Iterator[None]:
    """Make `loop` asyncio's running loop within the block. The loop that was running stands still meanwhile."""
    outer = asyncio._get_running_loop()
    # Python 3.14 keeps one current task for a thread, and not one for each loop.
    task = asyncio.current_task(outer) if outer and outer is not loop else None
    if outer and task:
        asyncio._leave_task(outer, task)
    asyncio._set_running_loop(loop)
    try:
        yield
    finally:
        asyncio._set_running_loop(outer)
        if outer and task:
            asyncio._enter_task(outer, task)


@contextmanager
def outside_running_loop() -> Iterator[None]:
    """Let the block call `asyncio.run`. Another thread would not do, as signals and children need the main one."""
    outer = asyncio._get_running_loop()
    try:
        with as_running_loop(None):
            yield
    finally:
        if outer:
            asyncio.set_event_loop(outer)  # `asyncio.run` leaves the thread without a loop
