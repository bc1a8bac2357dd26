import pytest

from tests.support.batch import batch_job as job
from tests.support.batch import play, starts

CAPACITY = "yarn.scheduler.capacity."
YARN = {f"{CAPACITY}root.queues": "default,ann", f"{CAPACITY}root.ann.state": "STOPPED"}
YARN |= {f"{CAPACITY}root.{name}.capacity": 50 for name in ("default", "ann")}


@pytest.mark.parametrize(
    ("mappings", "override", "tags", "is_in_anns_queue"),
    [
        ("u:%user:%user", False, {"user": "ann"}, True),
        ("u:%user:%user", False, {"user": "bob"}, False),
        ("g:staff:default,u:bob:ann", False, {"user": "bob"}, True),
        ("u:bob:default", False, {"user": "bob", "queue": "ann"}, True),
        ("u:bob:default", True, {"user": "bob", "queue": "ann"}, False),
    ],
)
def test_yarn_maps_a_user_to_a_queue(mappings, override, tags, is_in_anns_queue):
    config = YARN | {f"{CAPACITY}queue-mappings": mappings, f"{CAPACITY}queue-mappings-override.enable": override}
    assert play("yarn", config, job("x", 1, 5, **tags)).workloads.x.abandoned == is_in_anns_queue


@pytest.mark.parametrize(
    ("rule", "running"),
    [
        ({"name": "fixed", "value": "small"}, 1),
        ({"name": "user"}, 0),
        ({"name": "tag", "value": "namespace", "create": True}, 4),
        ({"name": "user", "create": True, "parent": {"name": "fixed", "value": "teams"}}, 2),
        ({"name": "fixed", "value": "small", "filter": {"type": "deny", "users": ["ann"]}}, 0),
    ],
)
def test_yunikorn_places_an_application_by_its_first_fitting_rule(rule, running):
    queues = [{"name": name, "resources": {"max": {"vcore": most}}} for name, most in (("small", 1), ("teams", 2))]
    config = {"partitions": [{"placementrules": [rule], "queues": queues}]}
    assert play("yarn", config, job("x", 4, 9, user="ann"), duration=5).pods.running == running


def test_memory_that_lsf_reserves_counts_towards_a_limit_on_each_host():
    jobs = job("a", 1, 20, res_req="rusage[mem=2000]"), job("b", 2, 5, res_req="rusage[mem=2000]")
    assert starts(play("lsf", {"Limit": {"all": {"MEM": 5000}}}, *jobs)) == {"a": 0, "b": 20}
