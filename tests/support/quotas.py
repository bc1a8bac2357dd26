"""Objects and configurations of CapacityScheduling and Koordinator."""

import asyncio
from pathlib import Path

from apiserver.model.input.fields import Field
from apiserver.registry.offline import admitted
from emulator.addons.built_in import BUILT_IN
from schedulers.engine import ConfigSource
from schedulers.engines.kube.config.configuration import read_configuration
from schedulers.engines.kube.explanation import explain
from tests.support.builders import pod

QUOTA = "quota.scheduling.koordinator.sh/"
KOORD = "scheduling.koordinator.sh/"


def profiles(plugin, weight=1, **args):
    """The plugin at all its points, and in place of DefaultPreemption if it is a quota's."""
    plugins = {"multiPoint": {"enabled": [{"name": plugin, "weight": weight}]}}
    if plugin in ("CapacityScheduling", "ElasticQuota"):
        plugins["postFilter"] = {"enabled": [{"name": plugin}], "disabled": [{"name": "*"}]}
    return [{"plugins": plugins, "pluginConfig": [{"name": plugin, "args": args}]}]


def namespace(name):
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}


def member(name, space="default", cpu=1, priority=0, annotations=None, **more):
    spec = {"priorityClassName": f"p{priority}" if priority else None, "terminationGracePeriodSeconds": 0}
    spec |= more.pop("spec", {})
    return pod(name, cpu, metadata={"namespace": space, "annotations": annotations or {}}, spec=spec, **more)


def priorities(*values):
    kind = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass"}
    return [kind | {"metadata": {"name": f"p{value}"}, "value": value} for value in values]


def elastic_quota(space, least=None, most=None, group="x-k8s", name=None, **metadata):
    """A number is of CPUs."""
    given = {"min": least, "max": most}
    spec = {key: each if isinstance(each, dict) else {"cpu": each} for key, each in given.items() if each is not None}
    metadata |= {"name": name or space, "namespace": space}
    return {"apiVersion": f"scheduling.{group}.io/v1alpha1", "kind": "ElasticQuota", "metadata": metadata, "spec": spec}


def koord_quota(name, least, most, labels=None, annotations=None, space="default"):
    labels, annotations = ({QUOTA + k: v for k, v in (each or {}).items()} for each in (labels, annotations))
    return elastic_quota(space, least, most, "sigs.k8s", name, labels=labels, annotations=annotations)


def explained(config, *objects):
    """What a scheduler with these profiles would do with the last object."""
    config = read_configuration(ConfigSource("s", Field.of({"profiles": config}, "test"), Path(), lambda *_: None))
    spaces = {each["metadata"].get("namespace", "default") for each in objects} - {"default"}
    stored = admitted([*map(namespace, sorted(spaces)), *priorities(1, 2, 3), *objects], BUILT_IN.extension)
    subject = next(
        each for each in stored if (each["kind"], each["metadata"]["name"]) == ("Pod", objects[-1]["metadata"]["name"])
    )
    return asyncio.run(explain(subject, stored, config, config.profiles["s"]))


def placed(cluster):
    return {each["metadata"]["name"]: node for each in cluster.list("pods") if (node := each["spec"].get("nodeName"))}
