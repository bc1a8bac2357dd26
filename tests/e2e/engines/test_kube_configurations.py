"""A configuration gets the verdict of the real kube-scheduler, which builds its profiles before it writes it back."""

import json
import re
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import yaml

from apiserver.model.input.fields import InputError
from emulator.runtime.loading import load_scenario
from schedulers.engines.kube.config.in_tree import EXTENDS
from tests.support.needs import program

CASES = yaml.safe_load(Path(__file__).with_name("configurations.yaml").read_text())
HEADER = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}


def configuration_of(case):
    profile = case.get("profile", {}) | ({"plugins": case["plugins"]} if "plugins" in case else {})
    if "args" in case:
        profile["pluginConfig"] = [{"name": name, "args": args} for name, args in case["args"].items()]
    extenders = {"extenders": [case["extender"]]} if "extender" in case else {}
    return HEADER | case.get("config", {"profiles": [profile], **extenders})


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    """Each case's file, and the kube-scheduler that has read it."""
    folder, binary = tmp_path_factory.mktemp("configurations"), program("kube-scheduler")
    with socket.socket() as closed, ThreadPoolExecutor(4) as pool:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"

        def start(index):
            path = folder / f"{index}.yaml"
            path.write_text(yaml.safe_dump(configuration_of(CASES[index])).replace("URL", url))
            flags = [f"--config={path}", f"--master={url}", "--secure-port=0", f"--write-config-to={path}.out", "-v=2"]
            return path, subprocess.run([binary, *flags], capture_output=True, text=True, timeout=60)

        return list(pool.map(start, range(len(CASES))))


@pytest.mark.parametrize("index", range(len(CASES)))
def test_a_configuration_gets_kube_schedulers_verdict(started, index):
    case, (path, real) = CASES[index], started[index]
    scenario = {"schedulers": [{"name": "default-scheduler", "config": str(path)}]}
    assert (real.returncode != 0) == ("error" in case), (case, real.stderr[-400:])
    if "error" in case:
        with pytest.raises(InputError, match=rf"^{re.escape(str(path))}:\d+: .*{re.escape(case['error'])}"):
            load_scenario(scenario)
    else:
        warnings = [each for each in load_scenario(scenario).warnings if each.startswith(str(path))]
        assert [case.get("warning", "no warning") in each for each in warnings] == [True] * ("warning" in case)


def test_each_plugin_extends_the_points_that_kube_scheduler_logs(started):
    logged = json.loads(re.search(r'those plugins" Plugins=(.*)', started[0][1].stderr)[1])
    real = {(each["Name"], point.lower()) for point, plugins in logged.items() for each in plugins["Enabled"] or ()}
    assert {(name, point.lower()) for name, points in EXTENDS.items() for point in points} == real
