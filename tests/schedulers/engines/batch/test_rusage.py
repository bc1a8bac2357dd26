"""LSF's `rusage[mem]`, on one host with 8 CPUs and 8 GiB. Sessions are 5 s apart."""

import pytest

from tests.support.batch import batch_job, play, reasons, starts


def on_one_host(*jobs, queue=""):
    return play("lsf", {"Queue": {"normal": {"RES_REQ": queue}}} if queue else {}, *jobs, nodes=1, cpu=8)


@pytest.mark.parametrize(
    ("first", "second", "together"),
    [
        ({"res_req": "rusage[mem=5120]"}, {"res_req": "rusage[mem=4GB]"}, False),
        ({"res_req": "rusage[mem=5120]"}, {"memory": "2Gi"}, False),
        ({"memory": "3Gi"}, {"res_req": "rusage[mem=3G]"}, False),
        ({"res_req": "rusage[mem=4G]", "memory": "1Gi"}, {"res_req": "rusage[mem=4096:duration=5]"}, True),
    ],
)
def test_memory_is_reserved_once_on_each_host_and_covers_the_pods_requests(first, second, together):
    began = starts(on_one_host(batch_job("a", 2, 98, **first), batch_job("b", 2, 10, **second)))
    assert began["b"] - began["a"] == (0 if together else 100)


def test_a_queues_amount_is_the_default_and_the_most():
    small, large = (batch_job(name, 1, 10, res_req=f"rusage[mem={n}G]") for name, n in (("small", 1), ("large", 6)))
    result = on_one_host(batch_job("a", 1, 98), batch_job("b", 1, 10), small, large, queue="rusage[mem=5G]")
    assert starts(result) == {"a": 0, "small": 0, "b": 100}
    assert "more than that of its queue" in reasons(result)["large"]
