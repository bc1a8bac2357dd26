"""A Ray that does not start gives one line, and leaves no process."""

import re

import psutil
import pytest

from tests.support.commands import eventually, schedlab


def processes_with(name, value):
    return [each for each in psutil.process_iter(["environ"]) if (each.info["environ"] or {}).get(name) == value]


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ({"RAY_TMPDIR": "/nonexistent"}, "No such file or directory"),
        ({"RAY_object_manager_default_chunk_size": "much"}, "this process ended while Ray was starting"),
    ],
)
def test_a_ray_that_does_not_start_gives_one_line(tmp_path, setting, cause):
    done = schedlab("run", "race", "--clock", "real", "--store", "memory", TEST_MARK=str(tmp_path), **setting)
    (said,) = (line for line in done.stderr.splitlines() if not re.search(r"^Store: |:\d\d starting", line))
    assert done.returncode != 0
    assert said.startswith("cannot start Ray: ")
    assert cause in said
    eventually(lambda: not processes_with("TEST_MARK", str(tmp_path)), 20)
