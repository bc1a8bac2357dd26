"""Whole commands that save to a folder: in turn, on a full disk, and killed midway."""

import json
import os
import resource
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest

import emulator
from emulator import Result
from emulator.saving.record import RECORD
from emulator.spec.result import FILES
from schedulers.concurrency import MODELS
from tests.support.commands import SCHEDLAB, environment
from tests.support.emulator.folders import SMALL, as_released, command, contents, refused, results_in, sweep
from tests.support.emulator.folders import here as here


def names_in(folder):
    return {path.name for path in Path(folder).iterdir()}


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("compare s.json --out o", "o/two-level/pods.csv"),
        ("compare s.json --out o", "o/two-level"),
        ("compare s.json --engines kube,omega --out o", "o/omega/result.json"),
        ("compare s.json --seeds 2 --out o", "o/monolithic/seed-2/scenario.yaml"),
        ("sweep s.json --seeds 1 --out o", "o/summary.csv"),
        ("sweep s.json --seeds 1 --out o", "o/base"),
        ("up s.json --out o", "o/objects.json"),
        ("report saved", "report.html"),
        ("report saved --out s.json", "s.json"),
    ],
)
def test_every_command_refuses_a_name_that_is_taken(line, name):
    emulator.run(SMALL).save("saved")
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text("mine")
    refused(line, f"^{name}: ")


@pytest.mark.parametrize("released", [False, True])
def test_each_save_takes_the_place_of_the_last_and_leaves_the_users_files(released):
    command("run s.json --out o/own-run")
    for name in ("o/notes.csv", "o/two-level/notes.txt"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text("mine")
    if released:
        as_released("o")
    users = contents("o")
    steps = [
        (lambda: command("compare s.json --out o"), sorted(MODELS)),
        (lambda: command("compare s.json --engines kube,omega --out o"), ["kube", "omega"]),
        (lambda: sweep(seeds=2), ["base/seed-1", "base/seed-2"]),
        (lambda: command("run s.json --out o"), ["."]),
        (lambda: command("run s.json --seed 2 --out o"), ["."]),
        (lambda: emulator.run(SMALL, seed=3).save("o"), ["."]),
    ]
    for save, expected in steps:
        save()
        assert results_in("o") == sorted([*expected, "own-run"])
        assert users.items() <= contents("o").items()
        if released:
            as_released("o")
    loaded = Result.load("o")
    assert (loaded.seed, set(loaded.files)) == (3, set(FILES) - {"result.json", "autoscaling.csv"})
    assert names_in("o") - {RECORD} == {*loaded.files, "result.json", "own-run", "notes.csv", "two-level"}


def test_on_a_full_disk_the_figures_are_printed_and_the_earlier_result_stays():
    command("run s.json --out o")
    before = contents("o")
    done = subprocess.run(
        [*SCHEDLAB, "run", "s.json", "--set=workloads.w.tasks=2100", "--set=nodes.n.count=20", "--out=o", "-o", "json"],
        capture_output=True,
        text=True,
        env=environment(),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)),
    )
    assert (done.returncode, done.stderr.splitlines()[-1]) == (1, "--out: cannot save to o: File too large")
    assert json.loads(done.stdout)["pods"]["succeeded"] == 2100
    assert contents("o") == before


def dies_at_step(step, work):
    """Whether a child process ended, with no clean-up, before its `step`th change to the file system."""
    if (child := os.fork()) == 0:
        steps = count()
        changes = ("os.rename", "os.remove", "os.rmdir", "os.mkdir")
        sys.addaudithook(lambda event, _: os._exit(9) if event in changes and next(steps) == step else None)
        os.fsync = lambda _: None  # the machine stays up, and the test is quicker
        try:
            work()
        finally:
            os._exit(0)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 9


def test_after_a_kill_at_any_step_one_result_is_whole():
    results = [
        Result(each, {"pods.csv": each.files["pods.csv"]}) for each in (emulator.run(SMALL, seed=s) for s in (1, 2))
    ]
    tables, seen = {each.seed: list(each.table("pods")) for each in results}, []
    assert tables[1] != tables[2]
    for step in count():
        results[0].save("o")
        assert names_in("o") == {RECORD, "pods.csv", "result.json"}
        if not dies_at_step(step, lambda: results[1].save("o")):
            break
        if Path("o/result.json").exists():  # as a program sees it that knows nothing of schedlab
            assert (
                tables[json.loads(Path("o/result.json").read_text())["seed"]][0]["name"]
                in Path("o/pods.csv").read_text()
            )
        loaded = Result.load("o")
        assert list(loaded.table("pods")) == tables[loaded.seed]
        seen.append(loaded.seed)
    assert seen == sorted(seen)
    assert set(seen) == {1, 2}
