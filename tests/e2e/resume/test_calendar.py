"""A dump's date holds on the real clock, and goes on when `schedlab up` starts again."""

import json

import pytest

from apiserver.model.objects import parse_timestamp
from tests.support.builders import pod
from tests.support.commands import eventually, serving
from tests.support.dumps import NOW, dumped, dumped_node, running

PODS = "/api/v1/namespaces/default/pods"


def seconds_to_start(up, name):
    """Return when a new pod is created and started, in seconds from the dump's time."""
    created = up.request("POST", PODS, pod(name))[1]["metadata"]["creationTimestamp"]
    started = eventually(lambda: up.get(f"{PODS}/{name}")["status"].get("startTime"))
    return [parse_timestamp(each) - parse_timestamp(NOW) for each in (created, started)]


@pytest.mark.slow
def test_the_date_starts_at_the_dumps_and_never_goes_back(tmp_path):
    relabelled = dumped(pod("old", on="n", spec={"nodeSelector": {"pool": "gone"}}, status=running()))
    (file := tmp_path / "s.json").write_text(json.dumps({"manifests": [dumped_node("n"), relabelled]}))
    with serving(tmp_path / "state", "up", file, "--speed", "20") as up:
        first = seconds_to_start(up, "first")
    with serving(tmp_path / "state", "up", file) as up:
        second = seconds_to_start(up, "second")
        assert up.get(f"{PODS}/old")["status"]["phase"] == "Running"
    assert 0 <= first[0] <= first[1] <= second[0] <= second[1] < 3600
