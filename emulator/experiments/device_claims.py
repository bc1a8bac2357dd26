"""Makes a pod's ResourceClaims from their templates, as the claim controller would."""

from collections.abc import Mapping

from apiserver.model.core.pod import parse_pod
from apiserver.model.devices.objects import claim_uses
from apiserver.model.objects import EMPTY, Obj, with_metadata
from emulator.controllers.devices.pod_claims import claim_from


def with_own_claims(pod: Obj, templates: Mapping[str, Obj]) -> tuple[Obj, list[Obj]]:
    """Return the pod with the names of the claims that it lacked, and those claims. `templates` go by key."""
    missing = {use.entry for use in claim_uses(parse_pod(pod)) if not use.key}
    metadata, status = pod["metadata"], pod.get("status") or EMPTY
    statuses, claims = list(status.get("resourceClaimStatuses") or ()), []
    for entry in (each for each in pod["spec"].get("resourceClaims") or () if each["name"] in missing):
        if template := templates.get(f"{metadata['namespace']}/{entry['resourceClaimTemplateName']}"):
            name = f"{metadata['name']}-{entry['name']}"
            claim = with_metadata(claim_from(template, pod, entry["name"]), name=name, uid=name)
            claims.append({"apiVersion": template["apiVersion"], "kind": "ResourceClaim", **claim})
            statuses.append({"name": entry["name"], "resourceClaimName": name})
    return pod | {"status": {**status, "resourceClaimStatuses": statuses}} if claims else pod, claims
