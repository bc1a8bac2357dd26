"""Finds an HPA and a VPA that act on the same resource of one workload."""

from collections.abc import Collection, Iterator

from apiserver.model.objects import Obj, key_of
from emulator.addons.autoscaling.api.kinds import parse_vpa


def clashes(hpas: Collection[Obj], vpas: Collection[Obj]) -> Iterator[str]:
    for raw in vpas:
        vpa = parse_vpa(raw)
        for hpa in hpas if vpa.mode != "Off" else ():
            target = hpa["spec"]["scaleTargetRef"]
            if (target["kind"], hpa["metadata"]["namespace"], target["name"]) != vpa.workload:
                continue
            metrics = hpa["spec"].get("metrics", ())
            for source in filter(None, (each.get("resource") or each.get("containerResource") for each in metrics)):
                if source["name"] in vpa.policy(source.get("container", "*")).resources:
                    yield (
                        f"The HPA {key_of(hpa)} and the VPA {key_of(raw)} both act on {source['name']}, and chase "
                        "each other. Set the VPA's updateMode to Off, or scale on another metric."
                    )
