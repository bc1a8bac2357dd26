"""A StatefulSet's pod and its claims, each named after the pod's ordinal."""

from apiserver.model.core.pod import Pod
from apiserver.model.objects import EMPTY, Obj
from emulator.controllers.workloads.pod_owner import pod_from
from emulator.controllers.workloads.revisions import REVISION_HASH, Revision


def ordinal_of(stateful_set: Obj, pod_name: str) -> int | None:
    parent, _, number = pod_name.rpartition("-")
    return int(number) if parent == stateful_set["metadata"]["name"] and number.isdecimal() else None


def ordinals_of(stateful_set: Obj) -> range:
    start = (stateful_set["spec"].get("ordinals") or EMPTY).get("start", 0)
    return range(start, start + stateful_set["spec"]["replicas"])


def pod_at(stateful_set: Obj, ordinal: int, revision: Revision) -> Obj:
    name, template = f"{stateful_set['metadata']['name']}-{ordinal}", revision.template
    labels = {
        "statefulset.kubernetes.io/pod-name": name,
        "apps.kubernetes.io/pod-index": str(ordinal),
        REVISION_HASH: revision.name,
    }
    claimed = {
        volume: {"name": volume, "persistentVolumeClaim": {"claimName": claim["metadata"]["name"]}}
        for volume, claim in claims_of(stateful_set, name).items()
    }
    volumes = [
        *claimed.values(),
        *(each for each in template["spec"].get("volumes") or () if each["name"] not in claimed),
    ]
    identity = {"hostname": name, "subdomain": stateful_set["spec"].get("serviceName"), "volumes": volumes}
    spec = template["spec"] | {key: value for key, value in identity.items() if value}
    return pod_from(template | {"spec": spec}, stateful_set, name, labels)


def claims_of(stateful_set: Obj, pod_name: str) -> dict[str, Obj]:
    """Return the pod's PersistentVolumeClaims, by volume name."""
    claims, spec = {}, stateful_set["spec"]
    for template in spec.get("volumeClaimTemplates") or ():
        given = template["metadata"]
        metadata = {
            "name": f"{given['name']}-{pod_name}",
            "namespace": stateful_set["metadata"]["namespace"],
            "labels": {**(given.get("labels") or EMPTY), **(spec["selector"].get("matchLabels") or EMPTY)},
            "annotations": given.get("annotations") or {},
        }
        claims[given["name"]] = {"metadata": metadata, "spec": template.get("spec") or {}}
    return claims


def claim_owners(stateful_set: Obj, condemned: Pod | None) -> list[Obj]:
    """Return the objects that should own a claim, so that the garbage collector enforces the retention policy.

    `condemned` is the claim's pod, if a scale-down is removing that pod.
    """
    policy = stateful_set["spec"].get("persistentVolumeClaimRetentionPolicy") or EMPTY
    if condemned and policy.get("whenScaled") == "Delete":
        return [condemned.raw]
    return [stateful_set] if policy.get("whenDeleted") == "Delete" else []
