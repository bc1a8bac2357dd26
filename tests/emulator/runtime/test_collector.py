"""A process on the real clock makes no full collection, which would be a pause in emulated time."""

import gc

from emulator.runtime.system.collector import brief_collections


def test_a_growing_heap_gets_only_young_collections_and_the_thresholds_come_back():
    before = gc.get_threshold()
    with brief_collections():
        start = gc.get_stats()
        kept = [[] for _ in range(500_000)]
        young, middle, full = (
            now["collections"] - then["collections"] for then, now in zip(start, gc.get_stats(), strict=True)
        )
    assert len(kept) // 100_000 <= young and (middle, full) == (0, 0)
    assert gc.get_threshold() == before
