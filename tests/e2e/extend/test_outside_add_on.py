"""An add-on that is no part of schedlab: the example of docs/extend/add-on.md, and its author's mistakes."""

import re

import pytest

import emulator
from emulator import InputError, RunError
from emulator.runtime.loading import load_scenario
from schedulers.concurrency import MODELS
from tests.support.needs import ROOT

PAGE = (ROOT / "docs/extend/add-on.md").read_text(encoding="utf-8")
CODE, SCENARIO = (re.search(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)[1] for language in ("python", "yaml"))


@pytest.fixture
def saved(tmp_path):
    def save(old="", new=""):
        assert old in CODE
        (tmp_path / "reservations.py").write_text(CODE.replace(old, new) if old else CODE)
        (tmp_path / "scenario.yaml").write_text(SCENARIO)
        return tmp_path / "scenario.yaml"

    return save


def held(result):
    return [line["held"] for line in result.expect]


@pytest.mark.parametrize("model", MODELS)
def test_the_pages_add_on_does_what_the_page_expects(saved, model):
    assert held(emulator.run(saved(), overrides=[f"concurrency.model={model}"])) == [True] * 4


def test_it_runs_live(saved, live):
    live.speed = 4
    assert held(live.run(load_scenario(saved()), lambda _: None)) == [True] * 4


def test_its_saved_scenario_runs_again_from_another_folder(saved, tmp_path):
    (first := emulator.run(saved())).save(tmp_path / "out")
    assert emulator.run(tmp_path / "out/scenario.yaml").digest == first.digest


def test_its_kind_is_served_only_where_it_is_installed(saved):
    emulator.run(saved())
    with pytest.raises(InputError, match=r"example\.com/v1 Reservation is not served"):
        emulator.run(
            {"manifests": [{"apiVersion": "example.com/v1", "kind": "Reservation", "metadata": {"name": "a"}}]}
        )


def test_its_client_has_the_limit_that_the_scenario_gives(saved):
    result = emulator.run(saved(), overrides=["controlPlane.reservations={qps: 1, burst: 1}"])
    assert sorted(round(float(row["created"])) for row in result.table("pods")) == [0, 1, 2, 3, 4]


def test_its_admission_plugin_can_refuse_a_write(saved):
    plugin = """
from apiserver.registry.admission.refusal import ForbiddenError
from apiserver.registry.extension import AdmissionPlugin

def admit(head, write):
    if write.new["metadata"]["name"] == "spare-3":
        raise ForbiddenError("not this one")

RESERVATIONS = AddOn("reservations", admission=[AdmissionPlugin((PODS,), admit=admit)],"""
    result = emulator.run(saved('RESERVATIONS = AddOn(\n    "reservations",', plugin))
    assert sorted(row["name"][-1] for row in result.table("pods")) == ["0", "1", "2", "4"]


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("manifests.0.spec.slots=0", "spec.slots: Invalid value: must be from 1 to 1000"),
        ("reservations.cpus=1", "reservations.cpus: unknown key. Did you mean cpu?"),
        ("addOns=[reservations.py:KIND]", "KIND is not an instance of emulator.scenario.add_on.AddOn"),
        ("addOns=[reservations]", "'reservations' is unknown. One of your own is named as file.py:NAME"),
        ("expect=[reservedSlot.x == 1]", "Did you mean reservedSlots?"),
    ],
)
def test_bad_input_names_its_cause(saved, override, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # a path in an override is relative to the working folder
    with pytest.raises(InputError, match=re.escape(message)):
        load_scenario(saved(), [override])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('    "reservations",\n', '    "kueue",\n', "the name 'kueue' is taken"),
        ('{"reservations": Scen', '{"nodes": Scen', "the scenario key 'nodes' is taken"),
        ('= "reservations.example.com"', '= "jobs.batch"', "two strategies are given for jobs.batch"),
        ('Figure("reservedSlots"', 'Figure("pods"', "both declare the result's field 'pods'"),
        ('.text("1")}', ".txt()}", "the add-on failed to read this: AttributeError"),
        ('.text("1")}', "}", "must read this as dicts, lists, texts and numbers"),
    ],
)
def test_an_add_on_that_cannot_be_installed_is_refused_at_its_line(saved, old, new, message):
    with pytest.raises(InputError, match=rf"scenario\.yaml:[12]: .*{re.escape(message)}"):
        load_scenario(saved(old, new))


@pytest.mark.parametrize(
    ("line", "function"),
    [
        ('context.log("filled %s", name)', "fill"),
        ("shared.caches.watch(RESOURCE, changed)", "start"),
        ('self.slots += change.object["spec"]["slots"]', "changed"),
    ],
)
def test_an_exception_in_the_add_on_is_blamed_on_it(saved, line, function):
    with pytest.raises(RunError, match=rf"the add-on reservations failed in {function}: ZeroDivisionError"):
        emulator.run(saved(line, "1 / 0"))


def test_an_exception_in_a_hook_refuses_the_write_and_is_blamed_on_the_add_on(saved):
    blame = r"scenario\.yaml:7: manifests\.0: the add-on reservations failed in validate: .*\(reservations\.py:\d+\)$"
    with pytest.raises(InputError, match=blame):
        load_scenario(saved('new["spec"].get("slots") if', "1 / 0 if"))


def test_the_pages_job_meter_counts_an_object_without_pods_as_a_job_that_never_started(tmp_path):
    add_on = """
from apiserver.model.apis.definitions import definition
from apiserver.model.kinds import bundled_kind
from apiserver.registry.strategy import Strategy
from emulator.scenario.add_on import AddOn

KIND = bundled_kind(definition("trainings.example.com", "Training", "v1"))
TRAINING = AddOn("training", kinds=[Strategy(KIND)], meters=[TrainingMeter])
"""
    (file := tmp_path / "training.py").write_text(re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)[1] + add_on)
    training = {"apiVersion": "example.com/v1", "kind": "Training", "metadata": {"name": "a"}}
    manifests = [training | {"spec": {"workers": 2, "template": {}}}]
    workload = emulator.run({"addOns": [f"{file}:TRAINING"], "manifests": manifests, "duration": "5s"}).workloads.other
    assert (workload.jobs, workload.neverStarted, workload.toStart.max) == (1, 1, 5)
