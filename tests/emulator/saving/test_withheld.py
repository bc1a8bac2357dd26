"""No saved file holds a Secret's data, an env value, a command or a last-applied annotation from a dump or the API."""

import json

import pytest
import yaml

import emulator
from apiserver.model.emulation.behaviour import command_script
from emulator import Result
from emulator.saving.messages import MessageFilter
from emulator.saving.redaction import Redactor
from tests.support.emulator.withheld import app, dump, dumped, leaks, pod_spec, scenario

pytestmark = pytest.mark.filterwarnings("ignore::emulator.InputWarning")


def test_a_pasted_dump_is_withheld_and_runs_again_to_the_same_digest(tmp_path):
    objects = dump()
    replica_set = dumped("apps/v1", "ReplicaSet", "web-abc", spec=app("web"))
    replica_set["metadata"]["labels"] = app("web")["selector"]["matchLabels"]
    first = emulator.run(scenario([*objects, replica_set]))
    first.save(tmp_path / "1")
    assert leaks(tmp_path / "1") == []
    assert "CANARY" in json.dumps(first.objects())
    again = emulator.run(tmp_path / "1/scenario.yaml")
    assert (again.digest, again.pods.succeeded) == (first.digest, 2)


def test_what_the_author_wrote_stays_in_the_scenario_but_for_a_secret(tmp_path):
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "gone"}, "spec": pod_spec("own")}
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "stringData": {"a": "hunter2"}}
    emulator.run(scenario([pod, secret])).save(tmp_path)
    assert yaml.safe_load((tmp_path / "scenario.yaml").read_text())["manifests"] == [
        pod,
        secret | {"stringData": {"a": ""}},
    ]


def test_a_result_that_was_saved_with_its_secrets_is_saved_again_without(tmp_path):
    result = emulator.run(scenario(dump()))
    (old := tmp_path / "old").mkdir()
    (old / "result.json").write_text(result.to_json())
    for name in ("objects.json", "events.jsonl", "scenario.yaml"):
        (old / name).write_text(result.open(name).read())
    Result.load(old).save(tmp_path / "new")
    assert (len(leaks(old)), leaks(tmp_path / "new")) == (3, [])


@pytest.mark.parametrize(
    "container",
    [
        {"command": ["sleep"], "args": ["30"]},
        {"command": ["sh", "-c", "echo --key=1; sleep 0.1; sleep 0.2; sleep 100m; exit 3"]},
        {"command": ["sh", "-c", "exit 0"]},
        {"args": ["sleep 0.00001"]},
        {"command": ["sh", "-c"], "args": ["while true; do sleep 5; done"]},
        {"command": ["serve"]},
    ],
)
def test_a_stand_in_runs_as_long_as_the_command_and_exits_as_it_does(container):
    redacted = Redactor().redacted(container)
    assert command_script(redacted, None) == command_script(container, None)
    assert all(word.startswith(("withheld-", "; sleep ")) for words in redacted.values() for word in words)


def test_a_message_loses_the_values_and_keeps_plain_words_and_names():
    messages = MessageFilter(["node", "--host=web-0", "--password=hunter2", "open sesame"], names=["web-0"])
    assert (
        messages.text("1 node(s) refuse web-0: hunter2, open sesame")
        == "1 node(s) refuse web-0: [withheld], [withheld]"
    )
