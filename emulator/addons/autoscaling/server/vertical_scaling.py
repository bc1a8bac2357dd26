"""The VPA's admission controller: a new pod gets the recommended requests."""

from copy import deepcopy

from msgspec.structs import replace

from apiserver.model.emulation.named_metrics import workload_of
from apiserver.model.objects import controller_of, merge_patch
from apiserver.model.requests import Request
from apiserver.registry.admission import limit_ranges
from apiserver.registry.admission.pods import admit_pod, policy_in
from apiserver.registry.state.head import Head
from emulator.addons.autoscaling.api.kinds import VPAS, parse_vpa
from emulator.addons.autoscaling.api.recommendations import recommended, resized, within_limit_ranges


def with_recommendation(head: Head, request: Request) -> Request:
    """Return the request with the pod resized, if a VPA targets the pod's workload and has a recommendation."""
    if not head.tables[VPAS]:
        return request
    try:
        pod, owner = request.body, controller_of(request.body) or {}
        kind, _, name = workload_of(pod)
        for raw in head.tables[VPAS].values():
            if raw["metadata"]["namespace"] != (request.namespace or "default"):
                continue
            target = raw["spec"]["targetRef"]
            if (target["kind"], target["name"]) not in ((kind, name), (owner.get("kind"), owner.get("name"))):
                continue
            if (vpa := parse_vpa(raw)).mode != "Off" and (targets := recommended(raw)):
                note = {"vpaUpdates": f"Pod resources updated by {raw['metadata']['name']}"}
                spec, items = pod["spec"], policy_in(head, raw["metadata"]["namespace"]).limits
                if items:  # LimitRanger comes before any webhook, so its default limits follow the requests too
                    spec = deepcopy(admit_pod(pod, None, None)["spec"])
                    if defaulted := limit_ranges.fill_in_resources(spec, items):
                        note[limit_ranges.ANNOTATION] = defaulted
                targets = within_limit_ranges(targets, spec["containers"], vpa, items)
                spec = {"containers": resized(spec["containers"], vpa, targets)}
                return replace(request, body=merge_patch(pod, {"metadata": {"annotations": note}, "spec": spec}))
    except (KeyError, TypeError, ValueError, AttributeError):  # validation will say what is wrong with the pod
        pass
    return request
