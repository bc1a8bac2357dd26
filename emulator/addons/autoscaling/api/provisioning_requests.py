"""The Cluster Autoscaler's ProvisioningRequest, parsed. The parser raises InputError, so it also validates."""

from typing import NamedTuple

from apiserver.model.apis.definitions import AGE, definition
from apiserver.model.input.fields import Field
from apiserver.model.objects import Labels, Obj
from apiserver.model.values.names import subdomain_fault

PROVISIONING_REQUESTS = "provisioningrequests.autoscaling.x-k8s.io"
DEFINITION = definition(
    PROVISIONING_REQUESTS, "ProvisioningRequest", "v1", (AGE,), "provreq provreqs", older=("v1beta1",)
)

CHECK_CAPACITY = "check-capacity.autoscaling.x-k8s.io"
ATOMIC_SCALE_UP = "best-effort-atomic-scale-up.autoscaling.x-k8s.io"
CONSUMES = "autoscaling.x-k8s.io/consume-provisioning-request"  # on a pod: the name of its request

_MOST_POD_SETS = 32


class ProvisioningRequest(NamedTuple):
    """The spec of a ProvisioningRequest."""

    class_name: str
    pod_sets: list[tuple[str, int]]  # the name of a PodTemplate, and a count of its pods
    parameters: Labels


def parse_provisioning_request(raw: Obj) -> ProvisioningRequest:
    spec = Field.of({"spec": raw.get("spec")}, "")["spec"].required()
    pod_sets = [
        (_name(each["podTemplateRef"]["name"]), each["count"].integer(least=1, most=2**31 - 1))
        for each in spec["podSets"].entries()
    ]
    if not 1 <= len(pod_sets) <= _MOST_POD_SETS:
        spec["podSets"].fail(f"must have from 1 to {_MOST_POD_SETS} items")
    return ProvisioningRequest(_name(spec["provisioningClassName"]), pod_sets, spec["parameters"].labels())


def _name(field: Field) -> str:
    return field.fail(fault) if (fault := subdomain_fault(field.text())) else field.text()
