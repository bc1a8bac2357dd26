"""`--verbose`, and the logger `schedlab` behind it."""

import json
import logging
import re

import pytest
import yaml

import emulator
from emulator.runtime.loading import load_scenario
from emulator.runtime.log import lines_labelled
from schedulers.concurrency import MODELS
from tests.support.commands import schedlab

SCHEDULER = "scheduler/default-scheduler"
SCENARIO = {
    "nodes": [{"name": "n", "count": 2, "capacity": {"cpu": 4}}],
    "workloads": [{"name": "w", "duration": "1s"}],
    "timeline": [{"at": "1s", "pause": SCHEDULER, "for": "2s"}],
    "duration": "5s",
}
ENGINE = r"""
from schedulers.engines.kube.engine import KubeEngine

class Logging(KubeEngine):
    async def start(self):
        await super().start()
        self.host.context.log("read %s", "\x1b[2J[red]é\n100%s")
"""


@pytest.fixture
def scenario_file(tmp_path):
    (engine := tmp_path / "logs_at_start.py").write_text(ENGINE)
    schedulers = [{"name": "default-scheduler", "engine": f"{engine}:Logging"}]
    (path := tmp_path / "paused.yaml").write_text(yaml.safe_dump(SCENARIO | {"schedulers": schedulers}))
    return path


def labels_of_strikes(errors):
    return sorted(re.findall(r"^\[(.+)\] 1\.000000 chaos: struck", errors, re.M))


def test_lines_have_time_and_component_and_stay_text_and_the_result_is_the_same(scenario_file):
    done = schedlab("run", scenario_file, "--verbose", "-o", "json")
    chaos = [line.partition(" (")[0] for line in done.stderr.splitlines() if " chaos: " in line]
    assert chaos[:2] == [f"1.000000 chaos: struck with pause {SCHEDULER}", f"3.000000 chaos: lifted pause {SCHEDULER}"]
    assert re.search(r"^0\.000000 \S*default-scheduler\S*: read \\x1b\[2J\[red\]é\\n100%s$", done.stderr, re.M)
    quiet = json.loads(emulator.run(scenario_file).to_json())
    assert json.loads(done.stdout) | {"wallSeconds": 0} == quiet | {"wallSeconds": 0}


def test_each_line_of_a_comparison_names_its_run(scenario_file):
    assert labels_of_strikes(schedlab("compare", scenario_file, "--verbose").stderr) == sorted(MODELS)


def test_each_line_of_a_sweep_names_its_run(scenario_file):
    done = schedlab("sweep", scenario_file, "--seeds", 2, "--seed", 7, "--verbose")
    assert labels_of_strikes(done.stderr) == ["seed=7", "seed=8"]


def test_lines_of_ray_actors_reach_the_logger_even_from_one_that_is_killed(live, scenario_file, caplog, monkeypatch):
    monkeypatch.setattr(live, "speed", 10)
    scenario = load_scenario(scenario_file, [f"timeline=[{{at: 0s, kill: {SCHEDULER}}}]"])
    with caplog.at_level(logging.INFO, "schedlab"), lines_labelled("live"):
        live.run(scenario, lambda _: None)
    (line,) = (line for line in caplog.messages if "[red]" in line)
    assert re.match(r"\[live\] 0\.000000 \S*default-scheduler\S*: read ", line)
