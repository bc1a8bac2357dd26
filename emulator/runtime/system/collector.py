"""Tunes Python's garbage collector.

A run makes few reference cycles and many long-lived objects, which the collector would scan in vain. On the real clock
a full collection is also a pause in emulated time, of 0.1 s or more.
"""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_RARELY = (1_000_000, 50, 50)
_BRIEFLY = (50_000, 20, 100)


def collect_rarely_from_now_on() -> None:
    """Make collections rare for good. This suits a process that ends after one virtual run."""
    gc.set_threshold(*_RARELY)


def collect_briefly_from_now_on() -> None:
    """Keep to short collections of young objects for good. This suits a process on the real clock."""
    gc.set_threshold(*_BRIEFLY)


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


@contextmanager
def brief_collections() -> Iterator[None]:
    """Keep collections short within the block. Earlier garbage is collected first, and not in its midst."""
    before = gc.get_threshold()
    gc.collect()
    collect_briefly_from_now_on()
    try:
        yield
    finally:
        gc.set_threshold(*before)
