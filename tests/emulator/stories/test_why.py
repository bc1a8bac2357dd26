"""`schedlab why` on saved folders."""

import json
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

import emulator
from apiserver.model.kinds import EVENTS
from emulator import InputError
from emulator.cli.app import app
from emulator.saving.csv_text import csv_rows, plain_rows
from tests.support.builders import pod
from tests.support.needs import ROOT

RELEASED = ROOT / "tests/e2e/release-0.1/result"


def why(*words):
    return CliRunner().invoke(app, ["why", *map(str, words)], catch_exceptions=False)


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compared")
    for model in ("shared-state", "unchecked-binding"):
        emulator.run("race", overrides=[f"concurrency.model={model}"]).save(folder / model)
    return folder


def test_a_comparison_tells_the_story_in_each_run(compared):
    stories = json.loads(why(compared, "job/second-0", "-o", "json").stdout)
    conflicts = {run: [s["text"] for s in each["steps"] if s["kind"] == "conflict"] for run, each in stories.items()}
    assert "the commit was refused" in conflicts["shared-state"][0]
    assert "The kubelet of node-0 rejected" in conflicts["unchecked-binding"][0]


def test_without_a_name_the_slowest_pod_is_told(compared):
    assert why(compared / "shared-state").stdout.startswith("Pod default/second-0-")


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["secnd-0"], "no pod, job or node 'secnd-0'. Did you mean job/second-0"),
        (["pod/second-0"], "no pod 'second-0'. Did you mean job/second-0 or pod/second-0-"),
        (["zzz"], "There are, for example, pod/"),
        (["second-0", "-n", "other"], "in the namespace other"),
        (["second-0", "--kubeconfig", "k"], "give a folder or --kubeconfig, not both"),
    ],
)
def test_a_name_that_nothing_has_gets_the_nearest(compared, words, said):
    with pytest.raises(InputError, match=said):
        why(compared, *words)


@pytest.mark.parametrize(
    ("name", "old", "new", "said"),
    [
        ("waits.csv", ",1,kubelet,", ",one,kubelet,", r"waits.csv:\d+: .*`pods`"),
        ("attempts.csv", "start,", "begin,", "attempts.csv:1: .*no column `start`"),
        ("pods.csv", ",Succeeded,", ",", r"pods.csv:2: .*cells in"),
    ],
)
def test_a_damaged_table_is_named_with_its_line(compared, tmp_path, name, old, new, said):
    shutil.copytree(compared / "shared-state", tmp_path / "o")
    (path := tmp_path / "o" / name).write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=said):
        why(tmp_path / "o", "job/second-0")


def test_a_result_of_the_first_release_says_what_it_lacks():
    done = why(RELEASED, "job/second-0")
    assert "rejected default/second-0-" in done.stdout
    assert "It lost to quick." in done.stdout
    assert "An earlier release saved this run. It lacks the causes" in done.stderr


def test_users_text_stays_text_and_secrets_stay_out(cluster, tmp_path):
    message, secret = '=1+1, "quoted"\x1b[2J\nnext [bold]line', "hunter2-is-secret"
    cluster.add(pod("p", spec={"containers": [{"name": "c", "image": "i", "env": [{"name": "K", "value": secret}]}]}))
    about = {"kind": "Pod", "namespace": "default", "name": "p"}
    event = {"metadata": {"name": "e"}, "involvedObject": about, "reason": "Odd", "message": f"{message} {secret}"}
    cluster.call("create", EVENTS, "default", "", event)
    cluster.result().save(tmp_path)
    assert "\"'=1+1" in Path(tmp_path, "notices.csv").read_text()
    assert '=1+1, "quoted"\\x1b[2J\\nnext [bold]line [withheld].' in why(tmp_path, "p").stdout
    assert any(f": {message} " in step["text"] for step in json.loads(why(tmp_path, "p", "-o", "json").stdout)["steps"])


@pytest.mark.parametrize(
    "text", ["plain", "", "null", "a,null", "[null", "a]", 'a"b', "a\nb", "a\rb", "-1", "é", "\ud800"]
)
def test_the_quick_way_to_write_rows_gives_what_the_csv_module_does(text):
    rows = [(text, None, 1.5, text), (None, 0, "x", None)]
    assert plain_rows(rows) == csv_rows(rows)
