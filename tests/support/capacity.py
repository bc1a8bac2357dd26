"""Asks `schedlab capacity` about objects, and builds the rules that tie a pod's copies to each other."""

import yaml

from apiserver.model.core.affinity import REQUIRED
from emulator.experiments.capacity.count import capacity_for


def counted(folder, cluster, *subject, most=1_000_000, **options):
    (folder / "dump.yaml").write_text(yaml.safe_dump_all(cluster))
    (folder / "pod.yaml").write_text(yaml.safe_dump_all(subject))
    return capacity_for(folder / "pod.yaml", [folder / "dump.yaml"], print, most=most, **options).outcome()


def apart(key, app, kind="podAntiAffinity"):
    return {"affinity": {kind: {REQUIRED: [{"topologyKey": key, "labelSelector": {"matchLabels": {"app": app}}}]}}}


def spread(key, app, skew=1, **more):
    constraint = {"topologyKey": key, "maxSkew": skew, "whenUnsatisfiable": "DoNotSchedule", **more}
    return {"topologySpreadConstraints": [constraint | {"labelSelector": {"matchLabels": {"app": app}}}]}


def on_port(port):
    return {"containers": [{"name": "main", "image": "task", "ports": [{"containerPort": port, "hostPort": port}]}]}
