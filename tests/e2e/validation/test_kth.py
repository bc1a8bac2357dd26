"""The start of KTH's public job log, against EASY backfilling as it was published."""

import emulator
from loadtest.scenarios import KTH_EASY, trace_overrides
from tests.support.batch import times
from tests.support.needs import trace


def easy_by_the_book(jobs, free):
    """Each job is (name, submit, run, processors, limit)."""
    arrivals, queue, running, started = list(jobs), [], [], {}
    while arrivals or queue:
        now = min([each[1] for each in arrivals[:1]] + [end for end, _, _ in running])
        free += sum(size for end, _, size in running if end <= now)
        running = [each for each in running if each[0] > now]
        while arrivals and arrivals[0][1] <= now:
            queue.append(arrivals.pop(0))
        shadow = extra = None
        for each in list(queue):
            name, _, run, size, limit = each
            if size <= free and (shadow is None or now + limit <= shadow or size <= extra):
                if shadow is not None and now + limit > shadow:
                    extra -= size
                free, started[name] = free - size, now
                running.append((now + run, now + limit, size))
                queue.remove(each)
            elif shadow is None:
                free_at = {t: free + sum(n for _, due, n in running if due <= t) for _, t, _ in running}
                shadow = min(t for t, count in free_at.items() if count >= size)
                extra = free_at[shadow] - size
    return started


def test_the_start_of_the_kth_log_runs_as_a_plain_easy_loop_runs_it():
    lines = trace("kth-sp2/KTH-SP2-filtered.swf").read_text().splitlines()
    rows = [line.split() for line in lines if not line.startswith(";")][:800]
    jobs = [(f"kth-{row[0]}", *(int(row[column]) for column in (1, 3, 7, 8))) for row in rows]
    result = emulator.run(KTH_EASY, overrides=[*trace_overrides(KTH_EASY), f"workloads.kth.jobs={len(jobs)}"])
    assert {name: each[0] for name, each in times(result, "started", "job").items()} == easy_by_the_book(jobs, 100)
