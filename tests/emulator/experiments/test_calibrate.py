"""From metrics to scenario keys, and from results to errors. test_backend.py has the real programs' own scrapes."""

import json
import math
import os
from random import Random

import pytest
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest

import emulator
from apiserver.model.values.duration import parse_duration
from emulator.cli.commands.calibrate import calibrate
from emulator.cli.options import Format
from emulator.display.verification_table import comparison_table
from emulator.experiments.forecasts import calibration
from emulator.experiments.forecasts.verification import MEDIAN_TO_START, STARTED, compare, why_not_counting
from emulator.spec.result import Result


class Scheduler:
    """The metrics of a kube-scheduler, with its names and buckets."""

    def __init__(self, folder, started):
        self.folder, self.registry = folder, CollectorRegistry()
        own = {"documentation": "", "registry": self.registry}
        Gauge("process_start_time_seconds", **own).set(started)
        doubling = [0.001 * 2**power for power in range(15)]
        self.thought = Histogram("scheduler_scheduling_algorithm_duration_seconds", buckets=doubling, **own)
        self.waits = Histogram("rest_client_rate_limiter_duration_seconds", buckets=[0.005, 0.025, 0.1, 1, 60], **own)
        self.attempts = Counter("scheduler_schedule_attempts", labelnames=["result"], **own)

    def bind_at_once(self, pods, qps, burst):
        for number in range(1, pods + 1):
            self.waits.observe(max(0, number - burst) / qps)
            self.attempts.labels("scheduled").inc()

    def scrape(self, name):
        (path := self.folder / name).write_bytes(generate_latest(self.registry))
        return path


def keys_from(capsys, *files, interval=None):
    calibrate(list(files), None, interval, output=Format.JSON)
    return json.loads(capsys.readouterr().out)


def test_two_scrapes_of_each_process_give_the_distribution_between_them(tmp_path, capsys):
    random, files = Random(1), []
    for number in range(2):
        scheduler = Scheduler(tmp_path, started=number)
        for _ in range(500):
            scheduler.thought.observe(5.0)
        files.append(scheduler.scrape(f"{number}-before"))
        for _ in range(2000):
            scheduler.thought.observe(random.lognormvariate(math.log(0.004), 0.7))
        files.insert(0, scheduler.scrape(f"{number}-after"))
    found = keys_from(capsys, *files)["thinkTime"]["task"]["lognormal"]
    assert (parse_duration(found["median"]), found["sigma"]) == pytest.approx((0.004, 0.7), rel=0.05)


@pytest.mark.parametrize(
    ("interval", "expected"),
    [(5, {"cores": 8, "cpuPerWrite": "4ms"}), (50, "cores 5% busy, which is too idle"), (None, "needs two scrapes")],
)
def test_a_busy_spells_capacity_is_the_cpu_of_all_but_the_kubelets_over_the_writes(tmp_path, interval, expected):
    server = "apiserver_request_duration_seconds_count 1\ngo_sched_gomaxprocs_threads 8"
    writes, reads = (f'apiserver_request_total{{verb="{verb}"}}' for verb in ("PATCH", "GET"))
    scrapes = {
        "server.1": f"{server}\n{writes} 1000\n{reads} 1\nprocess_cpu_seconds_total 10\nprocess_start_time_seconds 1",
        "server.2": f"{server}\n{writes} 6000\n{reads} 900\nprocess_cpu_seconds_total 25\nprocess_start_time_seconds 1",
        "etcd": "process_cpu_seconds_total 5\nprocess_start_time_seconds 2",
        "kubelet": "kubelet_running_pods 1\nprocess_cpu_seconds_total 99\nprocess_start_time_seconds 3",
    }
    for name, text in scrapes.items():
        (tmp_path / name).write_text(text + "\n")
        os.utime(tmp_path / name, (0, 0))
    found = calibration.calibrate(list(tmp_path.iterdir()), interval)
    if isinstance(expected, str):
        assert not found.keys() and expected in found.missed[-1]
    else:
        assert found.keys()["controlPlane"] == {"capacity": expected}


@pytest.mark.parametrize(
    ("writes", "expected"), [(3000, "cpuPerWrite: 2ms"), (300, "is too like the other, with 10 on 0.52")]
)
def test_a_quiet_spell_takes_the_idle_work_out_of_the_cost_of_a_write(tmp_path, capsys, writes, expected):
    """Half a core goes to idle work, and each write takes 2 ms."""
    for spell, seconds, count in (("quiet", 10, 100), ("busy", 20, writes)):
        (tmp_path / spell).mkdir()
        for number in (1, 2):
            (tmp_path / spell / str(number)).write_text(
                "apiserver_request_duration_seconds_count 1\ngo_sched_gomaxprocs_threads 1\n"
                f'apiserver_request_total{{verb="POST"}} {number * count}\n'
                f"process_cpu_seconds_total {number * (seconds / 2 + count * 0.002)}\n"
                f'etcd_request_duration_seconds_count{{operation="get"}} {number}\n'
                f'etcd_request_duration_seconds_sum{{operation="get"}} {number * count / 100_000}\n'
            )
    calibrate(list((tmp_path / "quiet").iterdir()), tmp_path / "busy", "10s", "20s")
    printed = " ".join("".join(capsys.readouterr()).split())
    assert expected in printed and "watch: 1ms" in printed


def test_a_few_long_times_do_not_pass_for_a_wide_spread_of_those_in_the_first_bucket(tmp_path, capsys):
    scheduler = Scheduler(tmp_path, 0)
    for seconds in [0.0004] * 228 + [0.0015] * 8 + [0.003] * 3 + [0.006]:
        scheduler.thought.observe(seconds)
    found = keys_from(capsys, scheduler.scrape("only"))["thinkTime"]["task"]["lognormal"]
    assert parse_duration(found["median"]) == pytest.approx(0.0004, rel=0.25)


def test_times_in_one_bucket_give_their_mean(tmp_path, capsys):
    scheduler = Scheduler(tmp_path, 0)
    scheduler.thought.observe(0.0002), scheduler.thought.observe(0.0004)
    assert keys_from(capsys, scheduler.scrape("only")) == {"thinkTime": {"task": "0.3ms"}}


@pytest.mark.parametrize(("pods", "qps", "burst"), [(150, 10, 20), (600, 50, 100), (50, 50, 100), (4400, 200, 400)])
def test_a_schedulers_limit_is_found_from_its_waits_and_its_rate(pods, qps, burst, tmp_path, capsys):
    scheduler = Scheduler(tmp_path, 0)
    before = scheduler.scrape("before")
    scheduler.bind_at_once(pods, qps, burst)
    found = keys_from(capsys, before, scheduler.scrape("after"), interval="20s")
    assert found["controlPlane"]["scheduler"] == pytest.approx({"qps": qps, "burst": burst}, rel=0.05)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("<html>Forbidden</html>", "has no metric of a Kubernetes component"),
        ("# HELP\nkubelet_pod_start_duration_seconds_sum three", "scrape:2: is not Prometheus text"),
        (
            'node_collector_zone_size{zone=":\0:a"} 3',
            "missed: kubelet_pod_start_duration_seconds of kubelet is in none of the files",
        ),
    ],
)
def test_files_that_give_no_key_are_bad_input(text, cause, tmp_path):
    (path := tmp_path / "scrape").write_text(text)
    with pytest.raises(emulator.InputError, match=cause):
        calibrate([path])


def run_of(pods):
    nodes = [{"name": "n", "count": 1, "capacity": {"cpu": 100}}]
    return emulator.run(
        {"nodes": nodes, "workloads": [{"name": "w", "as": "Pod", "jobs": pods, "requests": {"cpu": 1}}]}
    )


def test_an_error_is_of_the_means_and_a_lower_bound_has_none():
    predicted, real = [run_of(11)], [run_of(8), run_of(12)]
    real[0]["workloads"]["w"]["toStart"]["lowerBounds"] = ["p50"]
    found = {each.name: each for each in compare(predicted, real)}
    assert found[STARTED].error == pytest.approx(0.1)
    assert found[MEDIAN_TO_START].error is None and found["time to start, mean"].error is not None
    rows = {
        name: rest
        for name, *rest in zip(*(each.cells for each in comparison_table(predicted, real).columns), strict=True)
    }
    assert rows[STARTED] == ["11", "10", "+10.0%", "8 to 12"]
    assert rows[MEDIAN_TO_START][1].startswith("≥ ")


@pytest.mark.parametrize(
    ("own", "others", "lag", "why"),
    [(0.5, 0.1, 0.001, None), (0.2, 0.6, 0.001, "took 60%"), (0.9, 0.05, 0.001, "95% busy"), (0.5, 0.1, 0.2, "200 ms")],
)
def test_a_real_run_on_a_busy_machine_does_not_count(own, others, lag, why):
    figures = {"machine": {"cores": 2, "own": own, "others": others}, "lag": {"mean": lag}, "incomplete": False}
    found = why_not_counting(Result(figures, {}))
    assert found is None if why is None else why in found
