"""The body of a request, which may still be arriving when its handler starts."""

from collections.abc import Callable

from apiserver.client.clocks.clock import Signal
from apiserver.model import errors
from apiserver.model.errors import ApiError
from apiserver.model.wire.framing import MAX_BODY_BYTES

MOST_UNREAD_BYTES = 2 * MAX_BODY_BYTES  # with more, the connection is not read until the handler has caught up


class Body:
    """The bytes that have arrived and have not been taken."""

    __slots__ = ("_arrived", "_error", "_is_dropped", "_on_taken", "is_complete", "unread")

    def __init__(self, on_taken: Callable[[], None]) -> None:
        self.unread, self.is_complete = bytearray(), False
        self._on_taken, self._arrived, self._is_dropped = on_taken, Signal(), False
        self._error: ApiError | None = None

    def feed(self, data: bytes) -> None:
        if not self._is_dropped:
            self.unread += data
            self._arrived.wake()

    def end(self, error: ApiError | None = None) -> None:
        self.is_complete, self._error = True, error
        self._arrived.wake()

    async def read(self) -> bytes:
        """Return the whole body, as often as it is asked for. Raises ApiError if it is too large or malformed."""
        while not self.is_complete and len(self.unread) <= MAX_BODY_BYTES:
            await self._arrived.wait()
        if len(self.unread) > MAX_BODY_BYTES:
            raise too_large()
        if self._error:
            raise self._error
        return bytes(self.unread)

    async def take(self, size: int) -> bytes:
        """Return the next bytes of a body that is a stream. Raises EOFError if it ends first, or they are too many."""
        while len(self.unread) < size:
            if self.is_complete or size > MOST_UNREAD_BYTES:
                raise EOFError
            await self._arrived.wait()
        data = bytes(self.unread[:size])
        del self.unread[:size]
        self._on_taken()
        return data

    async def drop(self) -> None:
        """Throw the rest of the body away, and return once it has all arrived."""
        self._is_dropped = True
        self.unread.clear()
        self._on_taken()
        while not self.is_complete:
            await self._arrived.wait()


def too_large() -> ApiError:
    return errors.too_large(f"the request is larger than the limit of {MAX_BODY_BYTES} bytes")
