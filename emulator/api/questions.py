"""`explain` and `capacity`: questions about a cluster's objects, which need no run."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, SupportsInt

from apiserver.client.clocks.running_loop import outside_running_loop
from apiserver.model.input.fields import Field, InputError
from apiserver.model.objects import Obj
from emulator.api.arguments import Folder, listed, plain, warn
from emulator.api.results import Answer
from emulator.display import capacity_text, explanation_text
from emulator.experiments.capacity.count import capacity_for
from emulator.experiments.cluster_input import LiveCluster
from emulator.experiments.explain.pod import explain_pod
from emulator.spec.result import Result

Document = str | os.PathLike[str] | Mapping[str, Any]  # a path, or what the file would hold
ClusterLike = Result | Document | Iterable[Document] | None


def explain(
    pod: str | Mapping[str, Any],
    objects: ClusterLike = None,
    *,
    config: Document | None = None,
    namespace: str | None = None,
    kubeconfig: Folder | None = None,
    context: str | None = None,
) -> Answer:
    """Say why a pod does or does not fit each node, or what blocks the removal of `node/NAME`.

    `pod` is a name, or a Pod to add to the objects. `objects` are files, folders, objects or a Result, and default to
    a live cluster's. `config` is a KubeSchedulerConfiguration.
    """
    files, live = _objects(objects), _live(kubeconfig, context)
    if not isinstance(pod, str):
        subject = Field.of(plain(pod, "pod"), "pod")
        if not files:
            raise InputError("pod: a Pod goes with `objects`. For a live cluster, give the name of one of its pods")
        files.append(subject.plain())
        pod, namespace = subject["metadata"]["name"].text(), subject["metadata"]["namespace"].text("default")
    with outside_running_loop():
        if pod.startswith(("node/", "nodes/")):
            from emulator.experiments.explain.node import explain_node, in_words

            verdict = explain_node(pod.partition("/")[2], files, live, warn)
            return Answer(verdict, [in_words(verdict)], verdict["blockers"])
        found = explain_pod(pod, namespace, files, live, _config(config), warn)
    blank = {"refusedBy": None, "reason": None}
    scores = {node: found.scores.get(node, {}) for node in found.feasible}
    rows: list[Obj] = [
        *({"node": node, "fits": True, **blank, "total": sum(by.values()), **by} for node, by in scores.items()),
        *({"node": node, "fits": False, "refusedBy": by, "reason": why} for node, (by, why) in found.refused.items()),
    ]
    return Answer(found.outcome(), explanation_text.blocks(found, every_node=False), rows)


def capacity(
    pod: Document,
    objects: ClusterLike = None,
    *,
    config: Document | None = None,
    namespace: str | None = None,
    kubeconfig: Folder | None = None,
    context: str | None = None,
    most: SupportsInt = 1_000_000,
) -> Answer:
    """Say how many more copies of a pod fit a cluster, and what stops the next.

    `pod` is a Pod or a workload, or the path of one. The other arguments are as for `explain`.
    """
    limit, files = Field.of(plain(most, "most"), "most").integer(least=1), _objects(objects)
    live, subject = _live(kubeconfig, context), _document(plain(pod, "pod"), "pod")
    with outside_running_loop():
        found = capacity_for(
            subject, files, warn, most=limit, live=live, config_file=_config(config), namespace=namespace
        )
    nodes = sorted({*found.by_node, *found.refused})
    rows = [{"node": node, "fits": found.by_node[node], "reason": found.refused.get(node)} for node in nodes]
    return Answer(found.outcome(), capacity_text.blocks(found, every_node=False), rows)


def _objects(given: ClusterLike) -> list[Path | Obj]:
    if given is None:
        return []
    if isinstance(given, Result):
        if "objects.json" not in given.files:
            raise InputError("objects: this result has only its figures. A sweep keeps the rest if it is given `out`")
        return list(given.objects())
    if not (entries := listed(given, "objects")):
        raise InputError("objects: is empty. Leave it out to ask a live cluster")
    return [_document(each, "objects") for each in entries]


def _config(given: Document | None) -> Path | Obj | None:
    return None if given is None else _document(plain(given, "config"), "config")


def _document(value: Any, place: str) -> Path | Obj:
    if not isinstance(value, str | dict):
        raise InputError(f"{place}: expected a path or a mapping, not {type(value).__name__}")
    return Path(value) if isinstance(value, str) else value


def _live(kubeconfig: Folder | None, context: str | None) -> LiveCluster:
    return LiveCluster(None if kubeconfig is None else Path(kubeconfig), context)
