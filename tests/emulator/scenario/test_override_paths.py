"""A path in `--set` is relative to the working folder, and a path in a scenario to the scenario's folder."""

import json
from pathlib import Path

import pytest

from apiserver.model.input.fields import Field, InputError
from emulator.experiments.sweep.grid import assignment
from emulator.runtime.loading import load_scenario
from tests.support.builders import node


@pytest.fixture(autouse=True)
def folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("scenarios").mkdir()
    Path("scenarios/s.yaml").write_text("manifests: [dump.json]")
    Path("scenarios/dump.json").write_text(json.dumps(node("beside-the-scenario")))
    Path("scenarios/only.json").write_text(json.dumps(node("only")))
    Path("dump.json").write_text(json.dumps(node("here")))


def node_after(*overrides):
    (found,) = load_scenario("scenarios/s.yaml", overrides).nodes
    return found.name


@pytest.mark.parametrize("override", ["manifests=[dump.json]", "manifests=dump.json", "manifests.0=./dump.json"])
def test_a_path_in_set_is_in_the_working_folder(override):
    assert (node_after(), node_after(override)) == ("beside-the-scenario", "here")


def test_a_missing_file_is_named_where_it_was_looked_for(tmp_path):
    with pytest.raises(InputError, match=f"cannot read {tmp_path}/only.json"):
        node_after("manifests=[only.json]")


def test_a_configuration_and_a_class_are_found_there_too(tmp_path):
    Path("kube.yaml").write_text("{apiVersion: kubescheduler.config.k8s.io/v1, kind: KubeSchedulerConfiguration}")
    loaded = load_scenario("scenarios/s.yaml", ["schedulers=[{config: kube.yaml}]"])
    assert loaded.document["schedulers"][0]["config"] == f"{tmp_path}/kube.yaml"
    with pytest.raises(InputError, match=f"cannot read {tmp_path}/own.py"):
        node_after("schedulers.0.engine=own.py:Own")


def test_a_sweeps_own_values_stay_relative_to_its_file():
    assert node_after(assignment("manifests", Field("dump.json", "scenarios/s.yaml"))) == "beside-the-scenario"
    assert node_after(assignment("manifests", Field("dump.json", "--vary manifests=dump.json"))) == "here"
