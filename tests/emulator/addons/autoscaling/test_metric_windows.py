"""What an HPA is shown: CPU as metrics-server measures it, and the series that a selector picks."""

import pytest

from apiserver.model.kinds import HPAS
from apiserver.model.objects import condition_of
from tests.support.apps import SCHEDULER, pool
from tests.support.emulator.autoscalers import hpa, named, replicas, web


def cores_shown(make_cluster, load, *times):
    """To an HPA that cannot scale, just after its period at each of the times."""
    scaler = hpa()
    scaler["spec"]["maxReplicas"] = 1
    cluster = make_cluster(nodes=[pool(cpu=32)], schedulers=SCHEDULER, manifests=[web(1, shared_cpu=load), scaler])
    for time in times:
        cluster.advance(f"{time + 1 - cluster.now}s")
        (metric,) = cluster.get(HPAS, "web")["status"]["currentMetrics"]
        yield metric["resource"]["current"]["averageUtilization"] / 100 if metric["type"] else None


@pytest.mark.parametrize(
    ("load", "expected"),
    [  # The periods at 60, 75, 90 and 105 s see the windows that end 7.5 s earlier.
        ("0s=1,59s=1,59s=4", [1, 1 + 3 * 8.5 / 15, 4, 4]),
        ("0s=1,74s=1,74s=16,76s=16,76s=1", [1, 1, 1 + 15 * 2 / 15, 1]),
        ("0s=0,200s=20", [4.5, 6, 7.5, 9]),
    ],
    ids=["step", "spike", "ramp"],
)
def test_cpu_is_the_mean_over_the_last_window(make_cluster, load, expected):
    assert list(cores_shown(make_cluster, load, 60, 75, 90, 105)) == pytest.approx(expected, abs=0.011)


def test_a_container_under_ten_seconds_old_at_the_scrape_has_no_metrics(make_cluster):
    assert list(cores_shown(make_cluster, "2", 15, 30)) == [None, 2]


@pytest.mark.parametrize(
    ("name", "queue", "expected"), [("jobs", "mail", 3), ("jobs", None, 8), ("plain", "mail", 4), ("jobs", "x", None)]
)
def test_a_selector_picks_the_series_that_are_summed(make_cluster, name, queue, expected):
    metrics = [{"name": "jobs", "labels": {"queue": each}, "points": n} for each, n in (("mail", 30), ("video", 50))]
    metric = named("External", name, "10")
    metric["external"]["metric"] |= {"selector": {"matchLabels": {"queue": queue}}} if queue else {}
    cluster = make_cluster(
        nodes=[pool(cpu=32)],
        schedulers=SCHEDULER,
        metrics=[*metrics, {"name": "plain", "points": 40}],
        manifests=[web(1), hpa(metric)],
    )
    cluster.advance("2m")
    active = condition_of(cluster.get(HPAS, "web"), "ScalingActive")["reason"]
    assert (replicas(cluster), active) == (
        (expected, "ValidMetricFound") if expected else (1, "FailedGetExternalMetric")
    )
