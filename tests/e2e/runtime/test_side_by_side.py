"""`schedlab compare` forks its virtual runs, and leaves none behind."""

import signal
import subprocess
from contextlib import contextmanager

import psutil
import pytest

from tests.support.commands import SCHEDLAB, environment, eventually, is_alive, schedlab


@contextmanager
def comparing(duration, *arguments):
    """Yield the running command, and the processes of its first two runs."""
    sets = "--set", f"duration={duration}", "--set", "expect=[]"
    command = [*SCHEDLAB, "compare", "crowded", "--workers", "2", *sets, *map(str, arguments)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment()) as process:
        try:
            yield process, eventually(lambda: len(runs := psutil.Process(process.pid).children()) == 2 and runs)
        finally:
            process.kill()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_no_run_outlives_the_command(number):
    with comparing("10h") as (process, runs):
        process.send_signal(number)
        assert "Traceback" not in process.communicate(timeout=60)[1]
        eventually(lambda: not any(map(is_alive, runs)))


def test_a_killed_run_is_named_and_the_one_beside_it_is_saved(tmp_path):
    with comparing("40s", "--out", tmp_path) as (process, runs):
        min(runs, key=lambda run: run.pid).kill()
        errors = process.communicate(timeout=120)[1]
    assert process.returncode == 1
    assert errors.endswith("monolithic: the run was killed. If memory ran out, try --workers 1\n")
    assert [path.parent.name for path in tmp_path.glob("*/result.json")] == ["partitioned"]


def test_no_workers_is_bad_input():
    done = schedlab("compare", "race", "--workers", 0)
    assert (done.returncode, done.stderr.splitlines()[-1]) == (2, "--workers: must be at least 1")
