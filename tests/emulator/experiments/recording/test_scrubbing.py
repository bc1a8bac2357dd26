import json

import pytest

from apiserver.model.emulation.behaviour import command_script
from emulator.addons.built_in import BUILT_IN
from emulator.experiments.recording.scrubbing import Scrubber

MANIFEST = json.dumps({"spec": {"containers": [{"env": [{"name": "A", "value": "CANARY"}]}]}})


def scrubbed(spec, scrubber=None):
    return (scrubber or Scrubber(BUILT_IN.kinds)).scrubbed({"kind": "Thing", "metadata": {}, "spec": spec})["spec"]


@pytest.mark.parametrize(
    "part",
    [
        {"ephemeralContainers": [{"command": ["CANARY"], "env": [{"name": "A", "value": "CANARY"}]}]},
        {"preStop": {"httpGet": {"path": "/stop?key=CANARY", "httpHeaders": [{"name": "A", "value": "CANARY"}]}}},
        {"lastState": {"terminated": {"message": "CANARY"}}, "conditions": [{"type": "Failed", "message": "CANARY"}]},
        {"entrypoint": "python CANARY", "runtimeEnvYAML": "CANARY", "rayStartParams": {"redis-password": "CANARY"}},
        {"plugins": {"ssh": ["--ssh-private-key=CANARY"]}, "parameters": {"restuserkey": "CANARY"}},
        {"triggers": [{"metadata": {"host": "amqp://user:CANARY@rabbit/", "password": "CANARY"}}]},
        {"annotations": {"kubectl.kubernetes.io/last-applied-configuration": MANIFEST, "example.com/copy": MANIFEST}},
        {"annotations": {"sidecar.k8s.io/patch": "env: [{value: CANARY}]", "example.com/api-token": "CANARY"}},
        {"annotations": {"example.com/packed": "H4sIAAAACANARY" * 10, "kubernetes.io/change-cause": "CANARY"}},
    ],
)
def test_confidential_values_go(part):
    assert "CANARY" not in json.dumps(scrubbed(part))


@pytest.mark.parametrize(
    "part",
    [
        {"labels": {"env": "prod", "message": "queue", "token": "a"}, "nodeSelector": {"options": "b"}},
        {"annotations": {"schedlab/cpu": "sine(1, 2, 1h)", "example.com/tier": "gold"}},
        {"type": "PodScheduled", "reason": "Unschedulable", "message": "0/3 nodes are available"},
        {"parameters": {"apiGroup": "kueue.x-k8s.io", "kind": "ProvisioningRequestConfig", "name": "a"}},
    ],
)
def test_what_scheduling_reads_stays(part):
    assert scrubbed(part) == part


@pytest.mark.parametrize(
    ("container", "duration", "exit_code"),
    [
        ({"command": ["sleep"], "args": ["90"]}, 90, 0),
        ({"command": ["sh", "-c"], "args": ["echo CANARY; sleep 1.5; exit 3"]}, 1.5, 3),
        ({"command": ["sh", "-c", "exit 1"]}, 0, 1),
        ({"command": ["sh", "-c", "sleep 5; train CANARY"]}, None, 0),
    ],
)
def test_a_command_keeps_its_duration(container, duration, exit_code):
    script = command_script(scrubbed(container), None)
    assert (script.duration, script.exit_code) == (duration, exit_code)


def test_equal_values_stay_equal_and_others_stay_apart_with_nothing_remembered():
    scrubber = Scrubber(BUILT_IN.kinds)
    first, second, third = (scrubbed({"args": [word]}, scrubber) for word in "aba")
    assert first == third != second and first != scrubbed({"args": ["a"]})
    assert not scrubber.values


def test_an_objects_copy_and_a_nodes_copy_of_its_devices_are_dropped():
    annotations = {"kubectl.kubernetes.io/last-applied-configuration": "{}", "schedlab/resource-slices": "{}"}
    metadata = {"annotations": annotations | {"a": "b"}, "managedFields": [{"manager": "helm"}]}
    assert Scrubber(BUILT_IN.kinds).scrubbed({"metadata": metadata}) == {"metadata": {"annotations": {"a": "b"}}}
