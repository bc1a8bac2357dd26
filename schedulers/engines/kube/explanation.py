"""Explains what the engine would do with one pod: each node's refusal or scores, and any preemption."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from random import Random
from typing import Any

from msgspec.structs import replace

from apiserver.model.apis.gang_kinds import GANG_KINDS
from apiserver.model.apis.quota_kinds import QUOTA_KINDS
from apiserver.model.core.node import parse_node
from apiserver.model.core.pod import Pod, parse_pod
from apiserver.model.devices.objects import claim_uses, parse_claim
from apiserver.model.kinds import KINDS, RESOURCE_CLAIMS, kind_of
from apiserver.model.objects import Obj, key_of
from schedulers.cell import Cell
from schedulers.engines.kube import steps
from schedulers.engines.kube.config.configuration import Configuration
from schedulers.engines.kube.extenders.extender import HttpExtender
from schedulers.engines.kube.framework.cycle import Cycle
from schedulers.engines.kube.framework.framework import Framework
from schedulers.engines.kube.framework.handle import Handle
from schedulers.engines.kube.framework.plugin import Nomination, PreFilter
from schedulers.engines.kube.framework.runtime.calls import ask, call
from schedulers.engines.kube.framework.runtime.profile import ProfileSettings
from schedulers.engines.kube.plugins.resources.dynamic_resources import DynamicResources
from schedulers.engines.kube.remedies import Change, Remedy, remedies_for
from schedulers.engines.kube.state.catalog import Catalog
from schedulers.view import View


@dataclass
class Explanation:
    """The outcome of one scheduling cycle over every node, with its reasons."""

    pod: Pod
    feasible: list[str] = field(default_factory=list)  # the nodes' names, sorted
    # Weighted, by node and plugin; empty if only one node is feasible.
    scores: dict[str, dict[str, int]] = field(default_factory=dict)
    refused: dict[str, tuple[str, str]] = field(default_factory=dict)  # by node: the first filter to fail, and why
    message: str = ""  # set if no node is feasible
    nomination: Nomination = field(default_factory=lambda: Nomination(None))
    remedies: list[Remedy] = field(default_factory=list)  # the smallest first
    allocations: dict[str, dict[str, Obj]] = field(default_factory=dict)  # the new ones, by feasible node and claim
    gate: str = ""  # why a PreEnqueue plugin keeps the pod out of the queue

    def devices_on(self, node: str) -> dict[str, list[str]]:
        """Return the devices that the pod would get on a feasible node, as `driver/pool/device` by claim."""
        return {
            key: ["{driver}/{pool}/{device}".format(**each) for each in allocation["devices"].get("results", ())]
            for key, allocation in self.allocations.get(node, {}).items()
        }

    def outcome(self) -> Obj:
        """Return the explanation as plain data, for JSON output."""
        if self.feasible:
            scores = {node: {name: each for name, each in by.items() if each} for node, by in self.scores.items()}
            devices = {node: self.devices_on(node) for node in self.allocations}
            return {"feasible": self.feasible, "scores": scores} | ({"devices": devices} if devices else {})
        victims = sorted(victim.key for victim in self.nomination.victims)
        preemption = {"node": self.nomination.node, "victims": victims} if self.nomination.node else None
        return {"feasible": [], "message": self.message, "preemption": preemption}


async def explain(subject: Obj, objects: Iterable[Obj], config: Configuration, profile: ProfileSettings) -> Explanation:
    """Explain a pod among objects that are as the API server stores them. A bound pod is first taken off its node."""
    pod = replace(parse_pod(subject), node="")
    handle = handle_over(objects, config, without=pod.key)
    if subject["spec"].get("nodeName"):
        _free_claims_of(pod, handle.catalog)
    framework, cycle = Framework(profile, handle), Cycle(pod, View(handle.cell, 0.0))
    gates = (ask(plugin, "PreEnqueue", plugin.pre_enqueue, pod) for plugin in framework.profile.pre_enqueues)
    explanation = Explanation(pod, gate=next((status.message for status in gates if status), ""))
    for transformer in framework.transformers:
        transformer.before_cycle(cycle)
    found = await steps.filter_by_extenders(framework, cycle, framework.examine(cycle))
    assert found.diagnosis
    rows = handle.cell.rows
    names = [rows[row].name for row in found.rows.tolist()]
    explanation.feasible = sorted(names)
    explanation.refused = {
        rows[row].name: (by, status.message) for row, (by, status) in found.diagnosis.by_row().items()
    }
    for plugin in (each for each in cycle.filters if isinstance(each, DynamicResources)):
        new = {rows[row].name: plugin.allocations_on(cycle, rows[row]) for row in found.rows.tolist()}
        explanation.allocations = {name: allocations for name, allocations in new.items() if allocations}
    if len(names) > 1:
        scores = framework.scores(cycle, found) | await steps.scores_by_extenders(framework, cycle, found.rows)
        explanation.scores = {
            name: {by: int(column[i]) for by, column in scores.items()} for i, name in enumerate(names)
        }
    elif not names:
        explanation.message = found.diagnosis.message
        explanation.nomination = await steps.post_filter(framework, cycle, found, found.diagnosis)
        explanation.remedies = remedies_for(cycle, found.diagnosis, handle)
        if found.diagnosis.at_pre_filter:
            refuser = framework.profile.plugins[found.diagnosis.refusals[0].plugin]
            if isinstance(refuser, PreFilter) and (text := call(refuser, "PreFilter", refuser.remedy, cycle)):
                explanation.remedies = [Remedy("", [Change(text)])]
    return explanation


def handle_over(objects: Iterable[Obj], config: Configuration, without: str = "") -> Handle:
    """Return a scheduler's state once it has seen the objects. The pod with the key `without` holds no room."""
    handle = Handle(Cell(), Random(0), extenders=[HttpExtender(settings, _at_once) for settings in config.extenders])
    cell, handle.fails_attempts = handle.cell, True
    for obj in sorted(objects, key=lambda obj: obj["kind"] == "Pod"):
        metadata, kind = obj["metadata"], kind_of(obj["apiVersion"], obj["kind"], KINDS | GANG_KINDS | QUOTA_KINDS)
        if kind:
            handle.catalog.put(kind.resource, key_of(obj), obj)
        match obj["apiVersion"], obj["kind"]:
            case "v1", "Namespace":
                cell.topology_index.label_namespace(metadata["name"], metadata.get("labels") or {})
            case "v1", "Node":
                cell.set_node(metadata["name"], parse_node(obj))
            case "v1", "Pod":
                pod = parse_pod(obj)
                if pod.key != without:
                    cell.observe(pod.uid, pod)
                if not (pod.node or pod.finished):
                    handle.index.nominations.nominate(pod, (obj.get("status") or {}).get("nominatedNodeName") or "")
    return handle


def _free_claims_of(pod: Pod, catalog: Catalog) -> None:
    """Deallocate the claims that only this pod uses, as if the pod had left its node."""
    for use in claim_uses(pod):
        if (claim := catalog.get(RESOURCE_CLAIMS, use.key)) and parse_claim(claim).reserved_for == (pod.uid,):
            catalog.put(RESOURCE_CLAIMS, use.key, claim | {"status": {}})


async def _at_once(work: Callable[[], Any]) -> Any:
    return work()
