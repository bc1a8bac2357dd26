"""Jobs that still wait at the end, the cooldown, and the window in which rates are measured."""

import pytest

import emulator
from emulator.measure.headlines import headlines
from emulator.measure.statistics.censored import STATISTICS, summarize
from emulator.report.findings.ranking import findings
from tests.support.builders import job, pod
from tests.support.emulator.lower_bounds import BACKLOG


def test_a_statistic_is_a_lower_bound_only_if_a_censored_time_could_raise_it():
    found = summarize([1, 2, 3, 4], [9])
    assert (found["p50"], found["max"], found["lowerBounds"]) == (3, 9, ["mean", "p90", "p99", "max"])
    assert "p50" in summarize([1, 2, 3, 4], [0.5])["lowerBounds"]


def test_jobs_that_still_wait_count_at_their_wait_so_far():
    result = emulator.run(BACKLOG)
    to_start = result.workloads.w.toStart
    assert (to_start.p50, to_start.censored, to_start.lowerBounds) == (45, 17, list(STATISTICS))
    assert result.workloads.w.boundedSlowdown.p50 == 45 / 20
    assert headlines(result)["time to start, median"] == "≥ 45 s"


def test_a_cooldown_ends_when_the_last_measured_job_starts():
    result = emulator.run(BACKLOG | {"cooldown": "1h"})
    to_start = result.workloads.w.toStart
    assert (to_start.p50, to_start.lowerBounds) == (pytest.approx(190, abs=10), [])
    assert (result.simulatedSeconds, result.cooldownSeconds) == pytest.approx((to_start.max, to_start.max - 45))
    assert result.throughput == pytest.approx(3 / 45, abs=1e-6)


def test_a_cooldown_ends_at_its_limit_and_is_skipped_if_nothing_waits():
    cut = emulator.run(BACKLOG | {"cooldown": "30s"})
    assert (cut.simulatedSeconds, cut.workloads.w.toStart.p50) == (75, 75)
    assert emulator.run(BACKLOG | {"duration": "1h", "cooldown": "1h"}).cooldownSeconds == 0


@pytest.mark.parametrize("fault", [{"pause": "apiserver"}, {"kill": "apiserver"}, {"pause": "etcd"}])
def test_jobs_that_an_outage_keeps_out_until_the_end_are_waiting(fault):
    work = {"name": "w", "arrivals": "10s", "duration": "1s"}
    figures = emulator.run(
        BACKLOG | {"workloads": [work], "timeline": [{"at": "15s", "for": "1h", **fault}]}
    ).workloads.w
    assert (figures.jobs, figures.neverStarted, figures.toStart.max) == (5, 3, 25)


def test_a_job_that_can_never_start_does_not_look_fast():
    pinned = {"name": "w", "as": "Pod", "requests": {"cpu": 2}, "template": {"spec": {"nodeName": "node-0"}}}
    figures = emulator.run(BACKLOG | {"workloads": [pinned]}).workloads.w
    assert (figures.failed, figures.toStart.max, figures.toStart.censored) == (1, 45, 1)


def test_the_wait_of_a_deleted_job_ends_with_it():
    scenario = {"workloads": [], "manifests": [pod("a", cpu=2)], "timeline": [{"at": "5s", "delete": "pod/a"}]}
    figures = emulator.run(BACKLOG | scenario).workloads.other
    assert (figures.failed, figures.toStart.max, figures.toStart.censored) == (0, 5, 1)


def test_a_job_that_had_ended_before_the_run_is_not_waiting():
    done = job("old", pod("task", duration="1s"), completions=1)
    done["metadata"]["uid"] = "from-a-dump"
    done["status"] = {"succeeded": 1, "conditions": [{"type": "Complete", "status": "True"}]}
    assert "other" not in emulator.run(BACKLOG | {"manifests": [done]}).workloads


def test_no_winner_is_named_on_a_lower_bound():
    short, whole = emulator.run(BACKLOG), emulator.run(BACKLOG | {"duration": "1h"})
    (said,) = (each.text for each in findings({"short": short, "whole": whole}) if "The median" in each.text)
    assert "short ≥ 45 s" in said
    assert "none is known to be best" in said


def test_a_warm_up_cuts_conflicts_by_when_they_happened():
    crowded = ["duration=12s", "concurrency.model=unchecked-binding", "expect=[]"]
    whole, cut = (emulator.run("crowded", overrides=[*crowded, f"warmup={warmup}"]) for warmup in (0, 6))
    assert 0 < cut.conflicts.atKubelet == sum(float(row["time"]) >= 6 for row in whole.table("conflicts"))
    assert cut.pods.rejected == cut.conflicts.atKubelet
