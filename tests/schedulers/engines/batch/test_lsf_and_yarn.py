import pytest

import emulator
from emulator.runtime.loading import load_scenario
from tests.support.batch import batch_job as job
from tests.support.batch import ends, play, reasons, scenario, starts, times

RESERVING = {"Queue": {"normal": {"SLOT_RESERVE": "MAX_RESERVE_TIME[10]", "BACKFILL": "Y"}}}


def test_an_lsf_job_waits_for_the_next_session_in_which_the_higher_queue_goes_first():
    config = {"JOB_SCHEDULING_INTERVAL": 10, "Queue": {"normal": {}, "high": {"PRIORITY": 50}}}
    assert starts(play("lsf", config, job("a", 4, 5, at=1), job("b", 4, 5, at=2, queue="high"))) == {"b": 10, "a": 20}


@pytest.mark.parametrize(
    ("engine", "config", "on_time"), [("kube", None, False), ("lsf", None, False), ("lsf", RESERVING, True)]
)
def test_a_wide_job_starves_unless_slots_are_reserved_for_it(engine, config, on_time):
    stream = job("small", 1, 20, limit=20) | {"arrivals": 10}
    wide = job("wide", 1, 10, at=11, cpu=4)
    found = starts(play(engine, config, stream, wide, nodes=1, cpu=4, duration=300))
    assert found.get("wide") == (30 if on_time else None)


def test_only_a_job_that_ends_in_time_runs_in_reserved_slots():
    jobs = job("a", 3, 100, limit=100), job("wide", 4, 10, at=1), job("long", 1, 5, at=6, limit=200)
    found = starts(play("lsf", RESERVING, *jobs, job("short", 1, 5, at=6, limit=20)))
    assert found == {"a": 0, "short": 10, "wide": 100, "long": 110}


def test_lsf_preempts_by_suspending(tmp_path):
    (tmp_path / "lsb.queues").write_text(
        "Begin Queue\nQUEUE_NAME = normal\nEnd Queue\n"
        "Begin Queue\nQUEUE_NAME = high\nPRIORITY = 70\nPREEMPTION = PREEMPTIVE[normal]\nEnd Queue\n"
    )
    result = play("lsf", str(tmp_path / "lsb.queues"), job("low", 4, 100), job("high", 4, 25, at=10, queue="high"))
    assert ends(result) == {"high": 35, "low": 125}


def test_fairshare_deals_slots_by_shares_and_a_limit_caps_them():
    queue = {"FAIRSHARE": "USER_SHARES[[ann, 3] [default, 1]]"}
    config = {"Queue": {"normal": queue}, "Limit": {"few": {"USERS": "cy", "SLOTS": 1}}}
    jobs = [job(user, 1, 99, at=1, user=user) | {"jobs": 8} for user in ("bob", "ann", "cy")]
    started = times(play("lsf", config, *jobs, nodes=9, duration=9), "started")
    assert {user: len(each) for user, each in started.items()} == {"ann": 6, "bob": 2, "cy": 1}


@pytest.mark.parametrize(
    ("wanted", "node"),
    [("select[type==big]", "b-0"), ("order[-mem]", "a-0"), ("order[mem]", "b-0"), ("select[mem<9G && !ssd]", "a-0")],
)
def test_select_and_order_choose_the_host(wanted, node):
    big = {"name": "b", "count": 1, "capacity": {"cpu": 2, "memory": "64Gi"}, "labels": {"type": "big", "ssd": "true"}}
    nodes = [{"name": "a", "count": 1, "capacity": {"cpu": 2, "memory": "8Gi"}}, big]
    result = emulator.run(scenario("lsf", None, job("j", 1, 5, res_req=wanted)) | {"nodes": nodes})
    assert [row["node"] for row in result.table("pods")] == [node]


def capacity(tmp_path, **more):
    keys = {"root.queues": "a,b", "root.a.capacity": 25, "root.b.capacity": 75} | more
    rows = (f"<property><name>yarn.scheduler.capacity.{k}</name><value>{v}</value></property>" for k, v in keys.items())
    (tmp_path / "capacity-scheduler.xml").write_text(f"<configuration>{''.join(rows)}</configuration>")
    return str(tmp_path / "capacity-scheduler.xml")


@pytest.mark.parametrize(
    ("keys", "running"),
    [
        ({}, 2),
        ({"root.a.user-limit-factor": 4}, 8),
        ({"root.a.user-limit-factor": 4, "root.a.maximum-capacity": 50}, 4),
    ],
)
def test_a_queue_borrows_up_to_its_maximum_if_the_user_limit_lets_it(tmp_path, keys, running):
    assert (
        play("yarn", capacity(tmp_path, **keys), job("j", 9, 99, queue="a"), nodes=8, duration=9).pods.running
        == running
    )


def test_masters_start_first_and_within_their_share():
    jobs = job("a", 3, 99), job("b", 3, 99), job("c", 3, 99)
    result = play("yarn", None, *jobs, nodes=20, duration=9, latency={"request": 0, "watch": 0, "start": 1})
    assert times(result, "started") == {"a": [1, 2, 2], "b": [1, 2, 2]}
    assert "AM resource limit exceeded" in reasons(result)["c"]


@pytest.mark.parametrize(("factor", "running"), [(1, 5), (4, 20)])
def test_masters_may_hold_their_share_of_the_room_that_other_queues_leave(tmp_path, factor, running):
    keys = {"root.a.user-limit-factor": factor, "maximum-am-resource-percent": 0.5}
    jobs = [job(f"j{index}", 1, 99, queue="a") for index in range(22)]
    assert play("yarn", capacity(tmp_path, **keys), *jobs, nodes=40, duration=9).pods.running == running


def yunikorn(**properties):
    leaves = [{"name": name, "resources": {"guaranteed": {"vcore": 4}}, "properties": properties} for name in "ab"]
    return {"partitions": [{"name": "default", "queues": [{"name": "root", "queues": leaves}]}]}


@pytest.mark.parametrize(("order", "shares"), [("fifo", [7, 1]), ("fair", [4, 4])])
def test_applications_are_served_in_order_or_evenly(order, shares):
    config = yunikorn(**{"application.sort.policy": order})
    result = play("yarn", config, job("x", 8, 99, queue="a"), job("y", 8, 99, queue="a"), nodes=8, duration=9)
    assert [len(times(result, "started")[name]) for name in "xy"] == shares


def test_preemption_takes_back_the_guarantee_and_no_more():
    jobs = job("borrower", 8, 999, queue="root.a"), job("owner", 8, 999, at=10, queue="root.b")
    result = play("yarn", yunikorn(), *jobs, nodes=8, duration=200)
    assert (times(result, "started")["owner"], result.pods.preempted) == ([40] * 4, 4)


TREE = {"root.queues": "a", "root.a.capacity": 100, "root.a.queues": "x", "root.a.x.capacity": 100}


def under_yarn(**keys):
    return {f"yarn.scheduler.capacity.{key}": value for key, value in (TREE | keys).items()}


@pytest.mark.parametrize(
    ("engine", "config", "warning"),
    [
        ("lsf", {"Queue": {"low": {}, "hi": {"PREEMPTION": "PREEMPTIVE[lwo]"}}}, "Did you mean low?"),
        ("lsf", {"Queue": {"low": {}}, "Limit": {"l": {"QUEUES": "lwo", "SLOTS": 1}}}, "Did you mean low?"),
        ("lsf", {"Limit": {"l": {"QUEUES": "any", "SLOTS": 1}}}, None),
        ("lsf", {"Limit": {"l": {"USERS": "ann"}}}, "without SLOTS, MEM or JOBS"),
        ("lsf", {"Queue": {"q": {"HOSTS": "n-0 m-1"}}}, "matches m-1"),
        ("lsf", {"Queue": {"q": {"FAIRSHARE": "USER_SHARES[[ann,x] [bob,1]]"}}}, "'ann,x' is not [user, shares]"),
        ("lsf", {"Queue": {"q": {"FAIRSHARE": "USER_SHARES[[ann, 2] [bob,1]]"}}}, None),
        ("yarn", {"queues": [{"name": "q", "resources": {"max": {"vcores": 1}}}]}, "Did you mean vcore?"),
        ("yarn", {"queues": [{"name": "q", "limits": [{"maxresources": {"vcore": 1}}]}]}, "without `users`"),
        ("yarn", under_yarn(**{"root.a.maximum-capacity": "[vcore=1]"}), "Did you mean vcores?"),
        ("yarn", under_yarn(**{"root.a.ordering-policy": "fair"}), "here: yarn.scheduler.capacity.root.a.ordering"),
        ("yarn", under_yarn(**{"root.a.x.ordering-policy": "fair"}), None),
    ],
)
def test_a_setting_that_comes_to_nothing_gets_a_warning(engine, config, warning):
    found = load_scenario(scenario(engine, config)).warnings
    assert [bool(warning) and warning in each for each in found] == [True] * bool(warning), found
