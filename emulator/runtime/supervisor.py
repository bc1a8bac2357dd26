"""Ends a run on the real clock when one of its processes or background tasks has failed."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from apiserver.model.errors import ApiError
from apiserver.model.run_errors import RunError

T = TypeVar("T")


class Supervisor:
    """Watches for failures while a run waits. Clients retry for ever, so a dead server would otherwise hang the run."""

    def __init__(self, check_processes: Callable[[], None], poll_seconds: float, api_error_prefix: str = "") -> None:
        """`check_processes` raises RunError if a process has died."""
        self._check_processes, self._poll_seconds = check_processes, poll_seconds
        self._api_error_prefix = api_error_prefix
        self._failure: BaseException | None = None

    def fail(self, error: BaseException) -> None:
        """Record a background task's failure. `run` raises the first one."""
        self._failure = self._failure or error

    async def run(self, work: Awaitable[T]) -> T:
        """Return the value of `work`. If anything fails meanwhile, cancel `work` and raise that failure."""
        task = asyncio.ensure_future(work)
        try:
            while not task.done():
                await asyncio.wait([task], timeout=self._poll_seconds)
                if task.done() and isinstance(task.exception(), ConnectionError):
                    await asyncio.sleep(self._poll_seconds)  # a dying process closes its sockets before it ends
                self._check_processes()
                if self._failure:
                    raise self._failure
            return await task
        except ApiError as error:
            raise RunError(f"{self._api_error_prefix}{error}") from None
        except ConnectionError as error:
            raise RunError(str(error)) from None
        finally:
            task.cancel()
