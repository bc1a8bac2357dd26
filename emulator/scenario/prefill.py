"""Places the prefill: the pods that are already on the nodes at time 0."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import count
from random import Random

from msgspec import msgpack
from msgspec.structs import replace

from apiserver.model.core.affinity import pod_terms
from apiserver.model.core.fit import NodeLoad, misfit
from apiserver.model.core.gpu_allocation import allot, holding
from apiserver.model.core.gpus.values import GPU_DEVICES, Shares, format_shares
from apiserver.model.core.node import Node
from apiserver.model.core.pod import PREFILL, TIME_LIMIT, Pod, parse_pod
from apiserver.model.core.topology_index import PodTopologyIndex
from apiserver.model.errors import ApiError
from apiserver.model.objects import Obj, merge_patch
from apiserver.model.values.randomness import stream
from apiserver.registry.extension import Extension
from apiserver.registry.offline import admitted
from emulator.scenario.generation import draw_jobs, objects_of
from emulator.scenario.source import Source
from emulator.spec.workload import Workload
from schedulers.engines.batch.jobs import ACCOUNT, QOS, QUEUE
from schedulers.view import is_eligible


def place_prefill(
    workloads: list[Workload],
    nodes: list[Node],
    bound: list[Pod],
    policies: list[Obj],
    seed: int,
    source: Source,
    extension: Extension,
) -> Iterator[Obj]:
    """Yield the prefill's pods, each bound to a node drawn at random from those where it fits."""
    if not (prefills := [workload for workload in workloads if workload.prefill]):
        return
    occupancy = _Occupancy(nodes, bound, policies)
    for workload in prefills:
        random = stream(seed, f"prefill/{workload.name}")
        open_nodes: dict[str, list[Node]] = {}  # the nodes that may still have room, by the admitted pod's key
        for number, (raw, parsed) in enumerate(_admitted_pods(workload, policies, seed, extension)):
            if parsed.key not in open_nodes:
                open_nodes[parsed.key] = [node for node in nodes if _could_host(node, parsed)]
                _warn_of_idle_settings(parsed, workload, source)
            if (placed := occupancy.place(parsed, open_nodes[parsed.key], random)) is None:
                cause = f"does not fit: the nodes are full after {number:,} of its pods"
                workload.field.fail(f"{cause}. Add nodes, or make the prefill smaller")
            node, shares = placed
            if shares:
                raw = merge_patch(raw, {"metadata": {"annotations": {GPU_DEVICES: format_shares(shares)}}})
            spec = {"nodeName": node.name, "schedulerName": "prefill"}
            yield merge_patch(raw, {"metadata": {"labels": {PREFILL: "true"}}, "spec": spec})


def _warn_of_idle_settings(pod: Pod, workload: Workload, source: Source) -> None:
    if pod_terms(pod.shape, pod.namespace).affinity or any(each.required for each in pod.shape.spread):
        source.warn(workload.field["template"], "pod affinity and spread have no effect on a prefill")
    if any(map(pod.tag, (TIME_LIMIT, QUEUE, ACCOUNT, QOS))):
        why = "a time limit, queue, account or QOS has no effect on a prefill, which belongs to no scheduler"
        source.warn(workload.field["prefill"], why)


class _Occupancy:
    """The pods that are on the nodes so far."""

    def __init__(self, nodes: list[Node], bound: list[Pod], policies: list[Obj]) -> None:
        self._loads: dict[str, NodeLoad] = defaultdict(NodeLoad)
        self._topology, self._numbers = PodTopologyIndex(), count()
        for metadata in (each["metadata"] for each in policies if each["kind"] == "Namespace"):
            self._topology.label_namespace(metadata["name"], metadata["labels"])
        by_name = {node.name: node for node in nodes}
        for pod in bound:
            if pod.node in by_name and not pod.finished:
                self._add(pod, by_name[pod.node])

    def place(self, pod: Pod, open_nodes: list[Node], random: Random) -> tuple[Node, Shares] | None:
        """Add the pod to a random node where it fits, and return that node and the pod's GPUs there.

        A node that refuses the pod is dropped from `open_nodes`, as it would refuse identical pods too.
        """
        while open_nodes:
            node = open_nodes[index := random.randrange(len(open_nodes))]
            if not (misfit(pod, node, self._loads[node.name]) or self._topology.conflicting_pod(pod, node.labels)):
                load = self._loads[node.name]
                shares = allot(pod, node.gpus, load.free_gpus(node.gpus)) if pod.shape.gpu and node.gpus else ()
                self._add(holding(pod, shares), node)
                return node, shares
            open_nodes[index] = open_nodes[-1]
            open_nodes.pop()
        return None

    def _add(self, pod: Pod, node: Node) -> None:
        self._loads[node.name].add(pod)
        self._topology.add(replace(pod, uid=str(next(self._numbers))), node.labels)


def _could_host(node: Node, pod: Pod) -> bool:
    is_allowed = pod.node == node.name if pod.node else is_eligible(pod.shape, node)
    return is_allowed and pod.shape.requests.keys() <= node.allocatable.keys()


def _admitted_pods(workload: Workload, policies: list[Obj], seed: int, extension: Extension) -> list[tuple[Obj, Pod]]:
    """Return each pod as it is sent, paired with an identical pod as admission would store it.

    Limits, LimitRanges and RuntimeClasses add to what a pod needs.
    """
    sent = [raw for job in draw_jobs(workload, seed) for _, raw in objects_of(workload, job)]
    keys = [msgpack.encode((raw["metadata"]["namespace"], raw["metadata"]["labels"], raw["spec"])) for raw in sent]
    distinct = {key: {"apiVersion": "v1", "kind": "Pod", **raw} for key, raw in zip(keys, sent, strict=True)}
    try:
        stored = admitted([*policies, *distinct.values()], extension)[len(policies) :]
    except ApiError as error:
        workload.field.fail(error.message)
    pods = dict(zip(distinct, map(parse_pod, stored), strict=True))
    return [(raw, pods[key]) for key, raw in zip(keys, sent, strict=True)]
