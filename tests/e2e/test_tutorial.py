"""The tutorial, followed as a reader follows it.

An `sh` block is run. A `yaml` block is saved under the name in its first line. A `text` block is what the `sh` block
before it prints, where `…` stands for any text. The first block installs schedlab.
"""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.commands import SCHEDLAB, environment
from tests.support.needs import ROOT, program

PAGE = (ROOT / "docs/start/tutorial.md").read_text(encoding="utf-8")
BLOCKS = re.findall(r"^```(\w*)\n(.*?)^```$", PAGE, re.MULTILINE | re.DOTALL)
INSTALL, *STEPS = BLOCKS
UPSTREAM = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler")


class Terminal:
    """A shell that keeps its working folder and its variables from one block to the next."""

    def __init__(self, folder, variables, state_file):
        self.folder, self.variables, self.state_file = folder, variables, state_file

    def run(self, commands):
        """Return what the commands print on both streams. A command that fails ends the test."""
        # `; echo "exit code $?"` is how the page shows a failure, so that line must outlive `-e`.
        commands = re.sub(r"^(.*; echo .*\$\?.*)$", r"set +e; \1; set -e", commands, flags=re.MULTILINE)
        done = subprocess.run(
            ["bash", "-ec", f"{commands}\nenv -0 > {shlex.quote(str(self.state_file))}"],
            cwd=self.folder,
            env=self.variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )
        assert done.returncode == 0, commands + done.stdout
        self.variables = dict(entry.split("=", 1) for entry in self.state_file.read_text().split("\0") if entry)
        self.folder = Path(self.variables["PWD"])
        return done.stdout


def words(text):
    """Return the words of the text, without the rules of its tables."""
    return text.replace("─", " ").split()


def shows(shown, printed):
    """Return whether the page's words are the printed ones, where `…` stands for any number of whole words."""
    pattern = "".join(r"(?:\S+ )*" if word == "…" else re.escape(word + " ") for word in words(shown))
    return re.fullmatch(pattern, " ".join(words(printed)) + " ") is not None


def follow(steps, terminal):
    printed = None
    for kind, text in steps:
        if kind == "sh":
            if "schedlab verify" in text:
                for name in UPSTREAM:
                    program(name)
            printed = terminal.run(text)
        elif kind == "yaml":
            (terminal.folder / re.match(r"# (\S+\.yaml)\n", text)[1]).write_text(text)
        else:
            assert kind == "text", f"no test runs this block:\n{text}"
            assert shows(text, printed), f"The page shows:\n{text}\nThe command printed:\n{printed}"


@pytest.mark.parametrize(
    ("shown", "matches"),
    [
        ("a 12 b\n───\nc 25", True),
        ("…\n12 b\n…", True),
        ("a … 25", True),
        ("a 12 b", False),
        ("… 2 b …", False),
        ("… c 2 …", False),
        ("… c … a …", False),
    ],
)
def test_shown_output_matches_only_whole_words_in_order(shown, matches):
    assert shows(shown, " a  12  b \n─────\n c  25\n") is matches


def test_every_fence_on_the_page_belongs_to_a_block_that_is_followed():
    assert PAGE.count("```") == 2 * len(BLOCKS)


@pytest.mark.timeout(600)
def test_each_step_prints_what_the_page_shows(tmp_path):
    shutil.copytree(ROOT / "examples/tutorial", tmp_path / "checkout/examples/tutorial")
    (command := tmp_path / "schedlab").write_text(f'#!/bin/sh\nexec {shlex.join(SCHEDLAB)} "$@"\n')
    command.chmod(0o755)
    variables = environment(PATH=f"{tmp_path}:{environment()['PATH']}", COLUMNS="120")
    follow(STEPS, Terminal(tmp_path / "checkout", variables, tmp_path / "variables"))


@pytest.mark.clean_install
@pytest.mark.timeout(1200)
def test_the_install_commands_give_a_schedlab_that_does_every_step(tmp_path):
    checkout = tmp_path / "checkout"
    for name in ("apiserver", "kubelet", "schedulers", "emulator", "examples"):
        shutil.copytree(ROOT / name, checkout / name, ignore=shutil.ignore_patterns("__pycache__", ".*"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, checkout)
    clean = {name: value for name, value in environment().items() if not name.startswith(("PYTHON", "VIRTUAL_ENV"))}
    clean |= {"PATH": f"{Path(sys.executable).parent}:{clean['PATH']}", "COLUMNS": "120"}
    terminal = Terminal(checkout, clean, tmp_path / "variables")
    follow([INSTALL], terminal)
    assert terminal.run("command -v schedlab").strip() == str(checkout / ".venv/bin/schedlab")
    follow(STEPS, terminal)
    shutil.rmtree(checkout / ".venv")  # It takes half a gigabyte, and pytest keeps its last folders.
