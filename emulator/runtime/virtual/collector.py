"""Tunes Python's garbage collector for virtual runs.

A run makes few reference cycles and many long-lived objects, which the collector would scan in vain.
"""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_RARELY = (1_000_000, 50, 50)


def collect_rarely_from_now_on() -> None:
    """Make collections rare for good. This suits a process that ends after one run."""
    gc.set_threshold(*_RARELY)


@contextmanager
def rare_collections() -> Iterator[None]:
    """Make collections rare within the block, and afterwards free the memory of a large run."""
    before, blocks = gc.get_threshold(), sys.getallocatedblocks()
    collect_rarely_from_now_on()
    try:
        yield
    finally:
        gc.set_threshold(*before)
        # The finished cluster is one large reference cycle. A small cluster can wait for the next collection.
        if before[0] != _RARELY[0] and sys.getallocatedblocks() > 1.5 * blocks:
            gc.collect()
