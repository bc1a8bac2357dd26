"""The parts of the Python API that start processes, each called within a running event loop."""

import asyncio
import json
import re
import subprocess
import sys
import tomllib

import numpy as np
import pytest

import emulator
from schedulers.engines.kube.engine import KubeEngine
from schedulers.engines.omega.engine import OmegaEngine
from tests.support.commands import environment
from tests.support.emulator.advice import steady
from tests.support.needs import ROOT, program
from tests.support.small import small


def in_a_loop(function, *arguments, **options):
    async def call():
        return function(*arguments, **options)

    return asyncio.run(call())


def test_a_sweeps_workers_have_local_classes_whose_runs_are_never_reused(tmp_path):
    class Mine(OmegaEngine):
        pass

    class Broken(OmegaEngine):
        async def decide(self, view):
            raise KeyError("x")

    vary = {"schedulers.0.engine": [KubeEngine, Mine, Broken]}
    for was_saved in (False, True):
        with pytest.warns(emulator.InputWarning, match="engine=Broken seed=1: the engine Broken failed in decide"):
            swept = in_a_loop(emulator.sweep, small(), vary, workers=np.int8(2), out=tmp_path)
        assert [run.resumed for run in swept] == [was_saved, False, False]
    frame = swept.frame().set_index("schedulers.0.engine")
    assert frame["pods.started"].dropna().to_dict() == {"KubeEngine": 4, "Mine": 4}
    assert swept[1].result.digest == emulator.run(small(), overrides={"schedulers.0.engine": Mine}).digest
    with pytest.raises(emulator.RunError, match="every run failed"):
        emulator.sweep(small(), {"schedulers.0.engine": [Broken]}, workers=1)
    with pytest.raises(emulator.InputError, match=r"Mine is defined in .* the workers of a Ray cluster cannot import"):
        emulator.sweep(small(), vary, ray_address="127.0.0.1:1")


def test_advice_finds_the_rate_of_a_scheduler_that_thinks_for_half_a_second():
    scenario = steady("500ms")
    advice = in_a_loop(emulator.advise, scenario, "p90=2s", replicas=np.array([1]), models="shared-state")
    assert advice[0].rate == pytest.approx(2, rel=0.1)
    assert advice.frame().limit.tolist() == ["busy scheduler"] and "busy scheduler" in advice._repr_html_()


def test_verify_plays_the_real_control_plane():
    for name in ("etcd", "kube-apiserver", "kube-scheduler", "kube-controller-manager"):
        program(name)
    answer = in_a_loop(emulator.verify, small(jobs=1), runs=1)
    assert (answer.predicted[0].clock, answer.real[0].backend) == ("virtual", "upstream")
    assert answer.frame().set_index("figure").loc["pods started", ["predicted", "real"]].tolist() == [1, 1]


def test_the_manuals_tests_of_a_plugin_pass_with_the_installed_pytest_plugin(tmp_path):
    points = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["entry-points"]["pytest11"]
    plugin, tests = re.findall(r"```python\n(.*?)```", (ROOT / "docs/extend/plugin.md").read_text(), re.DOTALL)
    (tmp_path / "plugins.py").write_text(plugin)
    (tmp_path / "test_plugins.py").write_text(tests)
    (tmp_path / "conftest.py").write_text(
        "import json, sys\n"
        "print(json.dumps(sorted(m for m in sys.modules if m.startswith(('emulator', 'apiserver', 'numpy')))))"
    )
    command = [sys.executable, "-m", "pytest", "-qs", "-p", points["schedlab"]]
    env = environment(PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0 and "2 passed" in done.stdout, done.stdout
    assert json.loads(done.stdout.splitlines()[0]) == ["emulator", "emulator.pytest_plugin"]
