"""A virtual run makes few cycles and many long-lived objects, which Python's collector would scan in vain."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_RARELY = (1_000_000, 50, 50)


def collect_rarely_from_now_on() -> None:
    """For a process that ends after one run, and so need not tidy up."""
    gc.set_threshold(*_RARELY)


@contextmanager
def rare_collections() -> Iterator[None]:
    before, blocks = gc.get_threshold(), sys.getallocatedblocks()
    collect_rarely_from_now_on()
    try:
        yield
    finally:
        gc.set_threshold(*before)
        # The cluster is one cycle. A small one can wait.
        if before[0] != _RARELY[0] and sys.getallocatedblocks() > 1.5 * blocks:
            gc.collect()
