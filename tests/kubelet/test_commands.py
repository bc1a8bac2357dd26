"""A command gives a duration only if all that it does is sleep, echo or exit."""

import pytest

from apiserver.model.emulation.commands import ending_of
from tests.support.builders import node, pod


@pytest.mark.parametrize(
    ("words", "ending"),
    [
        (["sleep", 30], (30, 0)),
        (["/bin/sleep", "1m", "0.5"], (60.5, 0)),
        (["busybox", "sleep", "2"], (2, 0)),
        (["echo", "sleep 5; train"], (0, 0)),
        (["sh", "-c", "echo 'a; b' && sleep 3; sleep 4; exit 2"], (7, 2)),
        (["/bin/bash", "-euo", "pipefail", "-c", "# wait; then go\nsleep 3\necho $HOME >&2\n"], (3, 0)),
        (["sh", "-ec", "exec sleep 9"], (9, 0)),
        (["sh", "-c", "--", "exit 257; sleep 9"], (0, 1)),
        (["sleep 2; exit 1"], (2, 1)),
        (["-c", "sleep 2"], (2, 0)),
    ],
)
def test_a_command_that_only_waits_has_an_end(words, ending):
    assert ending_of(words) == ending


@pytest.mark.parametrize(
    "script",
    [
        "sleep 10 && torchrun train.py",
        "train; sleep 10",
        "serve || exit 1",
        "serve; exit 0",
        "sleep 5 & wait",
        "sleep 5 | serve",
        "echo $(serve)",
        "echo `serve`",
        "sleep $SECONDS",
        "sleep infinity",
        "for i in 1 2 3; do sleep 1; done",
        "while true; do sleep 5; done",
        "echo 'unclosed",
        "exec",
        "",
    ],
)
def test_any_other_script_has_none(script):
    assert ending_of(["sh", "-c", script]) is None


@pytest.mark.parametrize(
    "words", [["python", "-c", "import time; time.sleep(5)"], ["app", "--pause", "sleep", "5"], ["sh", "sleep 5"], [""]]
)
def test_any_other_program_has_none(words):
    assert ending_of(words) is None


def test_an_init_container_with_other_work_ends_at_once_and_a_main_one_runs_on(cluster):
    work = {"image": "i", "command": ["sh", "-c", "sleep 10 && work || exit 1"]}
    spec = {"initContainers": [{"name": "init", **work}], "containers": [{"name": "main", **work}]}
    cluster.add(node("n"), pod("p", on="n", spec=spec))
    cluster.advance("5s")
    assert cluster.status("p")["phase"] == "Running"
    cluster.advance("1h")
    assert cluster.status("p")["containerStatuses"][0]["state"].keys() == {"running"}
