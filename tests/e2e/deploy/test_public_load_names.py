"""The load tests' and benchmarks' names that the manual of version 0.1 showed still work."""

import re
import subprocess
import sys

from tests.support.commands import environment
from tests.support.needs import ROOT

BENCHMARKS = """
    autoscaling clocks growth kth kube kueue nodes omega random_faults report scale soak startup sustained_load sweep
    upstream validation virtual volcano watchers
"""
LOCUST_OPTIONS = """
    --pace=2 --job-size=2 --gang-size=2 --service-size=2 --pod-seconds=1 --pod-cpu=1 --pod-memory=1Gi --schedulers=a,b
    --shape=step --steps=2 --period=5
"""


def words_from(*arguments):
    """The exit code, and the words that Python prints. Locust patches the standard library, so it needs a process."""
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, cwd=ROOT, env=environment())
    return done.returncode, set(re.findall(r"[\w-]+", done.stdout + done.stderr))


def test_each_released_benchmark_is_known():
    code, words = words_from("-m", "loadtest.bench", "nothing")
    assert (code, set(BENCHMARKS.split()) - words) == (2, set())


def test_two_benchmarks_take_their_sizes_as_arguments():
    call = "from loadtest.bench.upstream import measure; print(type(measure(1000, (100,), 1)).__name__)"
    assert words_from("-c", call) == (0, {"generator"})
    code, words = words_from("-m", "loadtest.bench.sustained_load", "soon")
    assert (code, "soon" in words) == (1, True)  # the module runs, and reads its argument before it starts a cluster


def test_the_launcher_and_the_locustfile_have_their_options_and_users():
    code, words = words_from("-m", "loadtest", "--help")
    assert code == 0
    assert words >= {"--scenario", "--model", "--web"}
    code, words = words_from("-m", "locust", "-f", "loadtest/locustfile.py", "--list", *LOCUST_OPTIONS.split())
    assert code == 0
    assert words >= {"BatchUser", "ServiceUser", "GangUser", "ListUser", "WatchUser"}
