"""schedlab as it is installed, away from its checkout."""

import json
import os
import shutil
import subprocess
import sys
import zipfile

import pytest

import emulator
from tests.support.commands import environment
from tests.support.needs import ROOT, program

PACKAGES = ("apiserver", "kubelet", "schedulers", "emulator")
MODELS = ["monolithic", "partitioned", "two-level", "shared-state", "unchecked-binding"]
SUPPORTED = ("python3.11", "python3.12", "python3.13", "python3.14")


def run(*command, cwd, env=None):
    done = subprocess.run(list(map(str, command)), cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def pythons():
    """Those in SCHEDLAB_PYTHONS, or else the oldest and the newest on PATH. A pyenv shim may lead nowhere."""
    if named := os.environ.get("SCHEDLAB_PYTHONS", "").split():
        return named
    found = filter(None, map(shutil.which, SUPPORTED))
    working = [path for path in found if not subprocess.run([path, "-V"], capture_output=True).returncode]
    return list(dict.fromkeys(working[:1] + working[-1:])) or [sys.executable]


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    """A copy, as a build leaves files behind, and would pack those that an earlier one left."""
    folder = tmp_path_factory.mktemp("sources")
    for name in (*PACKAGES, "loadtest", "tests"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__", ".*"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    return folder


@pytest.fixture(scope="module")
def wheel(sources, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    build = "import sys, setuptools.build_meta as backend; backend.build_wheel(sys.argv[1])"
    run(sys.executable, "-c", build, folder, cwd=sources)
    (built,) = folder.glob("*.whl")
    return built


@pytest.fixture(scope="module")
def git_url(sources):
    git = program("git"), "-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"
    for arguments in (["init"], ["add", "."], ["commit", "--message", "All"]):
        run(*git, *arguments, cwd=sources)
    return f"git+{sources.as_uri()}"


def results_in(folder):
    assert "<html" in (folder / "report.html").read_text(encoding="utf-8")
    return {model: json.loads((folder / model / "result.json").read_text()) for model in MODELS}


def test_the_wheel_holds_every_file_of_the_packages_and_no_other(sources, wheel):
    paths = (path for name in PACKAGES for path in (sources / name).rglob("*") if path.is_file())
    with zipfile.ZipFile(wheel) as archive:
        held = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert held == {path.relative_to(sources).as_posix() for path in paths}


def test_the_wheels_command_runs_from_another_folder(wheel, tmp_path):
    shutil.unpack_archive(wheel, tmp_path / "site", "zip")
    command = (
        "import importlib.metadata, emulator; assert emulator.__file__.startswith({site!r}); "
        "next(importlib.metadata.distributions(path=[{site!r}])).entry_points['schedlab'].load()()"
    ).format(site=str(tmp_path / "site"))
    away = environment(PYTHONPATH=str(tmp_path / "site"))
    run(sys.executable, "-c", command, "compare", "race", "--out", "out", cwd=tmp_path, env=away)
    assert results_in(tmp_path / "out")["unchecked-binding"]["conflicts"]["atKubelet"] == 1


def pytest_generate_tests(metafunc):
    if "python" in metafunc.fixturenames:
        wanted = metafunc.config.getoption("markexpr") != "not clean_install"
        metafunc.parametrize("python", pythons() if wanted else [sys.executable])


@pytest.mark.clean_install
@pytest.mark.timeout(1200)
@pytest.mark.parametrize("origin", ["wheel", "git_url"])
def test_a_clean_install_compares_on_both_clocks(python, origin, request, tmp_path):
    program("etcd")
    clean = {name: value for name, value in environment().items() if not name.startswith(("PYTHON", "VIRTUAL_ENV"))}
    run(python, "-m", "venv", "venv", cwd=tmp_path, env=clean)
    run("venv/bin/pip", "install", "--no-compile", request.getfixturevalue(origin), cwd=tmp_path, env=clean)
    (folder := tmp_path / "elsewhere").mkdir()
    for clock, options in (("virtual", ()), ("real", ("--speed", 4, "--set", "expect=[]"))):  # live, either may win
        command = tmp_path / "venv/bin/schedlab", "compare", "race", "--clock", clock, "--out", clock, *options
        done = run(*command, cwd=folder, env=clean | {"PYTHONWARNINGS": "default::DeprecationWarning"})
        assert "Warning:" not in done.stderr and "Traceback" not in done.stderr, done.stderr
        results = results_in(folder / clock)
        assert [(each["clock"], each["invariants"]["violations"]) for each in results.values()] == [(clock, [])] * 5
        assert all(each["pods"]["started"] for each in results.values())
    digests = {model: each["digest"] for model, each in results_in(folder / "virtual").items()}
    assert digests == {model: result.digest for model, result in emulator.compare("race").items()}
    shutil.rmtree(tmp_path / "venv")  # half a gigabyte, and pytest keeps its last folders
