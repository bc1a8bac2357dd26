"""Brings Kubernetes' own objects in a store of format 1 to format 2. Each add-on migrates its own."""

import json
from collections.abc import Iterator
from copy import deepcopy

from apiserver.model.kinds import REPLICATION_CONTROLLERS
from apiserver.model.objects import Obj, merge_patch
from apiserver.registry.defaults import with_defaults
from apiserver.storage.store import Tables

INVALID_SPEC = "schedlab/invalid-spec"


def complete_replication_controllers(stored: Tables) -> Iterator[tuple[str, Obj]]:
    """Give each ReplicationController a selector and a template, as format 1 stored them without any check.

    One that could make no pod gets no replicas, and keeps its spec in an annotation.
    """
    for old in stored[REPLICATION_CONTROLLERS].values():
        new = with_defaults(deepcopy(old), "core/v1.ReplicationController")
        if not (new["spec"].get("selector") and new["spec"].get("template", {}).get("spec")):
            labels = {INVALID_SPEC: old["metadata"]["uid"]}
            template = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "none", "image": "none"}]}}
            new = merge_patch(new, {"metadata": {"annotations": {INVALID_SPEC: json.dumps(old.get("spec"))}}})
            new["spec"] = {"replicas": 0, "selector": labels, "template": template}
        if new != old:
            yield REPLICATION_CONTROLLERS, new
