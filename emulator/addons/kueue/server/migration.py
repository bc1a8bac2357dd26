"""Brings Kueue's objects in a store of format 1 to format 2."""

from collections.abc import Iterator

from apiserver.model.core.pod import parse_pod
from apiserver.model.kinds import PODS
from apiserver.model.objects import Obj, merge_patch
from apiserver.storage.store import Tables
from emulator.addons.kueue.api import names
from emulator.addons.kueue.controllers.groups import POD_SET, has_gate, matching_pod_sets


def name_pod_sets(stored: Tables) -> Iterator[tuple[str, Obj]]:
    """Annotate each admitted member of a pod group with its pod set, which format 1 could leave to be guessed."""
    for pod in map(parse_pod, stored[PODS].values()):
        workload = stored[names.WORKLOADS].get(f"{pod.namespace}/{pod.labels.get(names.POD_GROUP)}")
        if not workload or POD_SET in pod.annotations or has_gate(pod, names.ADMISSION_GATE):
            continue
        if len(pod_sets := workload["spec"]["podSets"]) > 1 and (found := matching_pod_sets(pod, pod_sets)):
            yield PODS, merge_patch(pod.raw, {"metadata": {"annotations": {POD_SET: found[0]}}})
