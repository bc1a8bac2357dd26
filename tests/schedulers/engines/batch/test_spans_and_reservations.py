from collections import Counter

import pytest

from tests.support.batch import batch_job as job
from tests.support.batch import play, reasons, starts

RESERVING = {"Queue": {"normal": {"SLOT_RESERVE": "MAX_RESERVE_TIME[10]"}}}


def hosts(result, workload):
    return sorted(Counter(row["node"] for row in result.table("pods") if row["workload"] == workload).values())


@pytest.mark.parametrize(
    ("of_queue", "own", "tasks", "cpu", "expected"),
    [
        ("", "", 5, 1, [1, 4]),
        ("", "span[ptile=2]", 5, 1, [1, 2, 2]),
        ("", "span[ptile=2]", 3, 2, [1, 1, 1]),
        ("span[ptile=1]", "select[ncpus>1]", 3, 1, [1, 1, 1]),
        ("span[ptile=1]", "span[hosts=1]", 3, 1, [3]),
        ("span[hosts=1]", "span[hosts=-1]", 5, 1, [1, 4]),
    ],
)
def test_span_sets_the_slots_on_each_host_and_a_jobs_replaces_its_queues(of_queue, own, tasks, cpu, expected):
    config = {"Queue": {"normal": {"RES_REQ": of_queue}}}
    assert hosts(play("lsf", config, job("j", tasks, 5, cpu=cpu, res_req=own), nodes=3, cpu=4), "j") == expected


def test_a_job_for_one_host_waits_though_the_free_slots_add_up():
    others = job("others", 2, 50, cpu=2, res_req="span[ptile=2]")
    result = play("lsf", None, others, job("j", 4, 5, at=1, res_req="span[hosts=1]"), nodes=2, cpu=4)
    assert (starts(result)["j"], hosts(result, "j")) == (50, [4])


def test_a_job_that_no_single_host_can_hold_is_refused():
    result = play("lsf", None, job("j", 5, 5, res_req="span[hosts=1]"), nodes=2, cpu=4)
    assert "is refused" in reasons(result)["j"]


def test_slots_for_one_host_are_collected_on_one_host():
    stream = job("small", 1, 30) | {"arrivals": 5}
    result = play("lsf", RESERVING, stream, job("j", 4, 5, at=31, res_req="span[hosts=1]"), nodes=2, cpu=4, duration=99)
    assert starts(result)["j"] <= 65 and hosts(result, "j") == [4]


def queues(**resources):
    listed = [{"name": name, "resources": given} for name, given in resources.items()]
    return {"partitions": [{"queues": listed, "preemption": {"enabled": False}}]}


@pytest.mark.parametrize("queue", ["a", "b"])
def test_a_large_container_does_not_starve_behind_a_stream_of_small_ones(queue):
    """It reserves the node at 11 s, and the last small container before that ends at 30 s."""
    stream = job("small", 1, 20, queue="a") | {"arrivals": 10}
    large = job("large", 1, 10, at=11, cpu=4, queue=queue)
    result = play("yarn", queues(a={}, b={}), stream, large, nodes=1, cpu=4, duration=99)
    assert starts(result)["large"] == 30
    assert starts(result)["small"] == 90


def test_a_container_that_its_queues_maximum_holds_back_reserves_nothing():
    jobs = job("first", 1, 50, cpu=2, queue="a"), job("large", 1, 5, at=1, cpu=4, queue="a")
    config = queues(a={"max": {"vcore": 4}}, b={})
    result = play("yarn", config, *jobs, job("small", 1, 5, at=2, queue="b"), nodes=1, cpu=4)
    assert starts(result) == {"first": 0, "small": 2, "large": 50}


def test_a_reservation_ends_when_its_container_starts_elsewhere():
    jobs = job("long", 1, 99, cpu=2), job("short", 1, 10, at=1, cpu=4), job("large", 1, 50, at=2, cpu=4)
    result = play("yarn", queues(a={}), *jobs, job("small", 1, 5, at=3), nodes=2, cpu=4)
    assert starts(result) == {"long": 0, "short": 1, "large": 11, "small": 11}
