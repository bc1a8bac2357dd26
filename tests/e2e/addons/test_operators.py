"""Whole runs with CronJobs and operators: how they end, the real clock, and a user's own kind in a queue."""

import re

import pytest

import emulator
from emulator import RunError
from emulator.addons.kueue.api.names import QUEUE_NAME
from emulator.runtime.loading import load_scenario
from tests.support import operators as ops
from tests.support.builders import job, pod
from tests.support.kueue import ANY, queue
from tests.support.needs import ROOT

ALWAYS_RESTART = {"rules": [{"action": "RestartJobSetAndIgnoreMaxRestarts"}]}


def test_a_run_ends_between_the_jobs_of_a_cron_job():
    result = emulator.run(ops.scenario(ops.cron_job(), job("long", pod("long", duration="150s"))))
    assert (result["endedBy"], result["pods"]["succeeded"]) == ("idle", 3)
    assert any("does not wait for CronJobs" in note for note in result["notes"])


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (ops.cron_job(duration="90s"), "the CronJob default/c has made a Job"),
        (
            ops.job_set(ops.replicated("a", ops.template("9s", 1)), failurePolicy=ALWAYS_RESTART),
            "the Job default/x-a-0 has",
        ),
        (ops.lws(1, 1, ops.template("9s", 1)), "the pod default/x-0 has been made again"),
    ],
)
def test_work_that_is_renewed_for_ever_stops_a_run_without_a_duration(given, cause):
    with pytest.raises(RunError, match=f"would never end: {cause}"):
        emulator.run(ops.scenario(given, job("first", pod("first", duration="61s"))))


def test_queued_jobs_take_turns_on_the_real_clock(live):
    pods, labels = ops.template("5s"), {QUEUE_NAME: "q"}
    jobs = [ops.job_set(ops.replicated("a", pods, size=2)), ops.pytorch_job(pods, pods, workers=1)]
    jobs = [each | {"metadata": {"name": each["kind"].lower(), "labels": labels}} for each in jobs]
    live.speed = 20
    result = live.run(load_scenario(ops.scenario(ANY, *ops.quota(2), *jobs)), lambda _: None)
    assert (result["pods"]["succeeded"], result["queues"]["q"]["use"]["cpu"]["max"]) == (4, 2)


def test_kueue_admits_the_kind_that_the_manual_declares(tmp_path):
    page = (ROOT / "docs/extend/add-on.md").read_text(encoding="utf-8")
    preamble = """
from apiserver.model.apis.definitions import definition
from apiserver.model.kinds import bundled_kind
from apiserver.registry.strategy import Strategy
from emulator.scenario.add_on import AddOn
KIND, validate = bundled_kind(definition("trainings.example.com", "Training", "v1")), None
"""
    (tmp_path / "own.py").write_text(preamble + re.findall(r"```python\n(.*?)```", page, re.DOTALL)[-1])
    trainings = [
        {"apiVersion": "example.com/v1", "kind": "Training", "spec": {"workers": 2, "template": ops.template()}}
        | {"metadata": {"name": name, "labels": {QUEUE_NAME: "q"}}}
        for name in "ab"
    ]
    expect = ["training/a.spec.suspend == false", "training/b.spec.suspend == true"]
    given = ops.scenario(ANY, *queue("q", 3), *trainings, addOns=[f"{tmp_path}/own.py:TRAININGS"], expect=expect)
    given["duration"] = "1m"  # the kind has no controller, so waitForPodsReady would evict it in the end
    assert [line["held"] for line in emulator.run(given).expect] == [True, True]
