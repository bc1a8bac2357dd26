"""SimKube's own example traces replay with the pod counts and lifetimes that they hold."""

from collections import Counter

import pytest
from msgspec import msgpack

import emulator
from tests.support.needs import trace

pytestmark = pytest.mark.filterwarnings("ignore::emulator.InputWarning")


def replayed(name):
    path = trace(f"simkube/{name}.sktrace")
    return msgpack.decode(path.read_bytes()), emulator.run({"replay": str(path)})


@pytest.mark.parametrize(("name", "pods"), [("bare-pods", 4), ("cronjob", 3)])
def test_pods_start_and_end_when_the_trace_says(name, pods):
    held, result = replayed(name)
    start = held["events"][0]["ts"]
    lives = (life for by_spec in held["pod_lifecycles"].values() for each in by_spec.values() for life in each)
    spans = sorted(tuple(life.get("Finished") or (life["Running"], None)) for life in lives)
    rows = sorted(result.table("pods"), key=lambda row: float(row["started"]))
    assert len(rows) == len(spans) == pods
    for row, (began, ended) in zip(rows, spans, strict=True):
        assert float(row["started"]) == pytest.approx(began - start, abs=1)
        lifetime = float(row["finished"]) - float(row["started"]) if row["finished"] else None
        assert lifetime == (ended and pytest.approx(ended - began, abs=0.05))
    assert not [each for each in result.objects() if each["kind"] in ("CronJob", "Job")]


def test_deployments_have_the_replicas_of_each_event():
    held, result = replayed("dsb-scaling")
    start, wanted, rows = held["events"][0]["ts"], {}, list(result.table("pods"))
    for event in held["events"][1:]:
        wanted |= {obj["metadata"]["name"]: obj["spec"]["replicas"] for obj in event["applied_objs"]}
        at = event["ts"] - start + 1.9  # the next event comes 2 s later at the earliest
        running = (row for row in rows if float(row["started"]) < at < float(row["finished"] or "inf"))
        if event["ts"] > start:  # the controllers' limits spread the first pods over some seconds
            assert Counter(row["job"].rpartition("-")[0] for row in running) == wanted
    assert len(wanted) == 27
