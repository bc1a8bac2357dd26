"""Random clusters of slices and claims, and what kube-scheduler 1.34.3 decided for each of their pods in turn.

A recorded case is `{seed, ordered, objects, steps}`. A step has a pod, the claims that come with it, and the `feasible`
nodes with the `node` and `allocations` that were chosen, or else a `message` or an `error`. In an `ordered` case each
node reaches one slice, so upstream's random order of pools plays no part and even the chosen devices must agree.

`python -m tests.support.schedulers.device_cases COUNT [FIRST_SEED]` records cases and prints each difference.
Without FIRST_SEED it replaces the recorded file.
"""

import asyncio
import json
import lzma
import re
import sys
import tempfile
import time
from pathlib import Path
from random import Random

from apiserver.model.kinds import kind_of
from apiserver.model.objects import merge_patch
from apiserver.registry.offline import admitted
from emulator.addons.built_in import BUILT_IN
from schedulers.engines.kube.config.configuration import default_configuration
from schedulers.engines.kube.explanation import explain
from schedulers.engines.kube.framework.status import AttemptError
from tests.support import builders
from tests.support.commands import eventually
from tests.support.placement_cases import FOLDER
from tests.support.schedulers.devices import GPU, claim, device_class, resource_slice, user_of
from tests.support.upstream import kube_apiserver, kube_scheduler

FILE = FOLDER / "devices.jsonl.xz"
RARE_SEEDS = (1046, 1124, 1388)  # always recorded: they meet the ways in which `All` depends on order
NIC = "nic.example.com"
OWN = f'device.attributes["{GPU}"]'
SELECTORS = [
    f'{OWN}.?model.orValue("") == "a100"',
    f'has({OWN}.model) && {OWN}.model in ["t4", "h100"]',
    f'has({OWN}.model) && {OWN}.model.matches("^[ah]1")',
    f'device.driver == "{GPU}" && device.capacity["{GPU}"].memory.compareTo(quantity("40Gi")) >= 0',
    f'device.capacity["{GPU}"].exists(k, device.capacity["{GPU}"][k].isLessThan(quantity("50G")))',
    f'cel.bind(a, {OWN}, "firmware" in a && a.firmware.isGreaterThan(semver("1.2.0")))',
    f'{OWN}.firmware.major() == 1 || device.driver == "{NIC}"',
    'device.attributes["topology.example.com"].?numa.orValue(0) < 1',
    f'device.driver != "{GPU}" || {OWN}.fast',
    'device.attributes["nobody.example.com"].size() == 0',
]
FAILING = [f"{OWN}.absent == 1", 'device.attributes["topology.example.com"].numa == 1']
MATCHED = [f"{GPU}/model", "topology.example.com/numa", f"{GPU}/firmware"]


class RandomCase:
    """Names that span the cluster start with `name`, so that cases can follow each other on one API server."""

    def __init__(self, seed, name):
        self.random, self.name, self.ordered = Random(seed), name, seed % 2 == 0
        self.nodes = [f"{name}-n{index}" for index in range(self.random.randint(2, 5))]

    def chance(self, share):
        return self.random.random() < share

    def cluster(self):
        nodes = [builders.node(each, 4, labels={"rack": self.random.choice("ab")}) for each in self.nodes]
        config = {"config": [{"opaque": {"driver": GPU, "parameters": {"mode": "class"}}}]}
        classes = [
            device_class(f"{self.name}-gpu", f'device.driver == "{GPU}"', **config),
            device_class(f"{self.name}-nic", f'device.driver == "{NIC}"'),
            device_class(f"{self.name}-any"),
        ]
        slices = [each for node in self.nodes if self.chance(0.9) for each in self.pool(node, GPU, nodeName=node)]
        if not self.ordered:
            slices += [each for node in self.nodes if self.chance(0.5) for each in self.pool(node, NIC, nodeName=node)]
            rack = {"nodeSelectorTerms": [{"matchExpressions": [{"key": "rack", "operator": "In", "values": ["a"]}]}]}
            slices += self.pool(f"{self.name}-rack", GPU, nodeSelector=rack) if self.chance(0.5) else []
            slices += self.pool(f"{self.name}-all", NIC, allNodes=True) if self.chance(0.5) else []
        namespace = {"name": self.name, "labels": {"resource.kubernetes.io/admin-access": "true"}}
        return [{"apiVersion": "v1", "kind": "Namespace", "metadata": namespace}, *nodes, *classes, *slices]

    def pool(self, name, driver, **where):
        def part(suffix, generation, count, devices):
            pool = {"name": name, "generation": generation, "resourceSliceCount": count}
            return resource_slice(f"{name}-{driver[:3]}-{suffix}", devices, driver=driver, pool=pool, **where)

        parts = 1 if self.ordered else self.random.randint(1, 2)
        count = parts + self.chance(0.06)
        slices = [part(each, 2, count, self.devices(f"d{each}", driver)) for each in range(parts)]
        if self.chance(0.2):
            slices.append(part("old", 1, 1, self.devices("old", driver)))
        if self.ordered and self.chance(0.02):
            slices.append(part("twin", 2, count, slices[0]["spec"]["devices"][:1]))
        return slices

    def devices(self, prefix, driver):
        pick, devices = self.random.choice, []
        for index in range(self.random.randint(1, 6 if self.ordered else 3)):
            attributes = {"topology.example.com/numa": {"int": pick((0, 1))}} if self.chance(0.9) else {}
            device = {"name": f"{prefix}-{index}", "attributes": attributes}
            if driver == GPU:
                attributes[pick(("model", f"{GPU}/model"))] = {"string": pick(("a100", "a100", "h100", "t4"))}
                attributes["firmware"] = {"version": pick(("1.2.0", "1.10.0", "1.10.0+b1", "2.0.0-rc.1"))}
                attributes["fast"] = {"bool": self.chance(0.7)}
                device["capacity"] = {"memory": {"value": pick(("16Gi", "40Gi", "80Gi"))}}
            devices.append(device)
        return devices

    def option(self, may_ask_for_all):
        classes = ["gpu"] * 20 + ["any"] * 8 + ["nic"] * (1 if self.ordered else 8) + ["missing"] * self.chance(0.3)
        option = {"deviceClassName": f"{self.name}-{self.random.choice(classes)}"}
        if may_ask_for_all and self.chance(0.2):
            option["allocationMode"] = "All"
        else:
            option["count"] = self.random.choice((1, 1, 1, 2, 2, 3))
        chosen = self.random.sample(SELECTORS, self.random.choice((0, 0, 1, 1, 2)))
        chosen += [self.random.choice(FAILING)] if self.ordered and self.chance(0.04) else []
        return option | {"selectors": [{"cel": {"expression": each}} for each in chosen]}

    def claim(self, name):
        constrained, requests, names = self.chance(0.4), [], []
        for index in range(self.random.choice((1, 1, 2))):
            names.append(request := f"r{index}")
            if self.chance(0.3):
                options = [{"name": f"o{n}", **self.option(self.ordered)} for n in range(self.random.randint(2, 3))]
                requests.append({"name": request, "firstAvailable": options})
                names.append(f"{request}/o1")
            else:
                admin = {"adminAccess": True} if self.chance(0.1) else {}
                requests.append({"name": request, "exactly": self.option(self.ordered or not constrained) | admin})
        more = {}
        if constrained:
            some = self.random.sample(names, self.random.randint(0, len(names)))
            more["constraints"] = [{"matchAttribute": self.random.choice(MATCHED), "requests": some}]
        if self.chance(0.2):
            some = self.random.sample(names, self.random.randint(1, len(names)))
            more["config"] = [{"requests": some, "opaque": {"driver": GPU, "parameters": {"mode": "claim"}}}]
        return claim(name, *requests, namespace=self.name, **more)

    def step(self, index, in_use):
        shared = [self.random.choice(in_use)] if in_use and self.chance(0.25) else []
        claims = [self.claim(f"c{index}-{n}") for n in range(self.random.choice((1, 1, 1, 2)) - len(shared))]
        names = shared + [each["metadata"]["name"] for each in claims]
        pod = user_of(f"p{index}", *names, cpu=self.random.choice((1, 1, 2, 3)), namespace=self.name)
        return {"pod": pod, "claims": claims}


def path_of(obj, named=True):
    kind, metadata = kind_of(obj["apiVersion"], obj["kind"]), obj["metadata"]
    within = f"/namespaces/{metadata['namespace']}" if kind.namespaced else ""
    path = f"/{'apis' if kind.group else 'api'}/{kind.api_version}{within}/{kind.plural}"
    return f"{path}/{metadata['name']}" if named else path


def create(server, *objects):
    for obj in objects:
        code, body = server.request("POST", path_of(obj, named=False), obj)
        assert code == 201, body


def record(server, log, seed, name):
    """Play one case on a real control plane, whose kube-scheduler logs to `log` with `--vmodule=schedule_one=10`."""
    case, steps, in_use = RandomCase(seed, name), [], []
    create(server, *(objects := case.cluster()))
    time.sleep(0.2)  # nothing shows when the scheduler's informers have caught up
    for index in range(case.random.randint(3, 6)):
        step, since = case.step(index, in_use), log.stat().st_size
        create(server, *step["claims"], step["pod"])
        steps.append(step | eventually(lambda step=step, since=since: _decision(server, log, since, step)))
        if "node" in steps[-1]:
            in_use += steps[-1]["allocations"]
        else:
            server.request("DELETE", path_of(step["pod"]))
    for obj in (*(step["pod"] for step in steps), *objects[1:]):
        server.request("DELETE", f"{path_of(obj)}?gracePeriodSeconds=0")
    return {"seed": seed, "ordered": case.ordered, "objects": objects, "steps": steps}


def _decision(server, log, since, step):
    with log.open() as file:
        file.seek(since)
        key = "{namespace}/{name}".format(**step["pod"]["metadata"])
        text = "".join(line for line in file if f'pod="{key}"' in line and line.endswith("\n"))
    if failure := re.search(r'"(Unable to schedule pod|Error scheduling pod)[^"]*".* err=("(?:\\.|[^"])*")', text):
        return {"message" if failure[1].startswith("Unable") else "error": json.loads(failure[2])}
    if not (bound := re.search(r'"Successfully bound pod to node" .* node="(\S+)"', text)):
        return None
    scored = set(re.findall(r'"Plugin scored node for pod" .* node="(\S+)"', text))
    stored = {each["metadata"]["name"]: server.get(path_of(each))["status"]["allocation"] for each in step["claims"]}
    return {"feasible": sorted(scored or {bound[1]}), "node": bound[1], "allocations": stored}


def differences(case):
    """Return each step that we decide otherwise. After each step, the cluster is as the real scheduler left it."""
    steps, found = case["steps"], []
    given = [*case["objects"], *(obj for step in steps for obj in (*step["claims"], step["pod"]))]
    stored = {(obj["kind"], obj["metadata"]["name"]): obj for obj in admitted(given, BUILT_IN.extension)}
    objects = {key: obj for key, obj in stored.items() if key[0] != "Pod"}
    for step in steps:
        pod = stored["Pod", step["pod"]["metadata"]["name"]]
        real = {name: step[name] for name in ("feasible", "message", "error") if name in step}
        if "error" in real:
            real["error"] = real["error"].partition("plugin: ")[2]
        if case["ordered"] and "node" in step:
            real["allocations"] = step["allocations"]
        ours = _our_decision(pod, list(objects.values()), step, case["ordered"])
        for each in () if case["ordered"] else (real, ours):  # of two incomplete pools, upstream names either
            each |= {"error": re.sub(r"pool \S+", "pool", each["error"])} if "error" in each else {}
        if ours != real:
            found.append({"seed": case["seed"], "pod": pod["metadata"]["name"], "real": real, "ours": ours})
        if "node" in step:
            objects["Pod", pod["metadata"]["name"]] = merge_patch(pod, {"spec": {"nodeName": step["node"]}})
            consumers = [{"resource": "pods", "name": pod["metadata"]["name"], "uid": pod["metadata"]["uid"]}]
            for name, allocation in step["allocations"].items():
                status = {"allocation": allocation, "reservedFor": consumers}
                objects["ResourceClaim", name] = objects["ResourceClaim", name] | {"status": status}
    return found


def _explain(pod, objects):
    config = default_configuration()
    try:
        return asyncio.run(explain(pod, objects, config, config.profiles["default-scheduler"]))
    except AttemptError as error:
        return str(error).partition('"DynamicResources": ')[2]


def _our_decision(pod, objects, step, ordered):
    if isinstance(ours := _explain(pod, objects), str):
        # Upstream filters nodes in parallel, and reports whichever error comes first.
        alone = ([each for each in objects if each["kind"] != "Node" or each is node] for node in objects)
        cause = step.get("error", "").partition("plugin: ")[2]
        return {"error": cause if cause == ours or any(_explain(pod, each) == cause for each in alone) else ours}
    if not ours.feasible:
        return {"message": f"{ours.message} {ours.nomination.message}"}
    if not (ordered and "node" in step):
        return {"feasible": ours.feasible}
    allocations = {key.partition("/")[2]: each for key, each in ours.allocations.get(step["node"], {}).items()}
    return {"feasible": ours.feasible, "allocations": allocations}


def recorded_cases():
    return [json.loads(line) for line in lzma.decompress(FILE.read_bytes()).splitlines()]


def main(count, first=None):
    with tempfile.TemporaryDirectory() as name:
        folder, seeds = Path(name), [*range(count), *RARE_SEEDS] if first is None else range(first, first + count)
        with kube_apiserver(folder) as server, kube_scheduler(folder, server.kubeconfig, "--vmodule=schedule_one=10"):
            cases = [record(server, folder / "default-scheduler.log", seed, f"s{seed}") for seed in seeds]
    if first is None:
        FILE.write_bytes(lzma.compress("\n".join(map(json.dumps, cases)).encode()))
    found = [each for case in cases for each in differences(case)]
    for each in found:
        print(json.dumps(each))
    print(f"{len(found)} differences in {sum(len(case['steps']) for case in cases)} decisions")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
