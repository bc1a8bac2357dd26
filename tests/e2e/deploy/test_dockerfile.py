"""The Dockerfile's install steps, run in a clean venv. No image is built."""

import json
import re
import shlex
import shutil
import subprocess
import sys

import pytest

from tests.support.commands import environment
from tests.support.needs import ROOT, missing

BUILD, FINAL = (ROOT / "Dockerfile").read_text().split("\nFROM ")[1:]


def copied(stage):
    """Sources and destination of each COPY from the build context."""
    lines = re.findall(r"^COPY (?!--from)(?:--\S+ )*(.*)", stage, re.MULTILINE)
    return [(words[:-1], words[-1]) for words in map(str.split, lines)]


def test_the_build_context_holds_what_is_copied_and_nothing_else():
    rules = [line for line in (ROOT / ".dockerignore").read_text().splitlines() if not line.startswith("#")]
    assert rules[0] == "*"
    assert {rule[1:] for rule in rules if rule.startswith("!")} == {
        source for sources, _ in copied(BUILD + FINAL) for source in sources
    }


@pytest.mark.clean_install
@pytest.mark.timeout(900)
def test_the_install_steps_give_working_commands(tmp_path):
    source, venv, app = tmp_path / "src", tmp_path / "venv", tmp_path / "app"
    source.mkdir()
    for names, destination in copied(BUILD + FINAL):
        target = source / destination.replace("/app", str(app))
        for name in names:
            (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, target)
    clean = {name: value for name, value in environment().items() if name not in ("PYTHONPATH", "KUBECONFIG")}

    def run(*command, cwd=app, **more):
        return subprocess.run(command, cwd=cwd, env=clean | more, capture_output=True, text=True)

    for step in re.findall(r"^RUN (.*)", BUILD, re.MULTILINE):
        step = re.sub("^python", shlex.quote(sys.executable), step.replace("/opt/venv", shlex.quote(str(venv))))
        done = run("sh", "-c", step, cwd=source, PIP_COMPILE="0")
        if done.returncode and re.search("NewConnectionError|NameResolutionError|ProxyError", done.stderr):
            missing("pip reaches no package index")
        assert done.returncode == 0, done.stderr
    shutil.rmtree(source)

    race = run(venv / "bin/schedlab", "run", "race", "-o", "json")
    assert json.loads(race.stdout)["conflicts"]["atKubelet"] == 1, race.stderr
    live = run(venv / "bin/python", "-c", "import emulator.runtime.live.session, emulator.runtime.access.certificates")
    assert live.returncode == 0, live.stderr
    assert "GangUser" in run(venv / "bin/locust", "--locustfile", app / "loadtest/locustfile.py", "--list").stdout
