"""What of a pod's spec matters to admission, as in upstream's role hash. Images, arguments and volumes do not."""

from apiserver.model.objects import EMPTY, Obj

_ROLE_FIELDS = (
    *("nodeSelector", "affinity", "tolerations", "topologySpreadConstraints"),
    *("runtimeClassName", "priority", "overhead", "resources", "resourceClaims"),
)


def role_of(spec: Obj) -> object:
    return demands_of(spec), [spec.get(key) or None for key in _ROLE_FIELDS]


def demands_of(spec: Obj) -> object:
    return [
        [((each.get("resources") or EMPTY).get("requests") or None, each.get("ports") or None) for each in containers]
        for containers in (spec.get("initContainers") or (), spec["containers"])
    ]
