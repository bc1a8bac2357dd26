"""Pods that stand on the nodes before time 0."""

from collections import defaultdict

from msgspec import msgpack

from apiserver.model.errors import ApiError
from apiserver.model.fit import NodeLoad, misfit
from apiserver.model.node import Node
from apiserver.model.objects import Obj, merge_patch
from apiserver.model.pod import PREFILL, Pod, parse_pod
from apiserver.model.randomness import stream
from apiserver.model.shape import Shape
from apiserver.registry.offline import admitted
from emulator.scenario.generation import draw_jobs, objects_of
from emulator.scenario.workloads import Workload
from schedulers.view import is_eligible


def place_prefill(
    workloads: list[Workload], nodes: list[Node], bound: list[Pod], policies: list[Obj], seed: int
) -> list[Obj]:
    """Each pod goes to a node drawn from those where it fits."""
    loads: dict[str, NodeLoad] = defaultdict(NodeLoad)
    for pod in bound:
        loads[pod.node].add(pod)
    placed: list[Obj] = []
    for workload in (workload for workload in workloads if workload.prefill):
        random, before = stream(seed, f"prefill/{workload.name}"), len(placed)
        candidates: dict[Shape, list[Node]] = {}
        for raw, pod in _admitted_pods(workload, policies, seed):
            if pod.shape not in candidates:
                candidates[pod.shape] = [node for node in nodes if _could_host(node, pod.shape)]
            open_nodes = candidates[pod.shape]
            while open_nodes:
                index = random.randrange(len(open_nodes))
                if not misfit(pod, open_nodes[index], loads[open_nodes[index].name]):
                    break
                open_nodes[index] = open_nodes[-1]
                open_nodes.pop()
            else:
                workload.field.fail(f"does not fit: the nodes are full after {len(placed) - before:,} of its pods")
            node = open_nodes[index].name
            loads[node].add(pod)
            mark = {"metadata": {"labels": {PREFILL: "true"}}, "spec": {"nodeName": node, "schedulerName": "prefill"}}
            placed.append(merge_patch(raw, mark))
    return placed


def _could_host(node: Node, shape: Shape) -> bool:
    return is_eligible(shape, node) and shape.requests.keys() <= node.allocatable.keys()


def _admitted_pods(workload: Workload, policies: list[Obj], seed: int) -> list[tuple[Obj, Pod]]:
    """Each as it is sent, and a like one as admitted: limits, LimitRanges and RuntimeClasses add to what it needs."""
    sent = [raw for job in draw_jobs(workload, seed) for _, raw in objects_of(workload, job)]
    keys = [(raw["metadata"]["namespace"], msgpack.encode(raw["spec"])) for raw in sent]
    unlike = {key: {"apiVersion": "v1", "kind": "Pod", **raw} for key, raw in zip(keys, sent, strict=True)}
    try:
        stored = admitted([*policies, *unlike.values()])[len(policies) :]
    except ApiError as error:
        workload.field.fail(error.message)
    pods = dict(zip(unlike, map(parse_pod, stored), strict=True))
    return [(raw, pods[key]) for key, raw in zip(keys, sent, strict=True)]
