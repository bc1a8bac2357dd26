"""The exit code and the message of a command whose scenario is wrong or does not hold."""

from tests.support.commands import schedlab
from tests.support.emulator.bad_input import write


def test_a_mistake_is_exit_2_and_one_line_before_anything_starts(tmp_path):
    write(tmp_path, "thinkTime", "thinktime")
    done = schedlab("compare", "s.yaml", "--clock", "real", "--state-dir", "state", "--out", "out", cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr == "s.yaml:7: schedulers.batch.thinktime: unknown key. Did you mean thinkTime?\n"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["broken.csv", "s.yaml"]


def test_a_broken_expect_line_is_exit_3_with_what_was_found():
    done = schedlab("run", "race", "--set", "expect=[pods.rejected == 0]")
    assert done.returncode == 3
    assert "pods.rejected == 0 (found 1 == 0)" in done.stderr
