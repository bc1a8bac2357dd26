"""Recordings and SimKube traces that are cut short, broken, foreign or newer."""

import gzip
import json

import pytest
from msgspec import msgpack

from apiserver.model.input.fields import InputError
from emulator.experiments.backtest.run import Backtest
from emulator.runtime.loading import load_scenario
from tests.support.apps import deployment
from tests.support.builders import node, pod

HEADER = {"apiVersion": "schedlab/v1", "kind": "Recording", "format": 1, "start": "2026-03-01T12:00:00.250000Z"}
OPENING = [HEADER, {"t": 0, "type": "LISTED", "object": node("n", metadata={"uid": "n"})}, {"t": 0, "type": "SYNCED"}]


def added(t, name, **parts):
    return {"t": t, "type": "ADDED", "object": pod(name, metadata={"uid": name}, **parts)}


def text(*lines):
    return b"".join((line if isinstance(line, bytes) else json.dumps(line).encode()) + b"\n" for line in lines)


WHOLE = text(*OPENING, added(1, "a"), added(2, "b"), {"t": 9, "type": "END"})
CUT = WHOLE[: WHOLE.index(b'"name": "b"')]


def load(tmp_path, data):
    (path := tmp_path / "r.jsonl").write_bytes(data)
    return load_scenario({"replay": str(path)})


@pytest.mark.parametrize(
    "data", [WHOLE, gzip.compress(WHOLE), b"\xef\xbb\xbf" + WHOLE.replace(b"\n", b"\r\n\r\n"), WHOLE.rstrip()]
)
def test_a_recording_sets_the_run_s_length_and_calendar(tmp_path, data):
    scenario = load(tmp_path, data)
    assert (scenario.duration, scenario.calendar, scenario.warnings) == (9, 1772366400.25, [])
    assert [act.at for act in scenario.replay.acts] == [1, 2]


@pytest.mark.parametrize("data", [CUT, gzip.compress(CUT)[:-8]])
def test_a_recording_that_is_cut_short_is_replayed_up_to_there(tmp_path, data):
    scenario = load(tmp_path, data)
    assert [act.at for act in scenario.replay.acts] == [1]
    assert scenario.warnings == ["scenario: replay: the recording was cut short, and is replayed up to 1s"]


def test_a_scheduler_that_only_later_pods_name_is_started(tmp_path):
    scenario = load(tmp_path, text(*OPENING, added(1, "a", scheduler="second")))
    assert [each.name for each in scenario.schedulers] == ["default-scheduler", "second"]


def test_the_recorded_cluster_s_webhooks_are_not_called(tmp_path):
    kind = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration"}
    webhook = {"t": 1, "type": "ADDED", "object": kind | {"metadata": {"name": "w", "uid": "w"}}}
    assert load(tmp_path, text(*OPENING, webhook)).replay.acts == []


def test_an_hpa_s_changes_are_replayed_and_the_hpa_is_left_out(tmp_path):
    hpa = {"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "metadata": {"name": "web", "uid": "h"}}
    web = deployment("web", 1)
    web["metadata"]["uid"] = "w"
    scaled = {
        "t": 5,
        "type": "MODIFIED",
        "by": "kube-controller-manager",
        "object": web | {"spec": web["spec"] | {"replicas": 3}},
    }
    listed = ({"type": "LISTED", "object": each} for each in (hpa, web))
    scenario = load(tmp_path, text(HEADER, *listed, {"type": "SYNCED"}, scaled, {"t": 9, "type": "END"}))
    assert [act.request.body for act in scenario.replay.acts] == [{"spec": {"replicas": 3}}]
    assert not any(request.resource.startswith("horizontal") for request in scenario.setup)
    assert "a recording holds no load" in scenario.warnings[0]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "r.jsonl:1: is empty"),
        (b"apiVersion: v1\nkind: Pod\n", "r.jsonl:1: is neither a recording nor a SimKube trace"),
        (text(pod("a")), "r.jsonl:1: is neither a recording nor a SimKube trace"),
        (WHOLE.decode().encode("utf-16"), "r.jsonl:1: is in UTF-16"),
        (
            text(HEADER | {"format": 2, "start": 5}),
            "r.jsonl:1: is a recording of format 2, and this schedlab reads up to 1",
        ),
        (text(HEADER | {"start": "noon"}), "r.jsonl:1: the header is malformed"),
        (text(*OPENING[:2]), "r.jsonl:2: the recording ends before its first listing is complete"),
        (text(*OPENING, b"{oops", added(1, "a")), "r.jsonl:4: is not a line of a recording"),
        (
            text(*OPENING, {"t": 1, "type": "BOOKMARK"}),
            "r.jsonl:4: is not a line of a recording: Invalid value 'BOOKMARK'",
        ),
        (WHOLE + WHOLE, "r.jsonl:7: is not a line of a recording"),
        (text(*OPENING, OPENING[1]), "r.jsonl:4: LISTED cannot come after SYNCED"),
        (text(*OPENING, added(-1, "a")), "r.jsonl:4: -1 is not a number of seconds"),
        (text(*OPENING, {"t": 1, "type": "ADDED", "object": pod("a")}), "r.jsonl:4: the object has no metadata.uid"),
        (text(*OPENING, added(1, "a", spec={"containers": 5})), "r.jsonl:4: spec.containers: expected a list"),
        (text(*OPENING, added(1, "a", spec=None)), "r.jsonl:4: the Pod is malformed: it lacks 'spec'"),
        (
            text(*OPENING, added(1, "a", spec={"restartPolicy": "Maybe"})),
            'r.jsonl:4: Pod "a" is invalid: spec.restartPolicy',
        ),
        (gzip.compress(WHOLE)[:12] + b"\xff" * 40, "replay: cannot read"),
        (msgpack.encode({"version": 3, "events": []}), "r.jsonl: is a SimKube trace of version 3"),
        (msgpack.encode({"version": 2, "events": [{"ts": 1}]})[:-2], "r.jsonl: is not a whole SimKube trace"),
        (msgpack.encode({"version": 2, "events": [{"ts": "x"}]}), "at `$.events[0].ts`"),
        (
            msgpack.encode({"version": 2, "events": [{"ts": 1, "applied_objs": [{}]}]}),
            "events.0.applied_objs.0: the object has no",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_the_place_and_the_cause(tmp_path, data, message):
    with pytest.raises(InputError) as refusal:
        load(tmp_path, data)
    assert message in str(refusal.value)


def test_a_simkube_trace_cannot_be_backtested(tmp_path):
    (path := tmp_path / "t.sktrace").write_bytes(msgpack.encode({"version": 2, "events": [{"ts": 1}]}))
    with pytest.raises(InputError, match="a SimKube trace has no times to start"):
        Backtest(path)
