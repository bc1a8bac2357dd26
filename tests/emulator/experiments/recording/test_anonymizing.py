import asyncio
import json
import re
from ipaddress import ip_address, ip_network
from itertools import product
from pathlib import Path
from string import ascii_lowercase, digits

import pytest

from apiserver.model.core.gpus.inventory import HAMI_ALLOCATED, HAMI_REGISTER, vendor_devices
from apiserver.model.core.node import parse_node
from apiserver.model.input.fields import Field
from apiserver.registry.offline import admitted
from emulator.addons.built_in import BUILT_IN
from emulator.experiments.recording.anonymizing import Anonymizer
from schedulers.engine import ConfigSource
from schedulers.engines.kube.config.configuration import read_configuration
from schedulers.engines.kube.explanation import explain
from tests.support.schedulers.random_clusters import RandomCluster, obj, shared_objects


@pytest.fixture
def anonymizer():
    return Anonymizer(BUILT_IN.kinds)


def verdicts(objects, rename):
    """For each pod and node: the plugins that refuse it, and its scores."""
    config = read_configuration(ConfigSource("", Field(None, ""), Path(), print))
    stored = admitted(objects, BUILT_IN.extension)
    found = {}
    for pod in (each for each in stored if each["kind"] == "Pod"):
        told = asyncio.run(explain(pod, stored, config, config.profiles[""]))
        for node in (*told.feasible, *told.refused):
            plugin, _ = told.refused.get(node, (None, ""))
            found[rename(pod["metadata"]["name"]), rename(node)] = plugin, told.scores.get(node)
    assert found
    return found


@pytest.mark.parametrize("seed", range(25))
def test_the_schedulers_verdict_on_every_pod_is_the_same(anonymizer, seed):
    objects = [
        obj("v1", "Namespace", "initech"),
        *shared_objects(),
        *RandomCluster(seed, "initech").objects(volumes=True),
    ]
    anonymized = [anonymizer.anonymized(each) for each in objects]
    assert "initech" not in json.dumps(anonymized)
    assert verdicts(anonymized, lambda name: name) == verdicts(objects, anonymizer.name)


def test_no_two_words_become_one(anonymizer):
    names = ["".join(each) for size in (1, 2) for each in product(ascii_lowercase + digits, repeat=size)]
    assert len({anonymizer.name(each) for each in names}) == len(names)


def test_each_run_has_a_key_of_its_own(anonymizer):
    assert len({"payments", anonymizer.name("payments"), Anonymizer(BUILT_IN.kinds).name("payments")}) == 3


@pytest.mark.parametrize(
    "pattern",
    [
        "storage-{}-12",
        "{}-29123456",
        "node-role.kubernetes.io/{}",
        "schedlab/cpu.{}",
        "container.apparmor.security.beta.kubernetes.io/{}",
        "{}.storageclass.storage.k8s.io/requests.storage",
        "requests.{}.com/gpu",
        "topology.kubernetes.io/zone={}",
    ],
)
def test_a_name_is_replaced_alike_wherever_it_stands(anonymizer, pattern):
    assert anonymizer.name(pattern.format("initechdb")) == pattern.format(anonymizer.name("initechdb"))


def test_numbers_keep_their_order_and_an_account_is_hidden(anonymizer):
    numbers = ["0", "9", "10", "99999999999", "100000000000", "123456789012", "999999999999", "1000000000000"]
    new = [int(anonymizer.name(each)) for each in numbers]
    assert new == sorted(set(new)) and new[:3] == [0, 9, 10]
    assert "123456789012" not in anonymizer.name("123456789012.dkr.ecr.amazonaws.com/web")


@pytest.mark.parametrize(("address", "network"), [("10.20.30.40", "10.20.16.0/20"), ("fd00:1:2::7", "fd00:1:2::/64")])
def test_an_address_stays_within_its_network(anonymizer, address, network):
    assert ip_address(anonymizer.name(address)) in ip_network(anonymizer.name(network))
    assert anonymizer.name(address) != address


def test_an_address_within_a_name_is_replaced(anonymizer):
    dashed = anonymizer.name("10.20.30.40").replace(".", "-")
    assert re.fullmatch(rf"[a-z]{{2}}-{dashed}\.[a-z]{{8}}", anonymizer.name("ip-10-20-30-40.internal"))


@pytest.mark.parametrize(
    "part",
    [
        {"labels": {"node.kubernetes.io/instance-type": "m5.large", "kubernetes.io/os": "linux"}},
        {"requirements": [{"key": "karpenter.k8s.aws/instance-family", "operator": "In", "values": ["c6i"]}]},
        {"labels": {"topology.kubernetes.io/zone": "us-east-1a__europe-west4-b"}},
        {"matchLabelKeys": ["pod-template-hash", "controller-revision-hash", "controller-uid", "job-name"]},
        {"annotations": {"leaderworkerset.sigs.k8s.io/subgroup-policy-type": "LeaderExcluded"}, "state": "ready"},
        {"allocatable": {"memory": "137438953472", "nvidia.com/gpu": "8", "hugepages-2Mi": "1.5Gi"}},
        {"current": {"averageValue": "137438953472000m"}, "window": "1m0.25s", "maxSurge": "25%"},
        {
            "annotations": {
                "schedlab/cpu": "sine(1, 2, 1h)",
                "kubectl.kubernetes.io/restartedAt": "2025-01-02T03:04:05Z",
            }
        },
        {"priorityClassName": "system-node-critical", "namespace": "kube-system", "hostIP": "0.0.0.0"},
        {"scopeName": "PriorityClass", "schedule": "0 9 * * MON", "timeZone": "Europe/Paris"},
        {"command": ["withheld-12", "; sleep 30; exit 1"], "sysctls": [{"name": "net.core.somaxconn", "value": "9"}]},
    ],
)
def test_what_has_a_meaning_of_its_own_stays(anonymizer, part):
    assert anonymizer.anonymized(part) == part


@pytest.mark.parametrize(
    "part",
    [
        {"labels": {"Initech": "Initech", "command": "initech", "app.kubernetes.io/instance": "initech"}},
        {"annotations": {"initech.example/owner": "Initech", "schedlab/account": "initech"}},
        {"labels": {"topology.kubernetes.io/zone": "initech-west-1a"}},
        {"topologyKey": "Initech", "subPath": "Initech", "message": "0/3 nodes have the taint initech"},
        {"disruptedPods": {"initech": "2025-01-02T03:04:05Z"}, "fieldPath": "metadata.labels['initech']"},
        {"ownerReferences": [{"apiVersion": "initech.example/v1", "kind": "Initech"}], "unheardOf": "see initech"},
    ],
)
def test_what_a_person_chose_goes(anonymizer, part):
    assert "initech" not in json.dumps(anonymizer.anonymized(part)).lower()


def test_kueues_compressed_node_names_still_name_the_nodes(anonymizer):
    part = anonymizer.anonymized({"individual": {"prefix": "initechno", "roots": ["dea", "deb"], "suffix": ".lan"}})
    assert part == {"individual": {"roots": [anonymizer.name("initechnodea.lan"), anonymizer.name("initechnodeb.lan")]}}


@pytest.mark.parametrize(
    "registered",
    [
        '[{"id":"GPU-5e1f-a","count":10,"devmem":8000,"health":true},{"id":"GPU-5e1f-b","devmem":8000,"health":true}]',
        "GPU-5e1f-a,10,8000,100,NVIDIA-T4,0,true:GPU-5e1f-b,10,8000,100,NVIDIA-T4,0,true:",
    ],
)
def test_gpus_lose_their_uuids_and_keep_their_pods(anonymizer, registered):
    annotations = {HAMI_REGISTER: registered, HAMI_ALLOCATED: "GPU-5e1f-b,NVIDIA,4000,0:;"}
    raw = {"metadata": {"name": "n", "annotations": annotations}, "status": {"allocatable": {"nvidia.com/gpu": "20"}}}
    hidden = parse_node(anonymizer.anonymized(raw))
    assert "5e1f" not in str(hidden.raw)
    assert (hidden.gpus.mebibytes, vendor_devices(hidden.annotations, hidden.gpus)) == (8000, [1])
